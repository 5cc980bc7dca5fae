"""nuScenes' JSON tables, boiled down to four arrays. Annotations, maps and radar are never read."""

from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from focusgs_core.errors import InputError

# The cameras are in Omni-Scene's order.
CAMERAS = ("CAM_FRONT", "CAM_FRONT_RIGHT", "CAM_FRONT_LEFT", "CAM_BACK", "CAM_BACK_LEFT", "CAM_BACK_RIGHT")
CHANNELS = (*CAMERAS, "LIDAR_TOP")
LIDAR = CHANNELS.index("LIDAR_TOP")
TABLES = ("sensor", "calibrated_sensor", "scene", "sample", "sample_data", "ego_pose")
SWEEPS_PER_KEY_FRAME = 5  # 2 Hz becomes 12 Hz
ABSENT = -1

_POSE = [("rotation", "f8", 4), ("translation", "f8", 3)]
_SCENE = [("name", "U64"), ("token", "U64"), ("start", "i4"), ("stop", "i4")]
_Row = TypeVar("_Row")


class _Sensor(msgspec.Struct):
    token: str
    channel: str


class _Pose(msgspec.Struct, gc=False):
    token: str
    rotation: tuple[float, float, float, float]
    translation: tuple[float, float, float]


class _Calibration(_Pose):
    sensor_token: str
    camera_intrinsic: list[list[float]] = []


class _Scene(msgspec.Struct):
    token: str
    name: str


class _Sample(msgspec.Struct):
    token: str
    scene_token: str
    timestamp: int


class _Reading(msgspec.Struct, gc=False):
    sample_token: str
    ego_pose_token: str
    calibrated_sensor_token: str
    timestamp: int
    is_key_frame: bool
    filename: str


def build_arrays(folder: Path) -> dict[str, np.ndarray]:
    """The record arrays that NuScenesIndex describes."""
    try:
        return _build_arrays(folder)
    except KeyError as error:
        raise InputError(f"the tables in {folder} refer to the token {error}, which they do not hold") from error


def _build_arrays(folder: Path) -> dict[str, np.ndarray]:
    channel_names = {sensor.token: sensor.channel for sensor in _read(folder, "sensor", _Sensor)}
    every_calibration = _read(folder, "calibrated_sensor", _Calibration)
    calibrations = [row for row in every_calibration if channel_names[row.sensor_token] in CHANNELS]
    channels = np.array([CHANNELS.index(channel_names[row.sensor_token]) for row in calibrations], int)
    scenes = sorted(_read(folder, "scene", _Scene), key=lambda scene: scene.name)
    scene_numbers = _numbered(scenes)
    samples = sorted(_read(folder, "sample", _Sample), key=lambda row: (scene_numbers[row.scene_token], row.timestamp))
    sample_scenes = np.array([scene_numbers[row.scene_token] for row in samples], int)

    calibration_numbers = dict.fromkeys(_numbered(every_calibration), ABSENT) | _numbered(calibrations)
    readings = _read_readings(folder, calibration_numbers, _numbered(samples))
    order = np.lexsort((readings["stamp_us"], sample_scenes[readings["sample"]], channels[readings["calibration"]]))
    readings = readings[order]
    frames = _make_frames(readings, channels[readings["calibration"]], sample_scenes)
    if not len(frames):
        raise InputError(f"the tables in {folder} hold no key frame of a camera")

    bounds = np.searchsorted(frames["scene"], np.arange(len(scenes) + 1))
    names, tokens = zip(*((scene.name, scene.token) for scene in scenes), strict=True)
    scene_records = np.array(list(zip(names, tokens, bounds[:-1], bounds[1:], strict=True)), _SCENE)
    calibration_records = np.array(
        [(row.rotation, row.translation, _intrinsics(row)) for row in calibrations], [*_POSE, ("K", "f8", (3, 3))]
    )
    return {"scenes": scene_records, "frames": frames, "readings": readings, "calibrations": calibration_records}


def _read(folder: Path, table: str, row: type[_Row]) -> list[_Row]:
    path = folder / f"{table}.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[row])  # type: ignore[valid-type]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not a nuScenes table: {error}") from error


