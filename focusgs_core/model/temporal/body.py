"""Proposing masks of the vehicle's own body: an outline that stays put, under which no road goes by."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import Cameras, CameraView, RigFrame
from focusgs_core.geometry.poses import Pose, invert_pose
from focusgs_core.model.filters import Maps, blurred, enlarged, halved, ramp
from focusgs_core.model.ground import Ground
from focusgs_core.model.temporal.texture import Textures, correlation, window_means
from focusgs_core.model.temporal.warping import Warp, inside, look_up

_FEWEST_PICTURES, _MOST_PICTURES = 12, 60
_SIZE = 224, 400
_STEP_M = (0.5, 6.0)
_LEAST_CHANGE = 0.01  # of mean brightness, between two pictures without poses
_EDGE = 0.012
_ROAD_REACH_M = 25.0
# An outline gains, in each column, the share of pictures that have an edge there, less these.
_CHANCE, _PER_ROAD_ROW, _PER_CLIMB = 0.65, 0.4, 0.12
_PER_ROW = 0.002
_STEEPEST = 2
_LEAST_GAIN = 20.0
_MARGIN_PX = 1


@dataclass(frozen=True)
class _Camera:
    grey: Maps
    cameras: Cameras
    pose: Pose | None
    count: int
    edges: Maps  # summed over the pictures
    road: Maps  # summed too: how much better the road's motion explains a cell than standing still does


class BodyFinder:
    """Give it the frames of a drive. It needs no model, and is surer with ego poses."""

    def __init__(self) -> None:
        self._cameras: dict[str, _Camera] = {}
        self._read: Counter[str] = Counter()

    def add(self, frame: RigFrame) -> None:
        """Raises InputError if a picture cannot be decoded."""
        for view in frame.views:
            known, pose = self._cameras.get(view.name), frame.vehicle_to_world
            if known is None or (
                self._read[view.name] < _MOST_PICTURES and _distance_m(known.pose, pose) >= _STEP_M[0]
            ):
                self._read[view.name] += 1
                self._cameras[view.name] = _with_picture(known, view, pose)

    def masks(self) -> dict[str, Bool[np.ndarray, "rows columns"]]:
        """False on the body, for each camera that has shown enough different pictures."""
        return {name: _mask(camera) for name, camera in self._cameras.items() if camera.count >= _FEWEST_PICTURES}


def _distance_m(a: Pose | None, b: Pose | None) -> float:
    return np.inf if a is None or b is None else float(np.linalg.norm((a - b)[:3, 3]))


def _with_picture(before: _Camera | None, view: CameraView, pose: Pose | None) -> _Camera:
    colors = torch.tensor(view.picture.read(*_SIZE)).permute(2, 0, 1)[None] / 255
    cameras = Cameras.from_arrays([view.K_at(*_SIZE)], [view.camera_to_vehicle], *_SIZE)
    grey = halved(colors.mean(1, keepdim=True))
    now = _Camera(grey, cameras, pose, 1, _edges(colors), torch.zeros_like(halved(grey)))
    if before is None:
        return now
    if (grey - before.grey).abs().mean() < _LEAST_CHANGE:
        return before
    road = before.road
    if before.pose is not None and pose is not None and _distance_m(before.pose, pose) <= _STEP_M[1]:
        motion = invert_pose(pose) @ before.pose
        road = road + _road(now, before, motion).maximum(_road(before, now, invert_pose(motion)))
    return replace(now, count=before.count + 1, edges=before.edges + now.edges, road=road)


def _edges(colors: Maps) -> Maps:
    """Near 1 on and beside the row where an edge is steepest."""
    smooth = F.pad(blurred(colors, 0.8), (0, 0, 1, 1), mode="replicate")
    slope = (smooth[..., 2:, :] - smooth[..., :-2, :]).abs().amax(1, keepdim=True) / 2
    is_crest = slope >= F.max_pool2d(slope, (5, 1), 1, (2, 0))
    return F.max_pool2d(ramp(slope, _EDGE / 2, _EDGE) * is_crest, (3, 1), 1, (1, 0))


def _road(ours: _Camera, theirs: _Camera, motion: Pose) -> Maps:
    texture, other = (Textures.of(each.grey, torch.ones_like(each.grey)).fine for each in (ours, theirs))
    cameras = ours.cameras.resized(*texture.shape[-2:])
    # Pavements are higher than the road, and vehicles pitch.
    trials = torch.linspace(0.94, 1.14, 11)[:, None, None] / _road_depth(cameras)
    places, _ = Warp.between(cameras, theirs.cameras.moved(motion)).places(trials)
    other = torch.cat([other, look_up(other, places) * inside(places)], dim=1)
    likeness = blurred(correlation(*map(window_means, (texture * other, texture * texture, other * other))), 1.5)
    return likeness[:, 1:].amax(1, keepdim=True) - likeness[:, :1].clamp(min=0.3)


def _road_depth(cameras: Cameras) -> Maps:
    return Ground.under(cameras, "auto").depth(cameras, _ROAD_REACH_M)[:, None]


def _mask(camera: _Camera) -> Bool[np.ndarray, "rows columns"]:
    rows = _SIZE[0]
    road = enlarged(camera.road / camera.count, _SIZE).clamp(min=0)
    below = (_PER_ROW - _PER_ROAD_ROW * road).flip(2).cumsum(2).flip(2)
    gain = camera.edges / camera.count - _CHANCE + below
    gain = gain.masked_fill(_road_depth(camera.cameras) > 0.99 * _ROAD_REACH_M, -rows)
    # The row below the picture stands for "no body in this column".
    outline, total = _best_outline(F.pad(gain[0, 0], (0, 0, 0, 1)))
    top = torch.where((outline < rows) & (total > _LEAST_GAIN), outline - _MARGIN_PX, rows)
    return (torch.arange(rows)[:, None] < top).numpy()


def _best_outline(gain: Float[Tensor, "rows columns"]) -> tuple[Tensor, Tensor]:
    """The row in each column that makes the greatest total, by dynamic programming; and that total."""
    climb = (torch.arange(len(gain))[:, None] - torch.arange(len(gain))).abs()
    cost = _PER_CLIMB * climb * torch.where(climb > _STEEPEST, 6, 1)
    total, choices = gain[:, 0], []
    for column in gain.T[1:]:
        best, choice = (total - cost).max(1)
        total = best + column
        choices.append(choice)
    outline = [total.argmax()]
    for choice in reversed(choices):
        outline.append(choice[outline[-1]])
    return torch.stack(outline[::-1]), total.max()
