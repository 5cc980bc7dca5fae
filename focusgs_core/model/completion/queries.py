"""A fixed budget of queries, drawn from the ambiguous pixels' ray segments.

The draws are low-discrepancy sequences, not random numbers: they cover more evenly, and the same frame gives the same
queries on every device.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from focusgs_core.geometry import PosedImages
from focusgs_core.model.coverage import Sightings

CUES = 15
# Powers of the inverse root of x^4 = x + 1, whose multiples fill the unit cube evenly.
_IRRATIONALS = (0.8191725133961645, 0.6710436067037893, 0.5497004779019703)
_LOOK_AROUND_PX = 6
_SCENE_BOX_M = ((-50.0, 50.0), (-50.0, 50.0), (-3.0, 12.0))


@dataclass(frozen=True)
class Queries:
    """Each query belongs to a pixel. `axes` are that pixel's steps right and down, and its ray, all at its depth."""

    pixel: Int[Tensor, " query"]  # counted through all cameras
    position: Float[Tensor, "query 3"]
    axes: Float[Tensor, "query 3 3"]
    color: Float[Tensor, "query 3"]
    cues: Float[Tensor, "query cue"]
    alive: Bool[Tensor, ""]  # false for a frame with nothing to complete


def even_draws(count: int, like: Tensor) -> Float[Tensor, "3 query"]:
    steps = torch.arange(count, dtype=torch.float64, device=like.device)
    return torch.stack([(0.5 + steps * irrational).frac() for irrational in _IRRATIONALS]).float()


def queries_in_mask(
    mask: Bool[Tensor, "camera height width"],
    depth: Float[Tensor, "camera height width"],
    inputs: PosedImages,
    count: int,
    thickness: tuple[float, float],
) -> Queries:
    """Every masked pixel is as likely as any other, and so is every point of its segment.

    The segment is centred on the pixel's depth d, and is thickness[0] * d + thickness[1] long.
    """
    running = mask.flatten().cumsum(0, dtype=torch.int32)
    total = running[-1]
    rank = (2 * torch.arange(count, device=mask.device) + 1) * total // (2 * count)
    pixel = torch.searchsorted(running, rank.int(), right=True).clamp(max=mask.numel() - 1)
    middle = depth.flatten()[pixel]
    along = even_draws(count, depth)[0] - 0.5
    query_depth = (middle + along * (thickness[0] * middle + thickness[1])).maximum(0.25 * middle)
    return describe(pixel, query_depth, depth, inputs, total > 0)


def queries_in_box(depth: Float[Tensor, "camera height width"], inputs: PosedImages, count: int) -> Queries:
    """The paper's untargeted baseline: uniform in a box around the vehicle."""
    draws = even_draws(count, depth)
    points = torch.stack([low + (high - low) * draw for (low, high), draw in zip(_SCENE_BOX_M, draws, strict=True)])
    sightings = Sightings.of(points, inputs.cameras)
    camera = (sightings.quality + 1e-6 * sightings.depth).argmax(0)
    each = torch.arange(count, device=depth.device)
    _, height, width = depth.shape
    x, y = (0.5 + 0.5 * sightings.place[camera, :, each]).clamp(0, 1 - 1e-6).unbind(1)
    pixel = (camera * height + (y * height).long()) * width + (x * width).long()
    found = describe(pixel, sightings.depth[camera, each].clamp(min=1), depth, inputs, inputs.valid.any())
    return replace(found, position=points.T)


def look_around(like: Tensor) -> tuple[Int[Tensor, " 5"], Int[Tensor, " 5"]]:
    """Rows and columns from a pixel to itself, and to the left, to the right, above and below."""
    order = torch.arange(5, device=like.device)
    step = _LOOK_AROUND_PX * (1 - 2 * (order % 2))
    return step * (order > 2), step * ((order > 0) & (order < 3))


def moved(pixel: Tensor, down: Tensor, right: Tensor, height: int, width: int) -> Tensor:
    """No further than the edge of its own picture."""
    camera, row, column = pixel // (height * width), pixel // width % height, pixel % width
    return (camera * height + (row + down).clamp(0, height - 1)) * width + (column + right).clamp(0, width - 1)


def describe(pixel: Tensor, query_depth: Tensor, depth: Tensor, inputs: PosedImages, alive: Tensor) -> Queries:
    _, height, width = depth.shape
    camera, row, column = pixel // (height * width), pixel // width % height, pixel % width
    cameras = inputs.cameras[camera]
    on_plane = (torch.stack([column, row], dim=1) - cameras.principal_point) / cameras.focal
    right, down, forward = cameras.rotation.unbind(2)
    ray = forward + right * on_plane[:, :1] + down * on_plane[:, 1:]
    axes = torch.stack([right / cameras.focal[:, :1], down / cameras.focal[:, 1:], ray], dim=1)
    axes = axes * query_depth[:, None, None]

    # What lies beside the pixel tells a query which side of the edge it is on, and what the background looks like.
    around = moved(pixel[:, None], *look_around(depth), height, width)
    relief = (depth.flatten()[around] / query_depth[:, None]).log()
    farthest = around.gather(1, relief.argmax(1, keepdim=True))[:, 0]
    color, background = (inputs.pixels.flatten(0, 2)[index] / 255 for index in (pixel, farthest))
    cues = [(2 * relief).tanh(), 4 * color - 2, 4 * (background - color), F.normalize(ray, dim=1)]
    cues.append(query_depth.log()[:, None] - 3)
    return Queries(pixel, cameras.position + axes[:, 2], axes, color, torch.cat(cues, dim=1), alive)