def _numbered(rows: list) -> dict[str, int]:
    return {row.token: number for number, row in enumerate(rows)}


def _intrinsics(row: _Calibration) -> np.ndarray:
    """All zero, which reads as "no calibration", unless the table has a 3x3 matrix."""
    is_matrix = [len(values) for values in row.camera_intrinsic] == [3, 3, 3]
    return np.array(row.camera_intrinsic) if is_matrix else np.zeros((3, 3))


def _read_readings(folder: Path, calibration_numbers: dict[str, int], sample_numbers: dict[str, int]) -> np.ndarray:
    rows = _read(folder, "sample_data", _Reading)
    rows = [row for row in rows if calibration_numbers[row.calibrated_sensor_token] != ABSENT]
    files = np.array([row.filename.encode() for row in rows], bytes)
    fields = [("stamp_us", "i8"), ("calibration", "i4"), ("sample", "i4"), ("is_key", "?"), ("file", files.dtype)]
    readings = np.empty(len(rows), [*_POSE, *fields])
    readings["file"] = files
    readings["stamp_us"] = [row.timestamp for row in rows]
    readings["calibration"] = [calibration_numbers[row.calibrated_sensor_token] for row in rows]
    readings["sample"] = [sample_numbers[row.sample_token] for row in rows]
    readings["is_key"] = [row.is_key_frame for row in rows]
    pose_tokens = [row.ego_pose_token for row in rows]
    del rows, files  # so that the two large tables are never in memory together

    pose_by_token = {pose.token: pose for pose in _read(folder, "ego_pose", _Pose)}
    poses = [pose_by_token[token] for token in pose_tokens]
    readings["rotation"] = np.fromiter((pose.rotation for pose in poses), ("f8", 4), len(poses))
    readings["translation"] = np.fromiter((pose.translation for pose in poses), ("f8", 3), len(poses))
    return readings


def _make_frames(readings: np.ndarray, channels: np.ndarray, sample_scenes: np.ndarray) -> np.ndarray:
    """Each key frame, then each camera's next five sweeps. `readings` are sorted by channel, scene and time."""
    keys = np.full((len(sample_scenes), len(CHANNELS)), ABSENT)
    key_rows = np.flatnonzero(readings["is_key"])
    keys[readings["sample"][key_rows], channels[key_rows]] = key_rows
    has_camera = (keys[:, :LIDAR] != ABSENT).any(axis=1)
    keys, scenes = keys[has_camera], sample_scenes[has_camera]

    # No sweeps follow a scene's last key frame. Where they run out, the last one repeats.
    has_next = np.append(scenes[1:] == scenes[:-1], False)[:, None] & (keys != ABSENT)
    sweep_counts = np.where(has_next, np.roll(keys, -1, axis=0) - keys - 1, 0).clip(min=0)
    steps = np.arange(SWEEPS_PER_KEY_FRAME + 1)
    rows = keys[:, None] + np.minimum(steps[:, None], sweep_counts[:, None])
    sample, step = np.nonzero((steps == 0) | sweep_counts[:, :LIDAR].any(axis=1, keepdims=True))
    rows = rows[sample, step]

    stamps = np.where(rows == ABSENT, -1, readings["stamp_us"][rows])
    latest = np.take_along_axis(rows, stamps[:, :LIDAR].argmax(axis=1)[:, None], axis=1)[:, 0]
    # The LiDAR turns at 20 Hz, so its i-th sweep is not the cameras' i-th: take the nearest in time.
    turns = keys[sample, LIDAR, None] + np.minimum(np.arange(12), sweep_counts[sample, LIDAR, None])
    nearest = np.abs(readings["stamp_us"][turns] - readings["stamp_us"][latest, None]).argmin(axis=1)
    rows[:, LIDAR] = np.where(step == 0, rows[:, LIDAR], turns[np.arange(len(turns)), nearest])

    frames = np.empty(len(rows), [("scene", "i4"), ("is_key", "?"), ("latest", "i4"), ("rows", "i4", len(CHANNELS))])
    frames["scene"], frames["is_key"], frames["latest"], frames["rows"] = scenes[sample], step == 0, latest, rows
    return frames
