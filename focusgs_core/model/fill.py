"""The fill: shells of coarse Gaussians around the rig, behind all that was seen, so that no view has a black hole.

The finest shell backs the seen surfaces and carries the ground on under the car. A coarser one shows through its
steps, and a closed sphere behind the sky through both.
"""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from jaxtyping import Float
from pydantic import Field
from torch import Tensor, nn

from focusgs_core.geometry import SKY_RANGE_M, Gaussians, GaussianSource, PosedImages
from focusgs_core.geometry.quaternions import multiply_parts
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.ground import Ground, ray_length
from focusgs_core.model.layers import ResidualBlock, channels_last, inpaint, reduced_precision, shrink, zeroed
from focusgs_core.model.road_fill import road_fill
from focusgs_core.model.surfels import shape_surfels, surface_steps
from focusgs_core.settings import Settings

_STRIDE = 8
_UNSEEN_RANGE_M = 40.0
_BACKDROP_RANGE_M = 3 * SKY_RANGE_M  # any farther, and its Gaussians would be too wide for SPZ
_COARSE_ROWS = 20
_RADIUS_CELLS = 0.65
# A Gaussian that reaches back toward the rig would veil a camera that moves past it.
_LONGEST_REACH = 0.12
_CHANNELS = 16


class FillConfig(Settings):
    rows: Annotated[int, Field(ge=0, le=512, multiple_of=40)] = 0
    """Rows of the finest shell from pole to pole; the fill has 2 rows^2 + 1,600 Gaussians. 0 turns it off."""
    road: bool = False
    """With the shells, 42,000 more Gaussians that carry the road on through the blind zone around the vehicle."""


class Fill(nn.Module):
    def __init__(self, config: FillConfig) -> None:
        super().__init__()
        self.rows, self.has_road = config.rows, config.road
        self.refine = nn.Sequential(nn.Conv2d(7, _CHANNELS, 3, padding=1), ResidualBlock(_CHANNELS))
        self.head = zeroed(nn.Conv2d(_CHANNELS, 5, 1))

    def forward(self, depth: Float[Tensor, "camera height width"], inputs: PosedImages, ground: Ground) -> Gaussians:
        centre = inputs.cameras.position.mean(0)
        directions = _directions(self.rows, depth)
        height = ground.camera_height_m.mean()
        unseen_range = height / (-directions[2]).maximum(height / _UNSEEN_RANGE_M)
        color, seen_range, seen = _panorama(depth.detach(), inputs, centre, directions, unseen_range)
        # Behind everything within a Gaussian's reach: rasterizers sort by the centre's z, which falls off the axis.
        log_range = _wrapped_max(seen_range.log() + 0.25 * seen_range / SKY_RANGE_M) + 2 * math.pi / self.rows
        log_range = torch.where(seen > 0.5, log_range, _wrapped_max(log_range))
        cues = [4 * color - 2, seen, log_range - 3, log_range - seen_range.log(), directions[None, 2:]]
        with reduced_precision(depth):
            features = self.refine(channels_last(torch.cat(cues, dim=1)))
        tint, push, growth = self.head(features.float()).split([3, 1, 1], dim=1)
        fine_color = (color + 0.1 * tint).clamp(0, 1)
        fine = _shell(centre, fine_color, log_range + 0.1 * F.softplus(push - 2), 0.5 * growth.tanh())
        cells = self.rows // _COARSE_ROWS
        coarse_color, coarse_range = F.avg_pool2d(color, cells), _wrapped_max(F.max_pool2d(log_range, cells)) + 0.3
        nothing = torch.zeros_like(coarse_range)
        coarse = _shell(centre, coarse_color, coarse_range, nothing)
        far = _shell(centre, coarse_color, nothing + math.log(_BACKDROP_RANGE_M), nothing)
        road = [road_fill(depth.detach(), inputs, ground)] if self.has_road else []
        return Gaussians.concatenate([fine, coarse, far, *road])


def _angles(rows: int, like: Tensor) -> tuple[Float[Tensor, "rows 1"], Float[Tensor, "1 columns"]]:
    """Elevation from the zenith down, and heading from the rear over the left to the right, as in a picture."""
    turns = (torch.arange(2 * rows, dtype=like.dtype, device=like.device) + 0.5) * (math.pi / rows)
    return math.pi / 2 - turns[:rows, None], math.pi - turns[None]


def _directions(rows: int, like: Tensor) -> Float[Tensor, "3 rows columns"]:
    elevation, heading = _angles(rows, like)
    level = elevation.cos()
    return torch.stack(torch.broadcast_tensors(level * heading.cos(), level * heading.sin(), elevation.sin()))


