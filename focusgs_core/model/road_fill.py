"""The ground under and around the vehicle, which no camera sees: what is seen ahead and behind, drawn on lengthwise.

So lane markings and kerbs run on through the blind zone. It is a grid of flat Gaussians, in rows from back to front.
A fixed grain stands in for the asphalt's, without which the road looks like a smear.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Gaussians, GaussianSource, PosedImages
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.filters import enlarged, ramp
from focusgs_core.model.ground import Ground

_ROWS, _COLUMNS = 56, 125
_LENGTH_M, _WIDTH_M = 0.36, 0.09  # of a cell
_SPLIT = (3, 2)  # Gaussians along and across a cell
_GRID = (_SPLIT[0] * _ROWS, _SPLIT[1] * _COLUMNS)
ROAD_GAUSSIANS = _GRID[0] * _GRID[1]
_SCALES_M = (0.6 * _LENGTH_M / _SPLIT[0], 0.6 * _WIDTH_M / _SPLIT[1], 0.005)
_GRAIN = 0.085  # the most by which a Gaussian is brighter or darker, as a share
_SUNK_M = 0.02
_ON_GROUND = (0.12, 0.25)  # in log depth
_REACH_M = 0.9
_LEAST_SUPPORT = (1e-4, 1e-3)
_NEAR_GROUND_M = 0.4


def road_fill(depth: Float[Tensor, "camera height width"], inputs: PosedImages, ground: Ground) -> Gaussians:
    """Transparent where a camera looks, in a strip of which none was seen, and if the ground's height is unknown."""
    cameras = inputs.cameras
    middle = cameras.position.mean(0)
    middle = torch.cat([middle[:2], middle[2:] - ground.camera_height_m.mean() - _SUNK_M])
    cells = _grid_points(middle, _ROWS, _COLUMNS)
    sightings = Sightings.of(cells.flatten(1), cameras)
    rgb = sightings.sample(inputs.pixels.permute(0, 3, 1, 2).float()) / 255
    their_depth, valid = sightings.sample(torch.stack([depth, inputs.valid.float()], dim=1)).unbind(1)
    shown = (sightings.quality > 0) & (valid > 0.99)
    weight = shown * (1 - ramp((their_depth / sightings.depth.clamp(min=NEAR_PLANE_M)).log().abs(), *_ON_GROUND))
    known = weight.amax(0).view(_ROWS, _COLUMNS)
    color = ((rgb * weight[:, None]).sum(0) / weight.sum(0).clamp(min=1e-6)).view(3, _ROWS, _COLUMNS)

    x = cells[0, :, :1]
    say = (1 + ((x - x.T) / _REACH_M) ** 2) ** -2
    support = say @ known
    color = say @ (color * known) / support.clamp(min=1e-9)
    # With a margin, since a Gaussian reaches beyond its cell.
    blind = 1 - F.max_pool2d(shown.any(0).float().view(1, _ROWS, _COLUMNS), (5, 7), 1, (2, 3))
    opacities = 0.99 * blind * ramp(support, *_LEAST_SUPPORT) * ground.known.mean()
    fine = enlarged(torch.cat([color, opacities])[None], _GRID)[0].flatten(1)
    color, opacities = fine[:3] * (1 + _GRAIN * _white_noise(depth.device)), fine[3]
    scales = torch.stack([torch.full_like(opacities, size) for size in _SCALES_M], dim=1)
    return Gaussians(
        means=_grid_points(middle, *_GRID).flatten(1).T,
        quats=F.pad(torch.zeros_like(scales), (1, 0), value=1),
        scales=scales,
        opacities=opacities,
        colors=color.T.clamp(0, 1),
        source=torch.full_like(opacities, int(GaussianSource.FILL), dtype=torch.uint8),
    )


def _grid_points(middle: Float[Tensor, " 3"], rows: int, columns: int) -> Float[Tensor, "3 rows columns"]:
    x, y = ((torch.arange(count, device=middle.device) + 0.5) / count - 0.5 for count in (rows, columns))
    x, y = middle[0] + x[:, None] * (_ROWS * _LENGTH_M), middle[1] + y * (_COLUMNS * _WIDTH_M)
    return torch.stack(torch.broadcast_tensors(x, y, middle[2]))


def _white_noise(device: torch.device) -> Float[Tensor, " gaussian"]:
    """From -1 to 1. Cubes modulo a prime are the same on every device, and need no generator."""
    prime = 1_000_037
    numbers = torch.arange(ROAD_GAUSSIANS, device=device) * 7919 % prime
    return numbers**3 % prime * (2 / prime) - 1


def still_unseen(road: Gaussians, seen: Gaussians) -> Float[Tensor, " gaussian"]:
    """0 for each of `road_fill`'s Gaussians whose cell holds one of `seen`, which it would hide; else 1."""
    forward, left, up = (seen.means - (road.means[0] + road.means[-1]) / 2).unbind(1)
    row, column = (forward / _LENGTH_M + _ROWS / 2).floor(), (left / _WIDTH_M + _COLUMNS / 2).floor()
    covers = (row >= 0) & (row < _ROWS) & (column >= 0) & (column < _COLUMNS)
    covers &= (up.abs() < _NEAR_GROUND_M) & (seen.opacities > 0)
    cell = torch.where(covers, row * _COLUMNS + column, _ROWS * _COLUMNS).long()
    unseen = road.opacities.new_ones(_ROWS * _COLUMNS + 1).index_fill_(0, cell, 0)[:-1]
    return unseen.view(_ROWS, 1, _COLUMNS, 1).expand(-1, _SPLIT[0], -1, _SPLIT[1]).flatten()
