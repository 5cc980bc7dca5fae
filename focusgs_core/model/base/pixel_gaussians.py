"""From a depth map and per-pixel values to Gaussians. With all values zero this is plain geometry."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Cameras, Gaussians, GaussianSource
from focusgs_core.geometry.quaternions import left_product_matrix, quaternions_from_rotations
from focusgs_core.model.ground import ray_length
from focusgs_core.model.surfels import Plane, shape_surfels, surface_steps

_RADIUS_PX = (0.15, 0.6)
_SMOOTH_CONTRAST = 0.03
_STRETCH = 12.0
_STEEPEST_SLOPE = 40.0
# Of the gap to the next pixel along the ray. With less, a road falls apart into stripes as a camera comes near.
_GAP_SHARE = 0.7
_OPACITY_LOGIT = 4.6
# The share of a pixel that a nearer neighbour's Gaussian takes, given the 0.3 px^2 that rasterizers add.
_BLEED = 0.26
_SHARPENING_ROUNDS = 2


class PixelValues(NamedTuple):
    """Residuals on plain geometry, each [camera, height, width]."""

    radius: Tensor
    stretch: Tensor
    opacity: Tensor
    sharpening: Tensor
    red: Tensor
    green: Tensor
    blue: Tensor


def pixel_gaussians(
    rgb: Float[Tensor, "camera 3 height width"], depth: Plane, presence: Plane, values: PixelValues, cameras: Cameras
) -> Gaussians:
    """`presence` multiplies the opacity: 0 for a pixel that is masked or that another camera owns."""
    count = len(cameras)
    length = ray_length(cameras)
    focal_x, focal_y = cameras.focal[..., None, None].unbind(1)
    step_x, step_y = surface_steps((depth.detach() * length).log())
    rgb = rgb.contiguous()
    radius_px = _radius_px(rgb, values.radius)
    radius = radius_px * depth * (focal_x * focal_y).rsqrt()
    slope_x, slope_y = step_x * length * focal_x, step_y * length * focal_y
    gap = torch.hypot(slope_x, slope_y).clamp(max=_STEEPEST_SLOPE)
    stretch = (_STRETCH * (2 * values.stretch).clamp(-5, 3.5).exp()).maximum(_GAP_SHARE * gap / radius_px)
    turn, scales = shape_surfels(slope_x, slope_y, radius, stretch, _STEEPEST_SLOPE)
    camera_turn = left_product_matrix(quaternions_from_rotations(cameras.rotation))
    quats = _onto_rays(turn, cameras, length).flatten(2).mT @ camera_turn.mT

    colors = _sharpened(rgb, depth.detach(), _BLEED * (1 + values.sharpening))
    colors = torch.add(colors, torch.stack([values.red, values.green, values.blue], dim=1), alpha=0.1).clamp(0, 1)
    return Gaussians(
        means=cameras.unproject(depth).permute(0, 2, 3, 1).reshape(-1, 3),
        quats=quats.view(-1, 4),
        scales=scales.view(-1, 3),
        opacities=((values.opacity + _OPACITY_LOGIT).sigmoid() * presence).flatten(),
        colors=colors.permute(0, 2, 3, 1).reshape(-1, 3),
        source=depth.new_full((count * cameras.height * cameras.width,), int(GaussianSource.BASE), dtype=torch.uint8),
    )


def _radius_px(rgb: Float[Tensor, "camera 3 height width"], change: Plane) -> Plane:
    """Wide enough to close the surface where the picture is smooth; small where a wide Gaussian would blur it."""
    left, right, above, below = _neighbours(rgb[:, 1:2])
    contrast = ((right - left).abs() + (below - above).abs())[:, 0]
    smallest, largest = _RADIUS_PX
    return smallest + (largest - smallest) * (change + 1 - contrast.div(_SMOOTH_CONTRAST).sqrt()).mul(2).sigmoid()


def _onto_rays(turn: tuple[Plane, ...], cameras: Cameras, length: Plane) -> Float[Tensor, "camera 4 height width"]:
    """`turn`, followed by the shortest turn of the optical axis onto each ray, which is (1 + length, -y, x, 0)."""
    x, y = cameras.image_plane()
    w, i, j, k = turn
    lead = 1 + length
    parts = [
        (lead * w).addcmul_(y, i).addcmul_(-x, j),
        (lead * i).addcmul_(-y, w).addcmul_(x, k),
        (lead * j).addcmul_(y, k).addcmul_(x, w),
        (lead * k).addcmul_(-y, j).addcmul_(-x, i),
    ]
    return torch.stack(parts, dim=1) * (2 * length * lead).rsqrt()[:, None]


def _sharpened(rgb: Float[Tensor, "camera 3 height width"], depth: Plane, bleed: Plane) -> Tensor:
    """The colours that render as `rgb` although nearer neighbours bleed into each pixel."""
    shares = [(bleed * (neighbour < depth[:, None])[:, 0])[:, None] for neighbour in _neighbours(depth[:, None])]
    total = shares[0] + shares[1] + shares[2] + shares[3]
    colors = rgb
    for _ in range(_SHARPENING_ROUNDS):
        neighbours, colors = _neighbours(colors), torch.addcmul(rgb, total, colors)
        for share, neighbour in zip(shares, neighbours, strict=True):
            colors.addcmul_(share, neighbour, value=-1)
    return colors


def _neighbours(maps: Float[Tensor, "camera channel height width"]) -> list[Tensor]:
    padded = F.pad(maps, (1, 1, 1, 1), mode="replicate")
    return [padded[..., 1:-1, :-2], padded[..., 1:-1, 2:], padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]]
