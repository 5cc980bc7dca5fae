"""LiDAR returns as anchors for the depth prior."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Cameras
from focusgs_core.model.filters import Maps, blurred, maxima_beside, spread

_GUIDE_DEPTH, _GUIDE_COLOR = 10.0, 4.0
_LEVELS = 5
_FEW_RETURNS = 0.007
_SEE_THROUGH = 0.2
_WINDOW = (5, 3)
_BEHIND, _DISTRUST, _AROUND_PX = 0.1, 4.0, 20.0
_BEAM_GAP = 8  # rows
_NO_RETURN = -9.0


def lidar_depth(points: Float[Tensor, "point 3"], cameras: Cameras, margin_m: tuple[float, float]) -> Maps:
    """The nearest return in each pixel, or +Inf. Returns within `margin_m` (x, y) of the rig are the vehicle itself."""
    mounts, margin = cameras.position[:, :2], points.new_tensor(margin_m)
    on_vehicle = ((points[:, :2] > mounts.amin(0) - margin) & (points[:, :2] < mounts.amax(0) + margin)).all(1)
    pixel, depth = cameras.project(points[~on_vehicle & points.isfinite().all(1)].T)
    column, row = pixel.round().unbind(1)
    shows = (depth > NEAR_PLANE_M) & (column >= 0) & (column < cameras.width) & (row >= 0) & (row < cameras.height)
    index = torch.where(shows, row * cameras.width + column, 0).long()
    nearest = depth.new_full((len(cameras), cameras.height * cameras.width), torch.inf)
    nearest.scatter_reduce_(1, index, depth.masked_fill(~shows, torch.inf), "amin")
    return nearest.view(len(cameras), 1, cameras.height, cameras.width)


def lidar_correction(log_depth: Maps, measured_m: Maps, colors: Maps, solid: Maps) -> Maps:
    """The change that brings log depth to the measurements, carried along the surfaces between them."""
    known = measured_m.isfinite() * solid
    error = torch.where(known > 0, measured_m.log() - log_depth, 0)
    # The sensor sits elsewhere than the cameras, and sees behind the edges of what they see.
    nearest = -F.max_pool2d(-error.masked_fill(known == 0, 9), _WINDOW, 1, (_WINDOW[0] // 2, _WINDOW[1] // 2))
    weight = known / (1 + ((error - nearest) / _SEE_THROUGH) ** 2)
    # A return that lies much farther behind the guess than those around it has gone through railings, leaves or glass.
    total, count = blurred(torch.cat([error * known, known], dim=1), _AROUND_PX).split(1, dim=1)
    usual = (total / count.clamp(min=1e-6)).clamp(min=0)
    weight = weight * (-_DISTRUST * (error - usual - _BEHIND).clamp(min=0)).exp()
    guide = torch.cat([_GUIDE_DEPTH * log_depth, _GUIDE_COLOR * colors], dim=1)
    change = spread(error, weight, guide, _LEVELS, _FEW_RETURNS)
    return change.minimum(_farthest_between_beams(measured_m) - log_depth)


def _farthest_between_beams(measured_m: Maps) -> Maps:
    """The log depth of the farthest return just above or below a pixel; +Inf unless it has both."""
    padded = F.pad(measured_m.log().nan_to_num(posinf=_NO_RETURN), (1, 1), value=_NO_RETURN)
    farthest = padded[..., :-2].maximum(padded[..., 1:-1]).maximum(padded[..., 2:])
    above, below = maxima_beside(farthest, _BEAM_GAP, -2, _NO_RETURN)
    return above.maximum(below).masked_fill(above.minimum(below) == _NO_RETURN, torch.inf)
