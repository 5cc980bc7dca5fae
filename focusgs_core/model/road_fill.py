"""The ground under and around the vehicle, which no camera sees: what is seen ahead and behind, drawn on lengthwise.

So lane markings and kerbs run on through the blind zone. It is a grid of flat Gaussians, in rows from back to front.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Gaussians, GaussianSource, PosedImages
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.filters import ramp
from focusgs_core.model.ground import Ground

_ROWS, _COLUMNS = 56, 125
ROAD_GAUSSIANS = _ROWS * _COLUMNS
_LENGTH_M, _WIDTH_M = 0.36, 0.09  # of a cell
_SCALES_M = (0.6 * _LENGTH_M, 0.6 * _WIDTH_M, 0.005)
_SUNK_M = 0.02
_ON_GROUND = (0.12, 0.25)  # in log depth
_REACH_M = 0.9
_LEAST_SUPPORT = (1e-4, 1e-3)
_NEAR_GROUND_M = 0.4


def road_fill(depth: Float[Tensor, "camera height width"], inputs: PosedImages, ground: Ground) -> Gaussians:
    """Transparent where a camera looks, in a strip of which none was seen, and if the ground's height is unknown."""
    cameras = inputs.cameras
    x, y = (torch.arange(count, device=depth.device) - (count - 1) / 2 for count in (_ROWS, _COLUMNS))
    x, y, middle = x[:, None] * _LENGTH_M, y[None] * _WIDTH_M, cameras.position.mean(0)
    z = middle[2] - ground.camera_height_m.mean() - _SUNK_M
    points = torch.stack(torch.broadcast_tensors(x + middle[0], y + middle[1], z)).flatten(1)
    sightings = Sightings.of(points, cameras)
    rgb = sightings.sample(inputs.pixels.permute(0, 3, 1, 2).float()) / 255
    their_depth, valid = sightings.sample(torch.stack([depth, inputs.valid.float()], dim=1)).unbind(1)
    shown = (sightings.quality > 0) & (valid > 0.99)
    weight = shown * (1 - ramp((their_depth / sightings.depth.clamp(min=NEAR_PLANE_M)).log().abs(), *_ON_GROUND))
    known = weight.amax(0).view(_ROWS, _COLUMNS)
    color = ((rgb * weight[:, None]).sum(0) / weight.sum(0).clamp(min=1e-6)).view(3, _ROWS, _COLUMNS)

    say = (1 + ((x - x.T) / _REACH_M) ** 2) ** -2
    support = say @ known
    color = say @ (color * known) / support.clamp(min=1e-9)
    # With a margin, since a Gaussian reaches beyond its cell.
    blind = 1 - F.max_pool2d(shown.any(0).float().view(1, _ROWS, _COLUMNS), (5, 7), 1, (2, 3))
    opacities = (0.99 * blind * ramp(support, *_LEAST_SUPPORT) * ground.known.mean()).flatten()
    scales = torch.stack([torch.full_like(opacities, size) for size in _SCALES_M], dim=1)
    return Gaussians(
        means=points.T,
        quats=F.pad(torch.zeros_like(scales), (1, 0), value=1),
        scales=scales,
        opacities=opacities,
        colors=color.flatten(1).T.clamp(0, 1),
        source=torch.full_like(opacities, int(GaussianSource.FILL), dtype=torch.uint8),
    )


def still_unseen(road: Gaussians, seen: Gaussians) -> Float[Tensor, " gaussian"]:
    """0 for each of `road_fill`'s Gaussians whose cell holds one of `seen`, which it would hide; else 1."""
    forward, left, up = (seen.means - road.means[0]).unbind(1)
    row, column = (forward / _LENGTH_M).round(), (left / _WIDTH_M).round()
    covers = (row >= 0) & (row < _ROWS) & (column >= 0) & (column < _COLUMNS)
    covers &= (up.abs() < _NEAR_GROUND_M) & (seen.opacities > 0)
    cell = torch.where(covers, row * _COLUMNS + column, ROAD_GAUSSIANS).long()
    return road.opacities.new_ones(ROAD_GAUSSIANS + 1).index_fill_(0, cell, 0)[:-1]
