"""PointCloud2 scans, as points in the vehicle frame at a set's stamp."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Float64

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.geometry.poses import invert_pose
from focusgs_core.ingest.messages import SECOND, Message, frame_name
from focusgs_core.ingest.poses import Poses

MAX_POINTS = 2_000_000
_NEAR_NS = 75 * SECOND // 1000  # at 10 Hz, one scan is always this near to a set
_KEPT_SCANS = 32
_LONGEST_SCAN_S = 0.5
_SLICE_S = 0.005  # points this close in time share a pose
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
# What Velodyne's, Ouster's, Hesai's, Livox's and Autoware's drivers call a point's time.
_TIME_FIELDS = ("time", "t", "timestamp", "offset_time", "time_stamp")


@dataclass(frozen=True, eq=False)
class Scan:
    points: Float32[np.ndarray, "point 3"]
    delays_s: Float64[np.ndarray, " point"]  # after the stamp
    stamp_ns: int
    frame: str

    @classmethod
    def from_message(cls, message: Message, stamp_ns: int, deskew: bool) -> "Scan":
        if message.height * message.width > MAX_POINTS:
            raise InputError(f"a LiDAR scan has over {MAX_POINTS} points")
        fields = {field.name: field for field in message.fields}
        if not fields.keys() >= set("xyz"):
            raise InputError("a LiDAR scan lacks the fields x, y and z")
        points = np.stack([_column(message, fields[name]) for name in "xyz"], axis=1).astype(np.float32)
        timed = next((fields[name] for name in _TIME_FIELDS if deskew and name in fields), None)
        # Drivers write NaN or zeros for a beam that met nothing.
        found = np.isfinite(points).all(axis=1) & points.any(axis=1)
        times = np.zeros(len(points)) if timed is None else _column(message, timed).astype(np.float64)
        return cls(points[found], _delays_s(times[found], stamp_ns), stamp_ns, frame_name(message.header.frame_id))

    @property
    def end_ns(self) -> int:
        return self.stamp_ns + round(self.delays_s.max(initial=0) * SECOND)


def _column(message: Message, field: Message) -> np.ndarray:
    try:
        kind = "<>"[bool(message.is_bigendian)] + _TYPES[field.datatype]
        shape, strides = (message.height, message.width), (message.row_step, message.point_step)
        offset = field.offset if message.height * message.width else 0
        return np.ndarray(shape, kind, np.frombuffer(message.data, np.uint8), offset, strides).ravel()
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"a LiDAR scan's data does not hold its field {field.name} as declared") from error


def _delays_s(times: np.ndarray, stamp_ns: int) -> np.ndarray:
    """Drivers count seconds or nanoseconds, from the stamp or from the epoch. Only one reading fits a scan."""
    stamp_s = stamp_ns / SECOND
    readings = (times, times - stamp_s, times / SECOND, times / SECOND - stamp_s)
    return next((each for each in readings if (np.abs(each) <= _LONGEST_SCAN_S).all()), np.zeros(len(times)))


class Lidar:
    """The latest scans. A set takes the first that is near it, so its choice does not depend on what arrives when."""

    def __init__(self) -> None:
        self._scans: deque[Scan] = deque(maxlen=_KEPT_SCANS)
        self._silent = False

    def add(self, scan: Scan) -> None:
        if self._scans and scan.stamp_ns < self._scans[-1].stamp_ns:
            self._scans.clear()
        self._scans.append(scan)
        self._silent = False

    def is_ready(self, stamp_ns: int, poses: Poses) -> bool:
        """Whether waiting would be of no use. A LiDAR that failed a set is not waited for until it sends again."""
        if (scan := self._first_from(stamp_ns)) is None:
            return self._silent
        if scan.stamp_ns > stamp_ns + _NEAR_NS or poses.vehicle_to_world(stamp_ns, guess=False) is None:
            return True
        return poses.vehicle_to_world(scan.end_ns, guess=False) is not None

    def points_for(self, frame: RigFrame, poses: Poses) -> Float32[np.ndarray, "point 3"]:
        """Raises InputError if there are none."""
        stamp_ns = frame.stamp_ns or 0
        scan = self._first_from(stamp_ns)
        self._silent = scan is None
        if scan is None or scan.stamp_ns > stamp_ns + _NEAR_NS:
            raise InputError(f"no scan has come within {_NEAR_NS / SECOND} s of the images")
        if (mount := poses.mount(scan.frame, scan.stamp_ns, guess=True)) is None:
            raise InputError(f"TF has no transform between {poses.base_frame} and its frame {scan.frame!r}")
        points = np.empty_like(scan.points)
        slices = np.rint(scan.delays_s / _SLICE_S).astype(int)
        for number in np.unique(slices):
            chosen, to_vehicle = slices == number, mount
            then = poses.vehicle_to_world(scan.stamp_ns + round(scan.delays_s[chosen].mean() * SECOND), guess=True)
            if then is not None and frame.vehicle_to_world is not None:
                to_vehicle = invert_pose(frame.vehicle_to_world) @ then @ mount
            points[chosen] = scan.points[chosen] @ to_vehicle[:3, :3].T + to_vehicle[:3, 3]
        return points

    def _first_from(self, stamp_ns: int) -> Scan | None:
        return next((scan for scan in self._scans if scan.stamp_ns >= stamp_ns - _NEAR_NS), None)