def _wrapped_max(maps: Float[Tensor, "1 1 rows columns"]) -> Tensor:
    return F.max_pool2d(F.pad(maps, (1, 1, 0, 0), mode="circular"), 3, 1, (1, 0))


def _panorama(
    depth: Tensor, inputs: PosedImages, centre: Tensor, directions: Tensor, unseen_range: Tensor
) -> tuple[Float[Tensor, "1 3 rows columns"], Float[Tensor, "1 1 rows columns"], Float[Tensor, "1 1 rows columns"]]:
    """The background's colour and range in each direction from the centre, and how well it was seen."""
    cameras, valid = inputs.cameras, inputs.valid.float()
    valid_share = shrink(valid, _STRIDE)
    cell_depth = F.max_pool2d((depth * valid)[:, None], _STRIDE)
    cell_cameras = cameras.resized(*cell_depth.shape[-2:])
    cell_range = (cell_cameras.unproject(cell_depth[:, 0]) - centre[:, None, None]).norm(dim=1, keepdim=True)
    cell_range = cell_range.maximum(cell_depth * ray_length(cell_cameras)[:, None]) * (valid_share > 0)
    # What a moved camera finds behind an edge is more of the background, so farther pixels count for more.
    weight = shrink(valid * depth.clamp(max=_UNSEEN_RANGE_M), _STRIDE) * (valid_share > 0.99)
    weighted = torch.cat([F.avg_pool2d(inputs.rgb.permute(0, 3, 1, 2), _STRIDE) * weight, weight], dim=1)
    maps = torch.cat([weighted, F.max_pool2d(cell_range, 3, 1, 1), (valid_share > 0.99).float()], dim=1)

    # The cameras are not at the centre, so where they see a direction depends on its range: look twice.
    reach = unseen_range.flatten()
    for _ in range(2):
        sightings = Sightings.of(centre[:, None] + directions.flatten(1) * reach, cameras)
        samples = sightings.sample(maps)
        quality = sightings.quality * samples[:, 5]
        farthest = (samples[:, 4] * (quality > 0)).amax(0)
        reach = torch.where(farthest > 0, farthest, unseen_range.flatten())
    colors = samples[:, :3] / samples[:, 3:4].clamp(min=1e-6)
    color = (colors * quality[:, None]).sum(0) / quality.sum(0).clamp(min=1e-9)
    seen = ((quality > 0) * samples[:, 5]).amax(0)
    color, reach, seen = (each.view(1, -1, *unseen_range.shape) for each in (color, reach, seen))
    color = _inpainted_around(color, seen)
    # Again for the lower half alone, or the road under the car would take the sky's tint.
    horizon = len(unseen_range) // 2
    below = _inpainted_around(color[:, :, horizon:], seen[:, :, horizon:].clamp(min=1e-6))
    return torch.cat([color[:, :, :horizon], below], dim=2), reach, seen


def _inpainted_around(color: Tensor, known: Tensor) -> Float[Tensor, "1 3 rows columns"]:
    margin = color.shape[-1] // 4
    wrapped = (F.pad(each, (margin, margin, 0, 0), mode="circular") for each in (color, known))
    return inpaint(*wrapped)[..., margin:-margin]


def _shell(centre: Tensor, color: Tensor, log_range: Tensor, growth: Tensor) -> Gaussians:
    rows = color.shape[2]
    cell = math.pi / rows
    elevation, heading = _angles(rows, color)
    log_range, reach = log_range[0, 0], log_range[0, 0].exp()
    step_x, step_y = surface_steps(log_range.detach())
    radius = _RADIUS_CELLS * cell * reach * growth[0, 0].exp()
    steepest = _LONGEST_REACH / (_RADIUS_CELLS * cell)
    turn, scales = shape_surfels(step_x / cell, step_y / cell, radius, torch.full_like(radius, 0.1), steepest)
    # A ray's frame: tipped from straight up to its elevation, then swung to its heading.
    tip, swing = (elevation - math.pi / 2) / 2, (heading - math.pi / 2) / 2
    ray_frame = swing.cos() * tip.cos(), swing.cos() * tip.sin(), swing.sin() * tip.sin(), swing.sin() * tip.cos()
    return Gaussians(
        means=centre + (_directions(rows, color) * reach).flatten(1).T,
        quats=torch.stack(multiply_parts(ray_frame, turn), dim=-1).view(-1, 4),
        scales=scales.view(-1, 3),
        opacities=color.new_full((reach.numel(),), 0.99),
        colors=color[0].flatten(1).T,
        source=color.new_full((reach.numel(),), int(GaussianSource.FILL), dtype=torch.uint8),
    )
