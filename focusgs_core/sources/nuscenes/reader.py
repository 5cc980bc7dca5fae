"""Rig frames from a nuScenes root."""

import logging
from pathlib import Path

import numpy as np
from jaxtyping import Float32, Int

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.poses import Pose, invert_pose, make_pose, rotation_from_quaternion
from focusgs_core.ingest.camera import MountedView
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.sources.kinds import find_nuscenes_tables
from focusgs_core.sources.lidar import with_lidar_depth
from focusgs_core.sources.nuscenes.index import load_index
from focusgs_core.sources.nuscenes.tables import ABSENT, CAMERAS, LIDAR
from focusgs_core.sources.sequence import LazySequence, located

# The car's boot reaches up to 75 rows into the rear camera's 900; the lowest tenth is masked.
CAR_BODY_MASKS = {"CAM_BACK": (np.arange(10) < 9)[:, None]}
_VALUES_PER_POINT = 5  # x, y, z, intensity, ring

logger = logging.getLogger(__name__)


class NuScenesReader:
    """Any frame of the 12 Hz index, by its number there."""

    def __init__(self, path: Path, mask_car_body: bool = True) -> None:
        tables = find_nuscenes_tables(path)
        if tables is None:
            raise InputError(f"{path} holds no nuScenes tables")
        self.root = tables.parent if tables.name not in ("", "..") else tables.resolve().parent
        self.version = tables.resolve().name
        self.index = load_index(tables)
        self.masks = CAR_BODY_MASKS if mask_car_body else {}

    def downloaded_scenes(self) -> list[int]:
        """The data set comes in ten parts that share one set of tables, and many users have only some."""
        total = len(self.index.scenes)
        scenes = [scene for scene in range(total) if self.has_pictures(self.key_frames(scene))]
        if not scenes:
            example = self.picture_paths(0)[0]
            raise InputError(f"{self.root} holds nuScenes tables but none of their pictures, such as {example}")
        if len(scenes) < total:
            logger.warning("%d of the %d scenes in %s have no pictures there.", total - len(scenes), total, self.root)
        return scenes

    def frames(self, scene: int) -> Int[np.ndarray, " frame"]:
        return np.arange(self.index.scenes[scene]["start"], self.index.scenes[scene]["stop"])

    def key_frames(self, scene: int) -> Int[np.ndarray, " frame"]:
        frames = self.frames(scene)
        return frames[self.index.frames["is_key"][frames]]

    def has_pictures(self, frames: Int[np.ndarray, " frame"]) -> bool:
        """Looks at a few frames only: a network file system takes minutes to list them all."""
        probes = frames[:: max(1, len(frames) // 2)]
        return any(path.exists() for frame in probes for path in self.picture_paths(frame))

    def picture_paths(self, frame: int) -> list[Path]:
        """One for each view of the frame."""
        return [self._path(row) for row in self.index.frames[frame]["rows"][:LIDAR] if row != ABSENT]

    def name(self, frame: int) -> str:
        record = self.index.frames[frame]
        stamp_us = self.index.readings[record["latest"]]["stamp_us"]
        return f"{self.index.scenes[record['scene']]['name']} at {stamp_us / 1e6:.3f} s"

    def read(self, frame: int, with_lidar: bool = True) -> RigFrame:
        record = self.index.frames[frame]
        latest = self.index.readings[record["latest"]]
        vehicle_to_world = _pose(latest)
        world_to_vehicle = invert_pose(vehicle_to_world)
        with located(self.name(frame)):
            rows = zip(CAMERAS, record["rows"], strict=False)
            views = tuple(self._view(camera, row, world_to_vehicle) for camera, row in rows if row != ABSENT)
            lidar = self._lidar(record["rows"][LIDAR], world_to_vehicle) if with_lidar else None
            place = str(self.index.scenes[record["scene"]]["name"])
            return RigFrame(views, int(latest["stamp_us"]) * 1000, vehicle_to_world, place, lidar)

    def _view(self, camera: str, row: int, world_to_vehicle: Pose) -> CameraView:
        reading = self.index.readings[row]
        picture = EncodedPicture.from_file(self._path(row))
        calibration = self.index.calibrations[reading["calibration"]]
        K, mask = np.array(calibration["K"]), self.masks.get(camera)
        pose, stamp_ns = world_to_vehicle @ self._sensor_to_world(row), int(reading["stamp_us"]) * 1000
        return MountedView(camera, picture, K, pose, stamp_ns, frame_id=camera, mask=mask, mount=_pose(calibration))

    def _lidar(self, row: int, world_to_vehicle: Pose) -> Float32[np.ndarray, "point 3"] | None:
        if row == ABSENT or not self._path(row).exists():
            return None
        values = np.fromfile(self._path(row), np.float32)
        if len(values) % _VALUES_PER_POINT:
            raise InputError(f"{self._path(row)} is cut short")
        to_vehicle = (world_to_vehicle @ self._sensor_to_world(row)).astype(np.float32)
        return values.reshape(-1, _VALUES_PER_POINT)[:, :3] @ to_vehicle[:3, :3].T + to_vehicle[:3, 3]

    def _sensor_to_world(self, row: int) -> Pose:
        """Each sensor fires at its own time, when the vehicle is somewhere else."""
        reading = self.index.readings[row]
        return _pose(reading) @ _pose(self.index.calibrations[reading["calibration"]])

    def _path(self, row: int) -> Path:
        return self.root / self.index.readings[row]["file"].decode()


class NuScenesSource(LazySequence[RigFrame]):
    """The key frames, scene by scene."""

    def __init__(self, path: Path, with_depth: bool = False) -> None:
        self.reader = NuScenesReader(path)
        self.frames = np.concatenate([self.reader.key_frames(scene) for scene in self.reader.downloaded_scenes()])
        self.with_depth = with_depth

    def __len__(self) -> int:
        return len(self.frames)

    def read(self, index: int) -> RigFrame:
        frame = self.reader.read(self.frames[index])
        return with_lidar_depth(frame) if self.with_depth else frame


def _pose(record: np.void) -> Pose:
    return make_pose(rotation_from_quaternion(record["rotation"]), record["translation"])
