"""Finding drops and dirt on a lens.

They are far out of focus, so they show as a patch without fine detail that stays put while edges flow into it and
out of it, or as a blurred outline that stays put. A vehicle that keeps its distance stays put too, but it is in
focus.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool
from torch import Tensor

from focusgs_core.model.ambiguity import dilate
from focusgs_core.model.filters import Maps, blurred, halved, maxima_beside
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
# An outline is a slope of brightness per cell, with little fine detail beside it.
_OUTLINE, _SOFTNESS = 0.03, 0.16
_DARKER, _DIP_REACH = 0.25, 16
_SOFT_FRAMES, _OUTLINED_SHARE, _INNER_REACH = 4, 0.3, 2
_MOVING_SHARE, _MOST_SOFT_SHARE = 0.25, 0.25
BADLY_SOILED = 0.1  # of a picture


@dataclass(frozen=True)
class LensEvidence:
    """For cells of 4 x 4 pixels, but for `edges`."""

    edges: Maps  # running mean of the edges that lie across the world's flow, at half the working size
    energy: Maps  # running mean of their square
    blank_frames: Maps  # how many frames in a row the cell has shown no fine detail
    misses: Maps  # how often, in that time, an edge should have come
    soft_frames: Maps  # up for each frame with a blurred outline while the vehicle drove, else down
    soiled: Cells

    @classmethod
    def none(cls, half_size: Maps) -> "LensEvidence":
        cells = torch.zeros_like(halved(half_size))
        return cls(torch.zeros_like(half_size), cells, cells, cells, cells, cells > 0)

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
        soiled = _grown(proven, suspect, _PATCH_REACH)

        # Against the sky or straight ahead nothing passes, but there an outline gives the patch away.
        cells = halved(halved(brightness))
        slope = _slope(cells)
        soft = (slope > _OUTLINE) & (detail < _SOFTNESS * slope) & (halved(valid) > 0.99)
        # A picture that is blurred all over, by darkness or bad focus, tells nothing.
        soft &= soft.sum((2, 3), keepdim=True) < _MOST_SOFT_SHARE * (slope > _OUTLINE).sum((2, 3), keepdim=True)
        drives = (pace > _LEAST_PACE).float().mean((2, 3), keepdim=True) > _MOVING_SHARE
        soft_frames = (self.soft_frames + torch.where(soft, drives.float(), -1)).clamp(0, 2 * _SOFT_FRAMES)
        outlined = blurred((soft_frames >= _SOFT_FRAMES).float(), 2.0) > _OUTLINED_SHARE
        # Dirt blocks light. Clouds have soft outlines too, but seldom make a small, deep dip.
        outlined &= ~dilate(in_focus, 5) & (_dip(cells) > _DARKER)
        soiled = soiled | _grown(outlined, outlined | blank, _INNER_REACH)
        return LensEvidence(edges, energy, blank_frames, misses * blank, soft_frames, soiled)


def _dip(maps: Maps) -> Maps:
    """How much darker a cell is than the brightest cells to its left and to its right, the darker of the two."""
    return torch.minimum(*maxima_beside(maps, _DIP_REACH, -1, outside=0)) - maps


def _slope(maps: Maps) -> Maps:
    wide = F.pad(maps, (1, 1, 1, 1), mode="replicate")
    return torch.hypot(wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2], wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]) / 2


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
