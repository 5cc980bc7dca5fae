"""Rigid transforms in float64, and quaternions in wxyz order."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float64

Pose = Float64[np.ndarray, "4 4"]
Rotation = Float64[np.ndarray, "3 3"]
Vector = Sequence[float] | np.ndarray

# Columns: where a forward-looking camera's right, down and forward axes point on the vehicle.
OPTICAL_TO_BODY = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def make_pose(rotation: Rotation, translation: Vector) -> Pose:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose


def invert_pose(pose: Pose) -> Pose:
    return make_pose(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def rotation_from_quaternion(wxyz: Vector) -> Rotation:
    w, x, y, z = np.asarray(wxyz, np.float64) / np.linalg.norm(wxyz)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def quaternion_from_rotation(rotation: Rotation) -> Float64[np.ndarray, "4"]:
    """The unit quaternion with w >= 0."""
    outer = np.array(quaternion_outer_product(rotation))
    row = outer[outer.diagonal().argmax()]
    return row / np.copysign(np.linalg.norm(row), row[0])


def quaternion_outer_product(r: "np.ndarray | Sequence") -> list[list]:
    """4 q q^T from a rotation indexed [row][column]. Its row with the largest diagonal is a stable multiple of q."""
    wx, wy, wz = r[2][1] - r[1][2], r[0][2] - r[2][0], r[1][0] - r[0][1]
    xy, xz, yz = r[0][1] + r[1][0], r[0][2] + r[2][0], r[1][2] + r[2][1]
    return [
        [1 + r[0][0] + r[1][1] + r[2][2], wx, wy, wz],
        [wx, 1 + r[0][0] - r[1][1] - r[2][2], xy, xz],
        [wy, xy, 1 - r[0][0] + r[1][1] - r[2][2], yz],
        [wz, xz, yz, 1 - r[0][0] - r[1][1] + r[2][2]],
    ]


def rotation_from_rpy(roll: float, pitch: float, yaw: float) -> Rotation:
    """Fixed-axis turns about x, y, then z, as in ROS. With body axes, a positive pitch looks down."""
    cr, sr, cp, sp, cy, sy = (f(angle) for angle in (roll, pitch, yaw) for f in (np.cos, np.sin))
    about_x = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    about_y = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    about_z = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return about_z @ about_y @ about_x


def camera_pose(xyz: Vector, roll: float = 0.0, pitch: float = 0.0, yaw: float = 0.0) -> Pose:
    """camera_to_vehicle for a camera at `xyz` that looks straight ahead when all angles are zero."""
    return make_pose(rotation_from_rpy(roll, pitch, yaw) @ OPTICAL_TO_BODY, xyz)


def is_rigid(pose: np.ndarray) -> bool:
    """Loose enough for a matrix that was typed with three decimals."""
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        return False
    rotation = pose[:3, :3]
    orthonormal = np.abs(rotation.T @ rotation - np.eye(3)).max() < 5e-3
    return bool(orthonormal and np.linalg.det(rotation) > 0 and np.abs(pose[3] - (0, 0, 0, 1)).max() < 1e-6)
