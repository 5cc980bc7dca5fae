"""Whether a frame follows on from the one before."""

import math
from dataclasses import dataclass

import numpy as np

from focusgs_core.geometry import RigFrame
from focusgs_core.geometry.poses import Pose, invert_pose

LONGEST_GAP_S = 1.5
_USUAL_GAP_S = 0.5  # for frames without stamps, as `focusgs bag` would stamp them
_FARTHEST_M = 15.0
_WIDEST_TURN = math.radians(45)
_TOP_SPEED_M_S = 90.0
_TOP_ACCELERATION_M_S2 = 12.0
_POSE_NOISE_M = 0.5


@dataclass(frozen=True)
class Moment:
    vehicle_to_world: Pose
    stamp_ns: int | None
    place: str | None


@dataclass(frozen=True)
class Motion:
    transform: Pose  # from the earlier vehicle frame to the later one
    elapsed_s: float
    velocity: np.ndarray | None  # in the world frame; None without stamps


def moment_of(frame: RigFrame) -> Moment | None:
    return None if frame.vehicle_to_world is None else Moment(frame.vehicle_to_world, frame.stamp_ns, frame.place)


def motion_between(before: Moment | None, now: Moment | None, last: Motion | None) -> Motion | None:
    """None without poses, at a new place, and where time or the pose jumps. `last` is the motion up to `before`."""
    if before is None or now is None or before.place != now.place:
        return None
    transform = invert_pose(now.vehicle_to_world) @ before.vehicle_to_world
    travel = (now.vehicle_to_world - before.vehicle_to_world)[:3, 3]
    if np.linalg.norm(travel) > _FARTHEST_M or (np.trace(transform[:3, :3]) - 1) / 2 < math.cos(_WIDEST_TURN):
        return None
    if before.stamp_ns is None or now.stamp_ns is None:
        return Motion(transform, _USUAL_GAP_S, None)
    elapsed_s = (now.stamp_ns - before.stamp_ns) / 1e9
    if not 0 < elapsed_s <= LONGEST_GAP_S:
        return None
    if last is None or last.velocity is None:
        surprise_m, allowed_m = np.linalg.norm(travel), _TOP_SPEED_M_S * elapsed_s
    else:
        surprise_m = np.linalg.norm(travel - last.velocity * elapsed_s)
        allowed_m = _TOP_ACCELERATION_M_S2 * elapsed_s * (elapsed_s + last.elapsed_s) / 2
    return Motion(transform, elapsed_s, travel / elapsed_s) if surprise_m <= allowed_m + _POSE_NOISE_M else None
