"""Which messages make up the rig. Every setting is optional; an empty string means "find it"."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from focusgs_core.errors import InputError
from focusgs_core.geometry import MAX_CAMERAS
from focusgs_core.settings import Settings, merged, parse_settings, read_yaml

CameraName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]  # it becomes part of our topic names
Axes = Literal["optical", "body"]
# ROS cannot tell the type of an empty list, so by custom a list of one empty string stands for it.
EMPTY_ROS_LIST = [""]


class CameraSettings(Settings):
    image_topic: str = ""
    """Image or CompressedImage topic. Empty: the topic that discovery gives this camera's name."""
    info_topic: str = ""
    """CameraInfo topic. Empty: camera_info beside the image topic."""
    info_file: str = ""
    """A YAML file from ROS's camera_calibration, used in place of CameraInfo."""
    frame: str = ""
    """The camera's TF frame. Empty: the one in the image's header."""
    axes: Axes = "optical"
    """That frame's axes: optical (z forward) or body (x forward)."""
    rectified: Literal["auto", "rectified", "raw"] = "auto"
    """Whether the images are already undistorted. auto: they are if the topic's name has the word rect."""
    mask: str = ""
    """An image file, of any size, that is black where the camera's pixels are to be ignored."""
    ignore_bottom: float = Field(0.0, ge=0, lt=1)
    """The share of the image's height to ignore at the bottom, such as a bonnet."""


class IngestSettings(Settings):
    cameras: tuple[CameraName, ...] = Field((), max_length=MAX_CAMERAS)
    """The cameras to use, in order. Empty: all that are found."""
    camera: dict[CameraName, CameraSettings] = Field(default_factory=dict, max_length=MAX_CAMERAS)
    """Settings of single cameras, by name."""
    calibration: str = ""
    """A YAML file of intrinsics and mounts, used in place of CameraInfo and TF. `focusgs check --out` writes one."""
    base_frame: str = "base_link"
    """The vehicle's TF frame: x forward, y left, z up, with its origin on the ground."""
    world_frame: str = ""
    """The fixed TF frame that gives the vehicle's motion. Empty: odom if there is one, else the root of the tree."""
    odometry_topic: str = ""
    """Odometry for the vehicle's motion. Empty: TF, or failing that an Odometry topic that is found."""
    lidar_topic: str = ""
    """A PointCloud2 topic whose points anchor the depth. Empty: cameras alone; none is ever looked for."""
    lidar_deskew: bool = True
    """Move each point by the vehicle's motion since its own time. Turn it off if the driver has done so."""
    stamps: Literal["header", "arrival"] = "header"
    """Where an image's time comes from: its header, or its arrival (in a bag, the time at which it was logged)."""
    max_wait_s: float = Field(0.5, gt=0, le=10)
    """How long a set of images waits for a late image or pose."""
    camera_timeout_s: float = Field(1.0, gt=0, le=60)
    """After this long without an image, and at least three sweeps, a camera is dead and the rest go on."""

    @model_validator(mode="after")
    def _check_names(self) -> "IngestSettings":
        if len(set(self.cameras)) < len(self.cameras):
            raise ValueError("cameras lists a name twice")
        return self

    def of_camera(self, name: str) -> CameraSettings:
        return self.camera.get(name) or CameraSettings()

    @classmethod
    def from_file(cls, path: Path) -> "IngestSettings":
        """From a YAML file of these settings, a config of `focusgs run`, or the node's parameter file."""
        values = read_yaml(path)
        if not isinstance(values, dict):
            raise InputError(f"{path} must hold settings by name, such as `base_frame: base_link`")
        if nodes := dict(_parameters_by_node(values)):
            values = {
                key: [] if value == EMPTY_ROS_LIST else value
                for key, value in _of_our_node(nodes, path).items()
                if resembles(key, cls.model_fields) and key != "cloud_frame"  # which is no misspelt world_frame
            }
        return parse_settings(cls, nested(values).get("ingest", nested(values)), str(path))


def resembles(parameter: str, names: Iterable[str]) -> bool:
    """A misspelt name counts, so that it is refused. Wildcard files also hold other nodes' parameters."""
    return bool(get_close_matches(parameter, list(names), cutoff=0.7))


def _parameters_by_node(values: dict, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for key, section in values.items():
        if isinstance(section, dict) and key == "ros__parameters":
            yield name, nested(section)
        elif isinstance(section, dict):
            yield from _parameters_by_node(section, f"{name}/{str(key).strip('/')}")


def _of_our_node(nodes: dict[str, dict[str, Any]], path: Path) -> dict[str, Any]:
    """Other nodes have a base_frame or a world_frame too. A lone node is taken to be ours under another name."""
    named = [name for name in nodes if not name.endswith("*")]
    ours = [name for name in named if name.endswith("/focusgs")] or named
    if len([name for name in ours if "*" not in name]) > 1:
        raise InputError(f"{path} has parameters for {' and '.join(ours)}; give a file with one focusgs node's")
    return reduce(merged, (values for name, values in nodes.items() if name in ours or name not in named), {})


def nested(values: dict) -> dict[str, Any]:
    """ROS lets `camera.front.mask` stand for three levels."""
    result: dict[str, Any] = {}
    for key, value in values.items():
        value = nested(value) if isinstance(value, dict) else value
        for part in reversed(str(key).split(".")):
            value = {part: value}
        result = merged(result, value)
    return result
