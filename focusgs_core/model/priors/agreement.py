"""Neighbouring cameras guess depth apart. Where they see the same surface, their guesses are drawn together."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Cameras
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.filters import enlarged, spread
from focusgs_core.model.layers import shrink

_STRIDE = 8
_SAME_SURFACE = 0.25  # in log depth
_GUIDE_DEPTH, _LEVELS, _FEW_SIGHTINGS = 2.0, 2, 0.1


@torch.no_grad()
def change_to_agree(
    log_depth: Float[Tensor, "camera height width"], solid: Bool[Tensor, "camera height width"], cameras: Cameras
) -> Float[Tensor, "camera height width"]:
    """The change of log depth by which cameras meet in their overlaps, the coarser one going further."""
    coarse, is_solid = shrink(log_depth, _STRIDE), (shrink(solid.float(), _STRIDE) > 0.9).float()
    sightings = Sightings.of_surfaces(coarse[:, 0].exp(), cameras)
    theirs, solid_there = sightings.sample(torch.cat([coarse, is_solid], dim=1)).unbind(1)
    gap = theirs - sightings.depth.clamp(min=NEAR_PLANE_M).log()
    cells = coarse[0].numel()
    is_other = 1 - torch.eye(len(cameras), device=gap.device).repeat_interleave(cells, dim=1)
    weight = is_other * (sightings.quality > 0) * (solid_there > 0.99) / (1 + (gap / _SAME_SURFACE) ** 4)
    their_say = sightings.fineness / (sightings.fineness + sightings.fineness[:, 0].repeat_interleave(cells))
    total = weight.sum(0).view_as(coarse)
    change = (weight * their_say * gap).sum(0).view_as(coarse) / total.clamp(min=1e-6)
    change = spread(change, total.clamp(max=1) * is_solid, _GUIDE_DEPTH * coarse, _LEVELS, _FEW_SIGHTINGS)
    return enlarged(change, log_depth.shape[-2:])[:, 0]
