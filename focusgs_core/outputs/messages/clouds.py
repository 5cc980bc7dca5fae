"""Gaussians as PointCloud2."""

import torch
from jaxtyping import Int32
from torch import Tensor

from focusgs_core.geometry import HORIZON_M, Gaussians, GaussianSource
from focusgs_core.ingest.messages import POINT_CLOUD, Message
from focusgs_core.outputs.bag_messages import build
from focusgs_core.outputs.messages.packed import to_bytes

_UINT8, _FLOAT32 = 2, 7
_SHAPE_FIELDS = ("opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3")
# Viewers draw every point opaque.
_FAINTEST_SHOWN = 0.05


def gaussian_cloud(header: Message, gaussians: Gaussians) -> Message:
    shapes = (gaussians.opacities[:, None], gaussians.scales, gaussians.quats)
    return _cloud(header, gaussians, _SHAPE_FIELDS, shapes)


def point_cloud(header: Message, gaussians: Gaussians) -> Message:
    return _cloud(header, gaussians, (), ())


def for_preview(gaussians: Gaussians, most: int) -> Gaussians:
    """An even sample of the visible street. The Gaussians are in the vehicle frame."""
    x, y, z = gaussians.means.unbind(1)
    near = (x * x).addcmul_(y, y).addcmul_(z, z) < HORIZON_M**2
    shown = near & (gaussians.opacities >= _FAINTEST_SHOWN) & (gaussians.source != int(GaussianSource.FILL))
    chosen = shown.nonzero()[:, 0]
    if len(chosen) > most:
        chosen = chosen[torch.arange(most, device=chosen.device) * len(chosen) // most]
    return gaussians[chosen]


def _cloud(header: Message, gaussians: Gaussians, names: tuple[str, ...], columns: tuple[Tensor, ...]) -> Message:
    """Every field takes one 32-bit word, so a single concatenation makes the whole buffer."""
    words = [gaussians.means, _rgb_words(gaussians), *columns, gaussians.source.int()[:, None]]
    data = torch.cat([part.view(torch.int32) for part in words], dim=1).cpu().numpy()
    fields = [
        build("sensor_msgs/msg/PointField", name, 4 * index, _UINT8 if name == "source" else _FLOAT32, 1)
        for index, name in enumerate(("x", "y", "z", "rgb", *names, "source"))
    ]
    return build(
        POINT_CLOUD,
        header=header,
        height=1,
        width=len(gaussians),
        fields=fields,
        is_bigendian=False,
        point_step=4 * len(fields),
        row_step=data.nbytes,
        data=data.reshape(-1).view("u1"),
        is_dense=True,
    )


def _rgb_words(gaussians: Gaussians) -> Int32[Tensor, "gaussian 1"]:
    """0x00RRGGBB, as RViz2, PCL and Foxglove read it."""
    red, green, blue = to_bytes(gaussians.colors).unbind(1)
    return torch.stack([blue, green, red, torch.zeros_like(red)], dim=1).view(torch.int32)
