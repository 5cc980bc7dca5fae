"""Painting over soiled pixels with what lies behind them, before the model sees the picture."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Bool
from torch import Tensor

from focusgs_core.geometry import PosedImages
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.filters import Maps, blurred, enlarged, halved, ramp
from focusgs_core.model.layers import inpaint
from focusgs_core.model.temporal.parallax import Surfaces
from focusgs_core.model.temporal.soiling import Cells
from focusgs_core.model.temporal.warping import Places, look_up

# A drop's half-transparent rim shows detail, so it is not found with the rest.
_RIM_CELLS = 2.0
_RIM = (0.06, 0.18)


@dataclass(frozen=True)
class Repair:
    images: PosedImages
    colors: Maps  # at half size
    painted: Bool[Tensor, "camera height width"]
    known: Maps  # at half size: 1 where some camera has seen what is shown, now or before


def repaired(
    images: PosedImages, colors: Maps, soiled: tuple[Cells, Cells], before: Surfaces, known: Maps, source: Places
) -> Repair:
    """`colors` are the present ones at half size, and `soiled` the cells then and now.

    `known` is of the frame before, and `source` the places in it.
    """
    size = colors.shape[-2:]
    covered, cover = (ramp(blurred(cells.float(), _RIM_CELLS, size), *_RIM) for cells in soiled)
    # What has only now been found was there before, and was taken for the world.
    known = known * (1 - 3 * (cover - covered)).clamp(0, 1)
    clear = (1 - cover) * halved(images.valid[:, None].float())
    earlier = look_up(torch.cat([before.colors * known, known], dim=1), source, "bicubic").clamp_(0, 1)
    # The frame before is preferred: its camera has the same exposure.
    seen = earlier + (1 - earlier[:, 3:]) * enlarged(_in_other_cameras(colors, clear, before), size)
    seen = torch.cat([colors * clear, clear], dim=1) + (1 - clear) * seen
    coarse = halved(seen)
    guess = enlarged(inpaint(coarse[:, :3] / coarse[:, 3:].clamp(min=1e-3), coarse[:, 3:].clamp(max=1)), size)
    paint = seen[:, :3] + (1 - seen[:, 3:]) * guess

    # Only the difference is enlarged, which keeps the finest detail that shows through a rim.
    change = (paint - colors) * (cover > 0)
    full = enlarged(torch.cat([255 * change, cover], dim=1), images.valid.shape[-2:])
    pixels = full[:, :3] + images.pixels.permute(0, 3, 1, 2)
    pixels = pixels.round_().clamp_(0, 255).byte().permute(0, 2, 3, 1).contiguous()
    return Repair(replace(images, pixels=pixels), colors + change, full[:, 3] > 0.5, seen[:, 3:])


def _in_other_cameras(colors: Maps, clear: Maps, before: Surfaces) -> Maps:
    """At a quarter of the working size: colour times weight, and weight. A camera's own soiled pixels have none."""
    depth = halved(before.log_depth)[:, 0].exp()
    cameras = before.cameras.resized(*depth.shape[-2:])
    sightings = Sightings.of(cameras.unproject(depth).transpose(0, 1).flatten(1), cameras)
    theirs = sightings.sample(halved(torch.cat([colors * clear, clear], dim=1)))
    total = (theirs * (sightings.quality > 0)[:, None]).sum(0)
    return (total / total[3:].clamp(min=1)).unflatten(1, depth.shape).transpose(0, 1)
