"""Reading ROS messages by their field names alone, so that rclpy's and rosbags' classes both work."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import Pose, make_pose, rotation_from_quaternion

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

SECOND = 10**9

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
STRING = "std_msgs/msg/String"

Message = Any
Placement = tuple[float, ...]  # x y z, then a quaternion as w x y z: cheap to keep for thousands of unused transforms


@cache
def typestore(ros1: bool = False) -> "Typestore":
    """The standard message types. Those that we use are the same in every ROS 2 release."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if TRANSFORMS not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
    return store


def stamp_of(message: Message) -> int:
    stamp = message.header.stamp
    return int(stamp.sec) * SECOND + int(stamp.nanosec)


def frame_name(name: str) -> str:
    """ROS 1 frames often start with a slash, which TF ignores."""
    return name.lstrip("/")


def placement_of(position: Message, rotation: Message, label: str) -> Placement:
    placement = (position.x, position.y, position.z, rotation.w, rotation.x, rotation.y, rotation.z)
    squared_norm = sum(part * part for part in placement[3:])
    if not (0.8 < squared_norm < 1.2 and all(abs(part) < 1e9 for part in placement[:3])):
        raise InputError(f"{label} is ignored: it needs a finite position and a quaternion of length 1")
    return placement


def pose_from(placement: Placement | np.ndarray) -> Pose:
    return make_pose(rotation_from_quaternion(placement[3:]), placement[:3])
