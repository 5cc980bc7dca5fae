"""Standard ROS 2 messages as bytes, made without ROS."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from focusgs_core.geometry.poses import Pose, quaternion_from_rotation
from focusgs_core.ingest.lenses import Lens
from focusgs_core.ingest.messages import CAMERA_INFO, SECOND, TRANSFORMS, Message, typestore


@dataclass(frozen=True)
class TimedMessage:
    time_ns: int  # when to publish it
    topic: str
    type: str  # such as sensor_msgs/msg/Image
    data: bytes  # CDR, which an rclpy publisher takes as it is
    latched: bool = False  # to be published transient local


def timed(time_ns: int, topic: str, message: Message, latched: bool = False) -> TimedMessage:
    kind = message.__msgtype__
    return TimedMessage(time_ns, topic, kind, bytes(typestore().serialize_cdr(message, kind)), latched)


def build(kind: str, *values: Any, **fields: Any) -> Message:
    return typestore().types[kind](*values, **fields)


def header(stamp_ns: int, frame_id: str) -> Message:
    return build("std_msgs/msg/Header", build("builtin_interfaces/msg/Time", *divmod(stamp_ns, SECOND)), frame_id)


def transforms(stamp_ns: int, links: Iterable[tuple[str, str, Pose]]) -> Message:
    """From (parent, child, child_to_parent)."""
    items = []
    for parent, child, pose in links:
        w, x, y, z = quaternion_from_rotation(pose[:3, :3])
        parts = build("geometry_msgs/msg/Vector3", *pose[:3, 3]), build("geometry_msgs/msg/Quaternion", x, y, z, w)
        transform = build("geometry_msgs/msg/Transform", *parts)
        items.append(build("geometry_msgs/msg/TransformStamped", header(stamp_ns, parent), child, transform))
    return build(TRANSFORMS, items)


def camera_info(head: Message, K: np.ndarray, size: tuple[int, int], lens: Lens | None = None) -> Message:
    return build(
        CAMERA_INFO,
        header=head,
        height=size[0],
        width=size[1],
        distortion_model=lens.model if lens else "plumb_bob",
        d=np.array(lens.d if lens else [0.0] * 5),
        k=np.array(K, float).ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([K, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=build("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False),
    )
