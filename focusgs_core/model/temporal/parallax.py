"""Depth corrected by the parallax against the frame before, and steadied against that frame's depth."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Cameras
from focusgs_core.model.filters import Maps, enlarged, halved, ramp, spread
from focusgs_core.model.ground import Ground, ray_climb
from focusgs_core.model.temporal.alignment import align
from focusgs_core.model.temporal.sweep import sweep
from focusgs_core.model.temporal.texture import Textures
from focusgs_core.model.temporal.warping import Places, Warp, inside, look_up

# How far the prior's log depth is expected to be off. It knows the road best, and what stands on it may be driving,
# which makes parallax lie; above the traffic, trees and walls come in every size.
_DOUBT_ON_ROAD, _DOUBT_IN_TRAFFIC, _DOUBT_ABOVE = 0.06, 0.15, 0.3
_ROAD_TOP_M = (0.15, 0.5)
_TRAFFIC_TOP_M = (1.8, 3.5)
_GUIDE_DEPTH, _GUIDE_COLOR, _GUIDE_ROAD = 4.0, 2.0, 2.0
_SWEEP_DOUBT, _ALIGN_DOUBT = 0.03, 0.03
_ALIGNMENTS = 2
_SCALE_GAIN = 0.8
_MOVED_MISMATCH = (0.4, 0.7)
_PROOF_DOUBT, _PROVEN = 0.03, (0.72, 0.88)
_STEADINESS = 0.55
_SAME_SURFACE = 0.15


@dataclass(frozen=True)
class Surfaces:
    """What one frame's cameras saw, at half the working size."""

    cameras: Cameras
    colors: Maps
    textures: Textures
    log_depth: Maps
    solid: Maps  # 0 for sky and masked pixels


@dataclass(frozen=True)
class Parallax:
    change: Maps  # of log depth, at half the working size
    stands: Maps  # 1 where the frame before shows the same thing in the same place of the world
    scale: Float[Tensor, ""]


def find_parallax(now: Surfaces, before: Surfaces, scale: Tensor, ground: Ground) -> Parallax:
    """`now` holds the prior's depth; `before` is posed in the present vehicle frame."""
    cameras, fine, coarse = now.cameras, now.textures.fine, now.textures.coarse
    size, cell_depth, solid = fine.shape[-2:], halved(now.log_depth), halved(now.solid)
    cells = cameras.resized(*coarse.shape[-2:])
    height_m = ground.camera_height_m[:, None, None, None] + ray_climb(cells)[:, None] * cell_depth.exp()
    raised, high = ramp(height_m, *_ROAD_TOP_M), ramp(height_m, *_TRAFFIC_TOP_M)
    doubt = _DOUBT_ON_ROAD + (_DOUBT_IN_TRAFFIC - _DOUBT_ON_ROAD) * raised + (_DOUBT_ABOVE - _DOUBT_IN_TRAFFIC) * high
    guide = torch.cat([_GUIDE_DEPTH * cell_depth, _GUIDE_COLOR * halved(now.colors), _GUIDE_ROAD * raised], dim=1)

    start, coarse_doubt = cell_depth + scale, halved(doubt)
    earlier = align(coarse, before.textures.coarse, cameras, before.cameras, start, coarse_doubt).earlier
    found = sweep(coarse, before.textures.coarse, Warp.between(cells, earlier), start, coarse_doubt, halved(1 - raised))
    offset = spread(found.offset, found.weight * halved(solid), halved(guide), 4, _SWEEP_DOUBT)
    log_depth = now.log_depth + enlarged(offset + scale + found.scale, size)
    for _ in range(_ALIGNMENTS):
        step = align(fine, before.textures.fine, cameras, earlier, log_depth, doubt)
        log_depth += enlarged(spread(step.offset, step.weight * solid, guide, 3, _ALIGN_DOUBT), size)
        earlier = step.earlier

    matches = (1 - ramp(step.mismatch, *_MOVED_MISMATCH)) * step.seen
    gap = _gap_to_before(log_depth, before, Warp.between(cameras, earlier))
    log_depth += _STEADINESS * enlarged(matches, size) * gap
    # A smooth flank matches wherever its vehicle has gone, so at the height of traffic the whole body must prove it.
    proof = spread(matches, step.telling * step.seen, guide, 3, _PROOF_DOUBT)
    stands = enlarged(matches * (1 - raised * (1 - high.square()) * (1 - ramp(proof, *_PROVEN))), size)
    return Parallax(log_depth - now.log_depth, stands, scale + _SCALE_GAIN * found.scale)


def expected_source(before: Surfaces, warp: Warp) -> Places:
    """Where each pixel showed in the frame before, while the present depth is not known yet."""
    # Around a vehicle, a pixel's depth changes little from one frame to the next.
    return warp.places(1 / _carried(before.log_depth.exp(), before, warp)[0])[0]


def _gap_to_before(log_depth: Maps, before: Surfaces, warp: Warp) -> Maps:
    """From this log depth to the one that the frame before gave the same surface; 0 for another surface."""
    carried, seen = _carried(log_depth.exp(), before, warp)
    gap = carried.log() - log_depth
    return gap * seen / (1 + (gap / _SAME_SURFACE).square().square())


def _carried(depth: Maps, before: Surfaces, warp: Warp) -> tuple[Maps, Tensor]:
    """The present depth of what the frame before shows where `depth` points to, and whether it shows that place."""
    places, ratio = warp.places(1 / depth)
    seen = inside(places)
    # The two rays are nearly parallel, so a surface is as many metres farther along the one as along the other.
    carried = look_up(before.log_depth, places).exp() - (ratio - 1) * depth
    return torch.where(seen, carried.clamp(min=NEAR_PLANE_M), depth), seen
