"""Depth maps from LiDAR points."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float32

from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.poses import invert_pose

MIN_DEPTH_M = 1.0  # nearer returns come from the vehicle itself
_MAX_DEPTH_WIDTH = 800  # finer than any spinning LiDAR


def with_lidar_depth(frame: RigFrame) -> RigFrame:
    """The frame with its LiDAR projected into every view that has no depth yet."""
    if frame.lidar is None:
        return frame
    lidar = frame.lidar
    views = (view if view.depth is not None else replace(view, depth=_project(lidar, view)) for view in frame.views)
    return replace(frame, views=tuple(views))


def _project(points: Float32[np.ndarray, "point 3"], view: CameraView) -> Float32[np.ndarray, "rows columns"]:
    height, width = view.picture.size
    if width > _MAX_DEPTH_WIDTH:
        height, width = max(1, round(height * _MAX_DEPTH_WIDTH / width)), _MAX_DEPTH_WIDTH
    projection = (view.K_at(height, width) @ invert_pose(view.camera_to_vehicle)[:3]).astype(np.float32)
    projected = projection[:, :3] @ points.T + projection[:, 3:]
    x, y, z = projected[:, projected[2] > MIN_DEPTH_M]
    column, row = np.rint(x / z), np.rint(y / z)
    inside = np.flatnonzero((column >= 0) & (column < width) & (row >= 0) & (row < height))
    far_to_near = inside[np.argsort(-z[inside])]
    depth = np.zeros((height, width), np.float32)
    depth[row[far_to_near].astype(int), column[far_to_near].astype(int)] = z[far_to_near]
    return depth
