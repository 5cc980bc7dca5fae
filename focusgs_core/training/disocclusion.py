"""The pixels of a novel view that only completion can get right."""

import torch
import torch.nn.functional as F
from jaxtyping import Bool
from torch import Tensor

from focusgs_core.geometry import SKY_RANGE_M, PosedImages
from focusgs_core.model.coverage import Sightings


def disoccluded(inputs: PosedImages, novel: PosedImages) -> Bool[Tensor, "camera height width"]:
    """The novel pixels whose point lies in an input picture, but behind something else in each of them.

    It goes by measured depth, and marks nothing where that is missing.
    """
    if inputs.depth is None or novel.depth is None:
        return torch.zeros_like(novel.valid)
    points = novel.cameras.unproject(novel.depth.clamp(max=SKY_RANGE_M)).transpose(0, 1).flatten(1)
    sightings = Sightings.of(points, inputs.cameras)
    farthest = F.max_pool2d(inputs.depth.clamp(max=2 * SKY_RANGE_M)[:, None], 3, 1, 1)
    measured = inputs.valid & (inputs.depth > 0)
    depth, known = sightings.sample(torch.cat([farthest, measured[:, None]], dim=1)).unbind(1)
    inside = (sightings.quality > 0) & (known > 0.99)
    seen = inside & (sightings.depth < 1.1 * depth)
    return (inside.any(0) & ~seen.any(0)).view_as(novel.valid) & novel.valid & (novel.depth > 0)
