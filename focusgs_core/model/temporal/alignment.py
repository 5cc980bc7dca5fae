"""A Gauss-Newton step on every cell's depth and every earlier camera's pose together.

Ego poses and calibration are rarely good to a pixel, and what they lack would otherwise be read as depth.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Cameras
from focusgs_core.model.filters import Maps, halved, ramp
from focusgs_core.model.temporal.texture import correlation, window_means
from focusgs_core.model.temporal.warping import Warp, inside, look_up

_TEXTURE_NOISE = 0.14
_TRUSTED_LIKENESS = (0.2, 0.5)
_FULL_INFORMATION = 300.0
_CROSSWISE = (0.1, 0.3)
_TURN_DOUBT = 0.005
_SHIFT_DOUBT_M = 0.02
# The distance driven is where metric scale comes from, so it stays as it is.
_DISTANCE_DOUBT_M = 1e-4
# Neighbouring cells share their pixels and their errors.
_CELLS_PER_WITNESS = 10


@dataclass(frozen=True)
class Alignment:
    """For cells of 2 x 2 pixels."""

    offset: Maps  # in log depth
    weight: Maps  # 0 to 1: how much the pictures said
    mismatch: Maps  # before the step: 0 where the textures are alike or both faint, 1 where they are unrelated
    telling: Maps  # how much texture lies across the flow: only there would a mismatch show
    seen: Maps  # whether the earlier picture holds the cell
    earlier: Cameras


def align(texture: Maps, before: Maps, cameras: Cameras, earlier: Cameras, log_depth: Maps, doubt: Maps) -> Alignment:
    places, _ = Warp.between(cameras.resized(*texture.shape[-2:]), earlier).places((-log_depth).exp())
    theirs = look_up(before, places)
    both, error = F.pad((texture + theirs) / 4, (1, 1, 1, 1), mode="replicate"), texture - theirs
    across, down = both[..., 1:-1, 2:] - both[..., 1:-1, :-2], both[..., 2:, 1:-1] - both[..., :-2, 1:-1]
    pairs = [(texture, theirs), (texture, texture), (theirs, theirs)]
    pairs += [(across, across), (across, down), (down, down), (across, error), (down, error)]
    product, our_energy, their_energy, *moments = (window_means(a * b) for a, b in pairs)
    seen = halved(inside(places).float())
    trust = ramp(correlation(product, our_energy, their_energy), *_TRUSTED_LIKENESS) * seen / _TEXTURE_NOISE**2
    moments = [moment.flatten(2) for moment in moments]
    xx, xy, yy, x_error, y_error = (trust.flatten(2) * moment for moment in moments)

    travel = (cameras.vehicle_to_camera @ earlier.camera_to_vehicle)[:, :3, 3]
    flow_x, flow_y = _flows(cameras.resized(*seen.shape[-2:]), (-halved(log_depth)).exp(), travel)
    force_x, force_y, pull = xx * flow_x + xy * flow_y, xy * flow_x + yy * flow_y, x_error * flow_x + y_error * flow_y
    coupling = force_x[:, :1] * flow_x + force_y[:, :1] * flow_y
    stiffness = coupling[:, :1] + doubt.flatten(2) ** -2
    # Each cell's depth is eliminated, which leaves six unknowns a camera.
    share = coupling[:, 1:] / stiffness
    matrix = (force_x @ flow_x.mT + force_y @ flow_y.mT)[:, 1:, 1:] - share @ coupling[:, 1:].mT
    total_pull = (pull[:, 1:] - share * pull[:, :1]).sum(2, keepdim=True)
    twist = _solve(matrix + _CELLS_PER_WITNESS * _pose_prior(travel), total_pull)
    offset = pull[:, :1] / stiffness - twist.mT @ share
    telling = _across(moments[0], moments[1], moments[2], flow_x[:, :1], flow_y[:, :1])
    crosswise = ramp(telling / (moments[0] + moments[2] + 1e-6), *_CROSSWISE)
    return Alignment(
        offset=offset.view_as(seen),
        # An edge along the flow, such as a lane marking, only seems to tell depth.
        weight=((coupling[:, :1] / _FULL_INFORMATION).clamp(0, 1) * crosswise).view_as(seen),
        mismatch=1 - (2 * product + 0.2) / (our_energy + their_energy + 0.2),
        telling=telling.view_as(seen),
        seen=seen,
        earlier=earlier.moved(cameras.camera_to_vehicle @ _small_motion(-twist[..., 0]) @ cameras.vehicle_to_camera),
    )


def _across(xx: Tensor, xy: Tensor, yy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The mean squared slope along (x, y); along any direction where that is under a pixel long."""
    return ((x * x + 0.5) * xx + 2 * x * y * xy + (y * y + 0.5) * yy) / (x * x + y * y + 1)


def _flows(cells: Cameras, nearness: Maps, travel: Float[Tensor, "camera 3"]) -> tuple[Tensor, Tensor]:
    """Pixels that each cell's match moves across and down, per unit of log depth, three turns and three shifts."""
    x, y, near = (each.flatten(1) for each in torch.broadcast_tensors(*cells.image_plane(), nearness[:, 0]))
    right, down, forward = travel[..., None].unbind(1)
    zero = torch.zeros_like(near)
    across = [near * (right - x * forward), -x * y, 1 + x * x, -y, near, zero, -x * near]
    downward = [near * (down - y * forward), -1 - y * y, x * y, x, zero, near, -y * near]
    focal_x, focal_y = (2 * cells.focal)[..., None, None].unbind(1)
    return focal_x * torch.stack(across, dim=1), focal_y * torch.stack(downward, dim=1)


def _pose_prior(travel: Float[Tensor, "camera 3"]) -> Float[Tensor, "camera 6 6"]:
    eye, heading = torch.eye(3, device=travel.device), F.normalize(travel, dim=1)
    shift = eye / _SHIFT_DOUBT_M**2 + heading[:, :, None] * heading[:, None] / _DISTANCE_DOUBT_M**2
    return F.pad(eye / _TURN_DOUBT**2, (0, 3, 0, 3)) + F.pad(shift, (3, 0, 3, 0))


def _solve(matrix: Float[Tensor, "camera n n"], right: Float[Tensor, "camera n 1"]) -> Float[Tensor, "camera n 1"]:
    """Gauss-Jordan for positive definite matrices: the library's solvers wait for the host."""
    system = torch.cat([matrix, right], dim=2).double()
    for index in range(matrix.shape[1]):
        row = system[:, index] / system[:, index, index, None]
        system = system - system[:, :, index, None] * row[:, None]
        system[:, index] = row
    return system[..., -1:].float()


def _small_motion(twist: Float[Tensor, "camera 6"]) -> Float[Tensor, "camera 4 4"]:
    eye = torch.eye(4, device=twist.device)
    turn = torch.linalg.cross(eye[None, :3, :3], twist[:, None, :3])
    rate = F.pad(torch.cat([turn, twist[:, 3:, None]], dim=2), (0, 0, 0, 1))
    return eye + rate + rate @ rate / 2
