"""Calibration from files: ROS's camera_calibration YAML for one camera, and a file of those for a rig."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from focusgs_core.geometry import MAX_CAMERAS
from focusgs_core.geometry.poses import Pose, camera_pose, is_rigid
from focusgs_core.ingest.calibration import Intrinsics
from focusgs_core.settings import Rpy, Settings, parse_settings, read_yaml


def _flat(value: Any) -> Any:
    """A matrix may be a flat list, a list of rows, or camera_calibration's {rows, cols, data}."""
    value = value.get("data") if isinstance(value, Mapping) else value
    nested = isinstance(value, list) and all(isinstance(row, list) for row in value)
    return [number for row in value for number in row] if nested else value


Numbers = Annotated[tuple[float, ...], BeforeValidator(_flat)]


class Region(Settings):
    x_offset: int = 0
    y_offset: int = 0
    height: int = 0
    width: int = 0
    do_rectify: bool = False


class CameraFile(Settings):
    camera_name: str | int = ""
    image_width: int = Field(0, ge=0)
    image_height: int = Field(0, ge=0)
    camera_matrix: Annotated[Numbers, Field(min_length=9, max_length=9)] | None = None
    distortion_model: str = ""
    distortion_coefficients: Numbers = ()
    rectification_matrix: Numbers = Field((0.0,) * 9, min_length=9, max_length=9)
    projection_matrix: Numbers = Field((0.0,) * 12, min_length=12, max_length=12)
    binning_x: int = Field(0, ge=0)
    binning_y: int = Field(0, ge=0)
    roi: Region = Region()
    camera_to_vehicle: Annotated[Numbers, Field(min_length=16, max_length=16)] | None = None
    """4x4, from optical axes."""
    xyz: tuple[float, float, float] | None = None
    """With rpy, the same in the form of a URDF joint."""
    rpy: Rpy = (0.0, 0.0, 0.0)
    """Radians; all zero looks straight ahead."""

    @model_validator(mode="after")
    def _check_mount(self) -> "CameraFile":
        if self.camera_to_vehicle and self.xyz:
            raise ValueError("give camera_to_vehicle or xyz and rpy, not both")
        if any(self.rpy) and not self.xyz:
            raise ValueError("rpy needs xyz beside it")
        if self.camera_to_vehicle and not is_rigid(np.reshape(self.camera_to_vehicle, (4, 4))):
            raise ValueError("camera_to_vehicle is not a rotation and translation, row by row")
        return self


class RigFile(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    cameras: dict[str, CameraFile] = Field(min_length=1, max_length=MAX_CAMERAS)


@dataclass(frozen=True, eq=False)
class FileCalibration:
    """What a file leaves out comes from messages."""

    intrinsics: Intrinsics | None = None
    mount: Pose | None = None


def read_rig_file(path: Path) -> dict[str, FileCalibration]:
    """By camera name in lower case, since converters disagree on CAM_FRONT and cam_front."""
    rig = parse_settings(RigFile, read_yaml(path), str(path))
    return {name.lower(): _calibration(camera) for name, camera in rig.cameras.items()}


def read_camera_file(path: Path) -> FileCalibration:
    return _calibration(parse_settings(CameraFile, read_yaml(path), str(path)))


def _calibration(file: CameraFile) -> FileCalibration:
    intrinsics, mount = None, None
    if file.camera_matrix:
        intrinsics = Intrinsics(
            (file.image_height, file.image_width),
            file.camera_matrix,
            file.distortion_coefficients,
            file.distortion_model,
            file.rectification_matrix,
            file.projection_matrix,
            (file.binning_y, file.binning_x),
            (file.roi.y_offset, file.roi.x_offset, file.roi.height, file.roi.width),
        )
    if file.camera_to_vehicle:
        mount = np.reshape(file.camera_to_vehicle, (4, 4))
    elif file.xyz:
        mount = camera_pose(file.xyz, *file.rpy)
    return FileCalibration(intrinsics, mount)
