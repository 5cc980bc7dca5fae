"""Finding drops and dirt on a lens.

They are far out of focus, so they show as a patch without fine detail that stays put while edges flow into it and
out of it. A vehicle that keeps its distance stays put too, but it is in focus.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool
from torch import Tensor

from focusgs_core.model.ambiguity import dilate
from focusgs_core.model.filters import Maps, blurred, halved
from focusgs_core.model.temporal.warping import Places, look_up

Cells = Bool[Tensor, "camera 1 rows columns"]

# Second derivatives of brightness, which runs from 0 to 1.
_BLANK, _EDGE, _SHARP_EDGE = 0.01, 0.02, 0.03
_STILL_BLANK = 0.02  # a bright edge behind a rim must not undo the proof
BLANK_FRAMES = 8
_MISSES_FOR_PROOF = 2.0
_FORGETTING = 0.03
_RUNNING_GAIN = 0.3
_STEADY_SHARE = 0.6
# Lengths in cells.
_LOOK_AHEAD = 3.0
_PATCH_REACH, _BODY_REACH = 12, 12
_LEAST_PACE = 0.1
BADLY_SOILED = 0.1  # of a picture


@dataclass(frozen=True)
class LensEvidence:
    """For cells of 4 x 4 pixels, but for `edges`."""

    edges: Maps  # running mean of the edges that lie across the world's flow, at half the working size
    energy: Maps  # running mean of their square
    blank_frames: Maps  # how many frames in a row the cell has shown no fine detail
    misses: Maps  # how often, in that time, an edge should have come
    soiled: Cells

    @classmethod
    def none(cls, half_size: Maps) -> "LensEvidence":
        cells = torch.zeros_like(halved(half_size))
        return cls(torch.zeros_like(half_size), cells, cells, cells, cells > 0)

    def then(self, brightness: Maps, valid: Maps, source: Places) -> "LensEvidence":
        """After one more frame. `source` is where each half-size pixel's point showed in the frame before."""
        size = rows, columns = self.misses.shape[-2:]
        detail = blurred(halved(_laplacian(brightness).abs_()), 1.5, size)
        blank = (detail < torch.where(self.soiled, _STILL_BLANK, _BLANK)) & (halved(valid) > 0.99)
        blank_frames = (self.blank_frames + 1).clamp(max=BLANK_FRAMES) * blank

        flow = source.clamp(-3, 3) - _own_places(valid)
        across, down = flow[:, 0] * (columns / 2), flow[:, 1] * (rows / 2)
        speed = torch.hypot(across, down).clamp_(min=1e-3)
        # Lane markings and kerbs run along the flow and stay put as well, so only edges across it count.
        edges = _curvature(halved(brightness), across / speed, down / speed)
        energy = blurred(edges * edges, 1.5, size)
        pace = (halved(speed) / _LOOK_AHEAD).clamp(max=1)
        step = halved(flow) / pace[:, None]
        up_and_downstream = look_up(energy, _own_places(energy) + torch.cat([step, -step], dim=2))
        is_due = up_and_downstream.amax(1, keepdim=True) > _EDGE**2
        misses = self.misses + pace * (is_due.float() - _FORGETTING * self.misses)

        edges, energy = self.edges.lerp(edges, _RUNNING_GAIN), self.energy.lerp(energy, _RUNNING_GAIN)
        in_focus = blurred(edges * edges, 3.0, size) > (_STEADY_SHARE * blurred(energy, 1.2)).clamp(min=_SHARP_EDGE**2)
        blank &= ~_grown(dilate(in_focus, 3), blank, _BODY_REACH)
        # The sky is blank too, but does not move.
        suspect = blank & (blank_frames == BLANK_FRAMES) & (self.soiled | (pace > _LEAST_PACE))
        proven = ~dilate(~suspect, 3) & dilate(misses > _MISSES_FOR_PROOF, 3)
        return LensEvidence(edges, energy, blank_frames, misses * blank, _grown(proven, suspect, _PATCH_REACH))


def _grown(seeds: Cells, within: Cells, steps: int) -> Cells:
    for _ in range(steps):
        seeds = dilate(seeds, 3) & within
    return seeds


def _laplacian(maps: Maps) -> Maps:
    around = maps[..., 1:-1, 2:] + maps[..., 1:-1, :-2]
    around.add_(maps[..., 2:, 1:-1]).add_(maps[..., :-2, 1:-1]).sub_(maps[..., 1:-1, 1:-1], alpha=4)
    return F.pad(around, (1, 1, 1, 1), mode="replicate")


def _curvature(maps: Maps, across: Maps, down: Maps) -> Maps:
    """The second derivative along a unit direction."""
    wide = F.pad(maps, (1, 1, 1, 1), mode="replicate")
    xx, yy = wide[..., 1:-1, :].diff(2, dim=-1), wide[..., 1:-1].diff(2, dim=-2)
    slope = wide[..., 2:] - wide[..., :-2]
    return across * (across * xx + 0.5 * down * (slope[..., 2:, :] - slope[..., :-2, :])) + down * down * yy


def _own_places(like: Maps) -> Places:
    y, x = (torch.linspace(1 / n - 1, 1 - 1 / n, n, device=like.device) for n in like.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))[None, :, None]
