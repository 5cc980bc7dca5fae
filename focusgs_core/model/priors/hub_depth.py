"""Any transformers depth model as the prior, or as a teacher."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor, nn

from focusgs_core.errors import InputError
from focusgs_core.geometry import SKY_RANGE_M, Cameras
from focusgs_core.model.backbones import standardize
from focusgs_core.model.backbones.hub import pretrained_folder
from focusgs_core.model.ground import Ground
from focusgs_core.model.layers import resize

_FITTED_GROUND_M = 25.0
_FIT_ROUNDS = 8


class HubDepth(nn.Module):
    """Frozen, and kept out of checkpoints. A relative model gives disparity of unknown scale and offset."""

    def __init__(self, name_or_folder: str, relative: bool) -> None:
        from transformers import AutoModelForDepthEstimation

        super().__init__()
        try:
            network = AutoModelForDepthEstimation.from_pretrained(pretrained_folder(name_or_folder))
        except ValueError as error:
            raise InputError(f"{name_or_folder} is not a transformers depth model: {error}".splitlines()[0]) from error
        self._unregistered = (network.eval().requires_grad_(False),)
        self.relative = relative
        self.multiple = 14 if getattr(network.config, "patch_size", None) == 14 else 32

    @torch.no_grad()
    def forward(
        self,
        rgb: Float[Tensor, "camera 3 height width"],
        valid: Bool[Tensor, "camera height width"],
        cameras: Cameras,
        ground: Ground,
    ) -> Float[Tensor, "camera height width"]:
        network = self._unregistered[0].to(rgb.device)
        size = tuple(max(round(side / self.multiple), 1) * self.multiple for side in rgb.shape[-2:])
        found = network(pixel_values=standardize(F.interpolate(rgb, size, mode="bicubic"))).predicted_depth
        found = resize(found[:, None].float(), rgb.shape[-2:])[:, 0]
        return scale_by_ground(found, valid, cameras, ground) if self.relative else found


def scale_by_ground(
    disparity: Float[Tensor, "camera height width"],
    valid: Bool[Tensor, "camera height width"],
    cameras: Cameras,
    ground: Ground,
) -> Float[Tensor, "camera height width"]:
    """Metres, by the scale and offset that lay most of the near rays under the horizon on the ground."""

    def mean(values: Tensor, weight: Tensor) -> Tensor:
        return (values * weight).sum((1, 2), keepdim=True) / weight.sum((1, 2), keepdim=True).clamp(min=1e-9)

    wanted = 1 / ground.depth(cameras, SKY_RANGE_M)
    candidate = (valid & (wanted > 1 / _FITTED_GROUND_M)).float()
    weight = candidate
    for _ in range(_FIT_ROUNDS):
        centred = disparity - mean(disparity, weight)
        slope = mean(centred * wanted, weight) / mean(centred * centred, weight).clamp(min=1e-12)
        fitted = mean(wanted, weight) + slope * centred
        # Whatever stands on the ground is nearer than it, so only that side is an outlier.
        weight = candidate / (1 + ((fitted / wanted - 1).clamp(min=0) / 0.03) ** 2)
    return 1 / fitted.clamp(min=1 / SKY_RANGE_M)
