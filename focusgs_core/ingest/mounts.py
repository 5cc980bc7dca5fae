"""Where a frame's cameras are bolted on, without the vehicle's motion between their stamps."""

import numpy as np

from focusgs_core.geometry import RigFrame
from focusgs_core.geometry.poses import Pose, invert_pose, quaternion_from_rotation
from focusgs_core.ingest.camera import MountedView
from focusgs_core.ingest.transforms import Link


def mounts_of(frame: RigFrame, neighbour: RigFrame | None) -> dict[str, Pose]:
    """Exact for a MountedView. For others the motion is taken from a neighbouring frame, which is good to a few cm."""
    path = Link("world", static=False)
    for one in (frame, neighbour):
        if one and one.place == frame.place and one.stamp_ns is not None and one.vehicle_to_world is not None:
            pose = one.vehicle_to_world
            path.insert(one.stamp_ns, (*pose[:3, 3], *quaternion_from_rotation(pose[:3, :3])))
    mounts = {}
    for view in frame.views:
        mounts[view.name] = view.camera_to_vehicle
        if isinstance(view, MountedView) and view.mount is not None:
            mounts[view.name] = view.mount
        elif len(path.stamps) == 2 and view.stamp_ns is not None and view.stamp_ns != frame.stamp_ns:
            then = path.at(view.stamp_ns, "guess")
            if then is not None:
                mounts[view.name] = invert_pose(then) @ np.asarray(frame.vehicle_to_world) @ view.camera_to_vehicle
    return mounts
