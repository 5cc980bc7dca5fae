"""Gaussians that lie in a surface and stretch along their ray.

Seen along the ray such a Gaussian is a round dot, however steep the surface. From the side, its stretch shows how
unsure the depth is. The ray's frame has x right, y down and z along the ray.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

Plane = Float[Tensor, "*batch height width"]


def surface_steps(values: Plane) -> tuple[Plane, Plane]:
    """Change per column and per row: the smaller of the two sides', so that a silhouette tilts neither neighbour."""
    across, down = F.pad(values.diff(dim=-1), (1, 1)), F.pad(values.diff(dim=-2), (0, 0, 1, 1))
    return _smaller(across[..., :-1], across[..., 1:]), _smaller(down[..., :-1, :], down[..., 1:, :])


def _smaller(a: Tensor, b: Tensor) -> Tensor:
    """The median of a, b and 0."""
    return a.clamp(b.clamp(max=0), b.clamp(min=0))


def shape_surfels(
    slope_x: Plane, slope_y: Plane, radius: Plane, stretch: Plane, steepest: float
) -> tuple[tuple[Plane, Plane, Plane, Plane], Float[Tensor, "*batch height width 3"]]:
    """The wxyz planes of each Gaussian's turn within its ray's frame, and its scales.

    Slopes are metres along the ray per metre across it. `radius` is the deviation across the ray in metres, and
    `stretch` the further deviation along it as a multiple of the radius.
    """
    slope = torch.hypot(slope_x, slope_y).clamp(1e-3, steepest)
    # In the plane of the ray and the steepest ascent, the covariance is [[1, slope], [slope, along]] radius^2.
    along = torch.addcmul(slope * slope, stretch, stretch)
    half_gap = 0.5 - 0.5 * along
    major = (1 - half_gap + torch.hypot(half_gap, slope)).sqrt()
    half_tilt, half_heading = 0.25 * torch.atan2(slope, half_gap), 0.5 * torch.atan2(slope_y, slope_x)
    cos_t, sin_t, cos_h, sin_h = half_tilt.cos(), half_tilt.sin(), half_heading.cos(), half_heading.sin()
    turn = cos_h * cos_t, sin_h * sin_t, -cos_h * sin_t, sin_h * cos_t
    return turn, torch.stack([radius * major, radius, radius * stretch / major], dim=-1)
