"""Gaussians of earlier frames, kept for as long as no camera can see their place."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Gaussians, GaussianSource, Reconstruction
from focusgs_core.model.cuda_graph import map_tensors
from focusgs_core.model.filters import Maps, halved
from focusgs_core.model.temporal.parallax import Surfaces

_RADIUS_PX = 0.5
_LONGEST = 6.0
# The most by which the mean of four depths may exceed their geometric mean.
_ONE_SURFACE = 1.005
_MARGIN_PX = 2
_OPACITY = 0.99
# A point is hidden only if it lies this many times as far as the surface that a camera sees there.
_BEHIND = 1.3
_LONGEST_LIFE_S = 3.0
_FADING_PER_S = 1.0
# Beyond this, all ranges are worth the same: sky behind a tree is as welcome as a house.
_FAR_M = 30.0


@dataclass(frozen=True)
class Remembered:
    gaussians: Gaussians  # an empty place has opacity 0
    age_s: Float[Tensor, " gaussian"]

    @classmethod
    def nothing(cls, count: int, device: torch.device) -> "Remembered":
        zeros = torch.zeros(count, 3, device=device)
        quats, source = (
            F.pad(zeros, (1, 0), value=1),
            zeros.new_full((count,), GaussianSource.MEMORY, dtype=torch.uint8),
        )
        return cls(Gaussians(zeros, quats, zeros + 0.01, zeros[:, 0], zeros, source), zeros[:, 0])


def worth_remembering(scene: Reconstruction, surfaces: Surfaces, stands: Maps) -> Gaussians:
    """One Gaussian for each 2 x 2 pixels, transparent unless it is known to stand still."""
    base, cameras = scene.gaussians[: scene.depth.numel()], surfaces.cameras

    def corners(values: Tensor) -> Tensor:
        return values.unflatten(0, scene.depth.shape)[:, 1::2, 1::2].flatten(0, 2)

    depth = surfaces.log_depth[:, 0].exp()
    radius = (_RADIUS_PX * depth * cameras.focal.prod(1).rsqrt()[:, None, None]).view(-1, 1)
    shape = corners(base.scales)
    # Pixels on both sides of a depth edge would make a Gaussian between the two surfaces.
    one_surface = halved(scene.depth) < _ONE_SURFACE * depth
    clear = halved((scene.sky & scene.valid).float()) + surfaces.solid[:, 0] > 0.99
    usable = (one_surface & clear & (stands[:, 0] > 0.5)).flatten() & (corners(base.opacities) > 0.3)
    return Gaussians(
        means=cameras.unproject(depth).permute(0, 2, 3, 1).reshape(-1, 3),
        quats=corners(base.quats),
        scales=(shape / shape[:, 1:2]).clamp_(max=_LONGEST) * radius,
        opacities=_OPACITY * usable,
        colors=surfaces.colors.permute(0, 2, 3, 1).reshape(-1, 3),
        source=torch.full_like(usable, GaussianSource.MEMORY, dtype=torch.uint8),
    )


def carried_forward(
    memory: Remembered, latest: Gaussians, motion: Float[Tensor, "4 4"], elapsed_s: Tensor, scene: Reconstruction
) -> Remembered:
    """Of the memory and the frame before, the nearest and newest that the present frame neither shows nor refutes."""
    gaussians = Gaussians.concatenate([memory.gaussians, latest])
    age_s = F.pad(memory.age_s, (0, len(latest))) + elapsed_s
    points = torch.addmm(motion[:3, 3:], motion[:3, :3], gaussians.means.T)
    range_m = points.square().sum(0).sqrt()
    kept = (gaussians.opacities > 0) & (age_s < _LONGEST_LIFE_S) & _out_of_sight(points, scene)
    worth = torch.where(kept, -range_m.clamp(max=_FAR_M).log1p() - _FADING_PER_S * age_s, -torch.inf)
    chosen = worth.topk(len(memory.age_s), sorted=False).indices
    gaussians = gaussians.map(lambda values: values.index_select(0, chosen)).moved(motion)
    used, empty = kept[chosen], Remembered.nothing(len(chosen), points.device)

    def or_empty(values: Tensor, nothing: Tensor) -> Tensor:
        return torch.where(used[:, None] if values.ndim > 1 else used, values, nothing)

    return map_tensors(or_empty, Remembered(gaussians, age_s[chosen]), empty)


def _out_of_sight(points: Float[Tensor, "3 point"], scene: Reconstruction) -> Bool[Tensor, " point"]:
    cameras = scene.cameras
    # A Gaussian just outside a picture would reach into it. Beyond that margin lies a ring that sees nothing.
    reach = F.pad(F.pad(_BEHIND * scene.depth * scene.valid, (_MARGIN_PX,) * 4, mode="replicate"), (1, 1, 1, 1))
    height, width = reach.shape[1:]
    K = torch.cat([cameras.K[:, :2] + (_MARGIN_PX + 1) * cameras.K[:, 2:], cameras.K[:, 2:]], dim=1)
    projection = K @ cameras.vehicle_to_camera[:, :3]
    hidden = torch.ones_like(points[0], dtype=torch.bool)
    # Camera by camera, the work stays in a CPU's cache.
    for matrix, seen_to in zip(projection, reach.flatten(1), strict=True):
        x, y, z = torch.addmm(matrix[:, 3:], matrix[:, :3], points)
        depth = z.clamp(min=NEAR_PLANE_M)
        column, row = x.div_(depth).clamp_(0, width - 1), y.div_(depth).clamp_(0, height - 1)
        pixel = column.round_().add_(row.round_(), alpha=width).int()
        hidden &= (z <= NEAR_PLANE_M) | (z > seen_to.index_select(0, pixel))
    return hidden
