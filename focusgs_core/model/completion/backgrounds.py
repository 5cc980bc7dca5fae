"""Where a query's Gaussian starts from: the background beside a depth edge, continued behind the foreground.

Started on the edge itself, a Gaussian spoils the input view, and training fades it out before it finds the gap.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import PosedImages
from focusgs_core.model.base.scene import BaseScene
from focusgs_core.model.completion.queries import Queries, describe, even_draws, look_around, moved

_STEP_PX = (3.0, 21.0)
_BEHIND = 1.05
_CELL_PX, _REACH_CELLS = 4, 2
_SAME_BACKGROUND = 1.3
_HIDDEN_RATIO = 1.4
_GROWTH_PER_PX = 0.12
_HIDDEN_LOGIT, _EXPOSED_LOGIT = 0.0, -4.0


def behind_edges(queries: Queries, base: BaseScene, inputs: PosedImages) -> tuple[Queries, Float[Tensor, " query"]]:
    """The queries and their opacity logits. One moves if the foreground hides its new place; else it starts faint."""
    depth = base.depth.detach()
    size, depths, (down, right) = depth.shape[1:], depth.flatten(), look_around(depth)
    around = moved(queries.pixel[:, None], down, right, *size)
    (far_m, far), near = depths[around].max(1), depths[around].argmin(1)
    inward = torch.stack([down[near] - down[far], right[near] - right[far]]).float()
    step_px = _STEP_PX[0] + (_STEP_PX[1] - _STEP_PX[0]) * even_draws(len(far), depth)[1] ** 2
    steps = (inward * (step_px / torch.hypot(*inward).clamp(min=1))).round().long()
    pixel = moved(queries.pixel, steps[0], steps[1], *size)
    background = around.gather(1, far[:, None])[:, 0]
    # Where another camera owns the picture, nothing of this one's is there to hide behind.
    shown = base.gaussians.opacities[: len(depths)] > 0.3
    # Behind all that its Gaussian reaches, or it would veil the gaps between leaves.
    farthest = F.max_pool2d(F.max_pool2d(depth, _CELL_PX), 2 * _REACH_CELLS + 1, 1, _REACH_CELLS)
    row, column = pixel // size[1], pixel % size[1]
    far_m = _BEHIND * far_m.maximum(farthest.flatten(0, 1)[row // _CELL_PX, column // _CELL_PX])
    hidden = (far_m > _HIDDEN_RATIO * depths[pixel]) & (far_m < _SAME_BACKGROUND * depths[background])
    hidden = hidden & shown[pixel] & inputs.valid.flatten()[background]
    there = describe(pixel, far_m, depth, inputs, queries.alive)
    # The deeper into the gap, the less is known, and the wider the Gaussian.
    growth = 1 + _GROWTH_PER_PX * step_px[:, None, None] * (torch.arange(3, device=depth.device) < 2)[:, None]
    chosen = hidden[:, None]
    return replace(
        queries,
        position=torch.where(chosen, there.position, queries.position),
        axes=torch.where(chosen[..., None], there.axes * growth, queries.axes),
        color=torch.where(chosen, inputs.pixels.flatten(0, 2)[background] / 255, queries.color),
    ), torch.where(hidden, _HIDDEN_LOGIT, _EXPOSED_LOGIT)
