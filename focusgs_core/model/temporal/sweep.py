"""A narrow plane sweep around the prior's surface, against the frame before."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.model.filters import Maps, halved
from focusgs_core.model.temporal.texture import correlation, window_means
from focusgs_core.model.temporal.warping import Warp, inside, look_up

_TRIALS = 15
_STEP = 0.08
# Turns correlation into log likelihood.
_SHARPNESS = 26.0
_CHANCE_LIKENESS = 0.5
_FULL_INFORMATION = 110.0
_SCALE_DOUBT = 0.08
_SCALE_SHARPNESS = 50.0
_ONCOMING = 3
_FEW_VOTERS = 100
_NEAR = 5  # a cell counts if this trial lies in the earlier picture


@dataclass(frozen=True)
class Sweep:
    """Changes of log depth, for cells of 2 x 2 pixels."""

    scale: Float[Tensor, ""]  # common to the whole rig
    offset: Maps  # on top of that
    weight: Maps  # 0 to 1: how much the pictures said
    stillness: Maps  # by how much standing still fits better than driving


def sweep(texture: Maps, before: Maps, warp: Warp, log_depth: Maps, doubt: Maps, is_road: Maps) -> Sweep:
    """`doubt` is how far each cell's log depth is expected to be off."""
    offsets = _STEP * (torch.arange(_TRIALS, device=texture.device)[:, None, None] - _TRIALS // 2)
    # Traffic shows a part of the parallax that its depth would give, or about twice as much if it is oncoming.
    steps = torch.arange(5, device=texture.device)[:, None, None]
    parallax = torch.cat([(-offsets).exp(), 0.15 * (steps - 1), 1.9 + 0.17 * steps[:4]])
    places, _ = warp.places((-log_depth).exp() * parallax)
    theirs = look_up(before, places)
    likeness = correlation(*(window_means(each) for each in (texture * theirs, texture * texture, theirs * theirs)))
    likeness, as_traffic = likeness[:, :_TRIALS], likeness[:, _TRIALS:].amax(1, keepdim=True)

    # A cell whose nearer trials leave the picture would favour the farther ones.
    nearest_seen, seen = halved(inside(places[:, :, : _NEAR + 1 : _NEAR]).float()).split(1, dim=1)
    voters = is_road * nearest_seen
    votes = (likeness * voters).sum((0, 2, 3))[:, None, None] / (voters.sum() + _FEW_VOTERS)
    scale = ((_SCALE_SHARPNESS * votes - 0.5 * (offsets / _SCALE_DOUBT) ** 2).softmax(0) * offsets).sum()

    offsets = offsets - scale
    belief = _SHARPNESS * likeness + (-0.5 * (offsets / doubt) ** 2).clamp(min=-30).log_softmax(1)
    chance = belief.softmax(1)
    offset = (chance * offsets).sum(1, keepdim=True)
    variance = (chance * (offsets - offset) ** 2).sum(1, keepdim=True) + _STEP**2 / 12
    information = ((1 / variance - doubt**-2) / _FULL_INFORMATION).clamp(0, 1)
    as_standing = belief.logsumexp(1, keepdim=True) / _SHARPNESS
    stands = (_SHARPNESS * (as_standing - as_traffic.clamp(min=_CHANCE_LIKENESS))).sigmoid()
    # Near the road, the prior is seldom as far off as the nearest trials; slow oncoming traffic fits them.
    as_oncoming = likeness[:, :_ONCOMING].amax(1, keepdim=True)
    return Sweep(scale, offset, information * stands * seen, (as_standing - as_traffic.maximum(as_oncoming)) * seen)
