"""Where a video's camera is, relative to the vehicle."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import field_validator

from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import Pose, camera_pose, is_rigid
from focusgs_core.outputs.views import DEFAULT_VIEWS
from focusgs_core.settings import Rpy, Settings, parse_settings, read_yaml
from focusgs_core.sources.sequence import read_json


def _lane_change(turn: float) -> Pose:
    """Out to the left lane, across to the right one and back."""
    x, y, z = DEFAULT_VIEWS["left"].xyz
    return camera_pose((x, y * math.sin(turn), z))


def _orbit(turn: float) -> Pose:
    """Around the vehicle, looking across it."""
    return camera_pose((1.5 - 3 * math.cos(turn), -3 * math.sin(turn), 2.0), pitch=0.03, yaw=turn)


# Each maps an angle, which goes round once a loop, to camera_to_vehicle.
NAMED_PATHS: dict[str, Callable[[float], Pose]] = {
    "lane-change": _lane_change,
    "chase": lambda turn: DEFAULT_VIEWS["chase"].camera_to_vehicle,
    "orbit": _orbit,
    "birds-eye": lambda turn: camera_pose((4, 0, 35), pitch=math.pi / 2),
}


class _MatrixPose(Settings):
    camera_to_vehicle: list[list[float]]

    @field_validator("camera_to_vehicle")
    @classmethod
    def _check_rigid(cls, rows: list[list[float]]) -> list[list[float]]:
        if any(len(row) != 4 for row in rows) or not is_rigid(np.array(rows)):
            raise ValueError("is not a 4x4 rotation and translation")
        return rows


class _AnglePose(Settings):
    xyz: tuple[float, float, float]
    rpy: Rpy = (0.0, 0.0, 0.0)


def read_poses(path: Path) -> list[Pose]:
    """A YAML or JSON list, each entry with `xyz` and `rpy` or with `camera_to_vehicle`."""
    entries = read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{path} must be a list of poses, such as [{{xyz: [0, 0, 2], rpy: [0, 0.1, 0]}}]")
    return [_parse_pose(entry, f"{path}, pose {number}") for number, entry in enumerate(entries)]


def _parse_pose(entry: Any, origin: str) -> Pose:
    if isinstance(entry, dict) and "camera_to_vehicle" in entry:
        return np.array(parse_settings(_MatrixPose, entry, origin).camera_to_vehicle)
    pose = parse_settings(_AnglePose, entry, origin)
    return camera_pose(pose.xyz, *pose.rpy)
