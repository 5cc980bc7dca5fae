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

# How far the prior's log depth is expected to be off. It knows the road best; trees and walls come in every size.
_DOUBT_ON_ROAD, _DOUBT_LOW, _DOUBT_HIGH = 0.06, 0.14, 0.38
_ROAD_TOP_M, _CAR_TOP_M, _BUS_TOP_M = (0.15, 0.5), (1.8, 3.5), (3.2, 4.5)
_GUIDE_DEPTH, _GUIDE_COLOR, _GUIDE_ROAD = 4.0, 2.0, 2.0
_FEW_MATCHES = 0.02
_ALIGNMENTS = 2
_SCALE_GAIN = 0.8
_STEADINESS = 0.65
_SAME_SURFACE = 0.15
# Each pair is the start and the end of a ramp.
_MOVED_MISMATCH = (0.4, 0.7)
_STILLNESS = (0.0, 0.07)
_TRAFFIC_RANGE_M = (20.0, 35.0)
_TELLING_TRAVEL_M = (0.02, 0.2)
_PROVEN = (0.72, 0.88)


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
    """`now` holds the prior's depth; `before` is posed in the present vehicle frame, and `scale` is its."""
    cameras, fine, coarse = now.cameras, now.textures.fine, now.textures.coarse
    size, cell_depth, solid = fine.shape[-2:], halved(now.log_depth), halved(now.solid)
    cells = cameras.resized(*coarse.shape[-2:])
    height_m = ground.camera_height_m[:, None, None, None] + ray_climb(cells)[:, None] * cell_depth.exp()
    raised, high = ramp(height_m, *_ROAD_TOP_M), ramp(height_m, *_CAR_TOP_M)
    doubt = _DOUBT_ON_ROAD + (_DOUBT_LOW - _DOUBT_ON_ROAD) * raised + (_DOUBT_HIGH - _DOUBT_LOW) * high
    guide = torch.cat([_GUIDE_DEPTH * cell_depth, _GUIDE_COLOR * halved(now.colors), _GUIDE_ROAD * raised], dim=1)

    start, coarse_doubt, coarse_solid, coarse_guide = cell_depth + scale, halved(doubt), halved(solid), halved(guide)
    earlier = align(coarse, before.textures.coarse, cameras, before.cameras, start, coarse_doubt).earlier
    found = sweep(coarse, before.textures.coarse, Warp.between(cells, earlier), start, coarse_doubt, halved(1 - raised))
    scaled = now.log_depth + (scale + found.scale)
    log_depth = scaled + enlarged(
        spread(found.offset, found.weight * coarse_solid, coarse_guide, 4, _FEW_MATCHES), size
    )
    for _ in range(_ALIGNMENTS):
        step = align(fine, before.textures.fine, cameras, earlier, log_depth, doubt)
        log_depth += enlarged(spread(step.offset, step.weight * solid, guide, 3, _FEW_MATCHES), size)
        earlier = step.earlier
    matches = (1 - ramp(step.mismatch, *_MOVED_MISMATCH)) * step.seen

    # Parts of a driving vehicle match by chance, which would tear it apart, so bodies are judged as a whole.
    travel_m = (cameras.position - before.cameras.position).norm(dim=1)[:, None, None, None]
    in_traffic = (1 - ramp(height_m, *_BUS_TOP_M)) * (1 - ramp(cell_depth.exp(), *_TRAFFIC_RANGE_M))
    stillness = ramp(spread(found.stillness, coarse_solid, coarse_guide, 3, 1.0), *_STILLNESS)
    drives = in_traffic * ramp(travel_m, *_TELLING_TRAVEL_M) * (1 - enlarged(stillness, solid.shape[-2:]))
    # A smooth flank matches wherever its vehicle has gone, so to count as standing it needs proof from its texture.
    proven = ramp(spread(matches, step.telling * step.seen, guide, 3, _FEW_MATCHES), *_PROVEN) * (1 - drives)
    stands = matches * (1 - raised * (1 - high.square()) * (1 - proven))
    log_depth = log_depth.lerp(scaled, enlarged(drives, size))
    gap = _gap_to_before(log_depth, before, Warp.between(cameras, earlier))
    log_depth += _STEADINESS * enlarged(matches * (1 - drives), size) * gap
    return Parallax(log_depth - now.log_depth, enlarged(stands, size), scale + _SCALE_GAIN * found.scale)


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
