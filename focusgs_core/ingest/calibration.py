"""CameraInfo as its specification has it, and the checks that a calibration can be right."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float64

from focusgs_core.errors import InputError
from focusgs_core.geometry.cameras import resize_matrix
from focusgs_core.geometry.poses import Pose, invert_pose, is_rigid, make_pose
from focusgs_core.ingest.lenses import Lens
from focusgs_core.ingest.messages import Message

_MODELS = {"": "plumb_bob", "radtan": "plumb_bob", "fisheye": "equidistant", "kannala_brandt": "equidistant"}
_TERM_COUNTS = {"plumb_bob": (4, 5, 8, 12, 14), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_ASPECT_TOLERANCE = 0.02
_FOV_RANGE_DEG = 1, 170
_FARTHEST_MOUNT_M = 50


@dataclass(frozen=True)
class Intrinsics:
    """One CameraInfo, without its header. Matrices are row-major."""

    size: tuple[int, int]  # (height, width) when calibrated; zero if not stated
    k: tuple[float, ...]
    d: tuple[float, ...] = ()
    model: str = ""
    r: tuple[float, ...] = (0.0,) * 9
    p: tuple[float, ...] = (0.0,) * 12
    binning: tuple[int, int] = (0, 0)  # y, x
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, left, height, width

    @classmethod
    def from_message(cls, info: Message) -> "Intrinsics":
        # ROS 1 spells the matrices in upper case. A NaN would never compare equal, so it counts as not given.
        arrays = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kdrp")
        k, d, r, p = (tuple(map(float, array)) for array in arrays)
        r, p = (part if np.isfinite(part).all() else (0.0,) * len(part) for part in (r, p))
        roi = info.roi.y_offset, info.roi.x_offset, info.roi.height, info.roi.width
        return cls((info.height, info.width), k, d, info.distortion_model, r, p, (info.binning_y, info.binning_x), roi)

    @property
    def rectified_to_camera(self) -> Pose:
        """Converters often leave R zero or singular; it then means no turn."""
        turn = make_pose(np.reshape(self.r, (3, 3)).T, (0, 0, 0))
        return turn if is_rigid(turn) else np.eye(4)

    @property
    def baseline(self) -> tuple[float, float, float]:
        """For the second camera of a stereo pair: its place in the first one's rectified frame."""
        p = self.p
        return (-p[3] / p[0], -p[7] / p[5], 0.0) if min(p[0], p[5]) > 0 else (0.0, 0.0, 0.0)

    def for_image(self, size: tuple[int, int], rectified: bool) -> tuple[Float64[np.ndarray, "3 3"], Lens | None]:
        """K for an image of this (height, width), and the lens to take out of it, if any."""
        use_projection = rectified and min(self.p[0], self.p[5]) > 0
        K = np.reshape(self.p, (3, 4))[:, :3].copy() if use_projection else np.reshape(self.k, (3, 3))
        full = self.size if min(self.size) > 0 else size
        check_matrix(K, full)
        top, left, height, width = self.roi
        # Some drivers fill in the ROI and still send the whole sensor.
        if min(height, width) <= 0 or (size == full and max(self.binning) <= 1):
            top, left, (height, width) = 0, 0, full
        binned = height / max(self.binning[0], 1), width / max(self.binning[1], 1)
        if abs(size[0] * binned[1] / (size[1] * binned[0]) - 1) > _ASPECT_TOLERANCE:
            raise InputError(
                f"its images are {size[1]}x{size[0]}, but its calibration is for {binned[1]:g}x{binned[0]:g}, "
                "another shape; calibrate at this size, or state the crop in CameraInfo's roi"
            )
        K[:2, 2] -= left, top
        K = resize_matrix((height, width), size) @ K
        return K, None if rectified or not any(self.d) else self._lens(K, size)

    def _lens(self, K: np.ndarray, size: tuple[int, int]) -> Lens:
        model = _MODELS.get(self.model.lower(), self.model.lower())
        if model not in _TERM_COUNTS:
            raise InputError(f"its distortion model {self.model!r} is none of {', '.join(_TERM_COUNTS)}")
        terms = np.trim_zeros(self.d, "b")
        count = next((count for count in _TERM_COUNTS[model] if count >= len(terms)), None)
        if count is None or not np.isfinite(terms).all():
            raise InputError(f"its D, {list(self.d)}, does not fit the {model} model")
        return Lens(tuple(K.flat), (*terms, *[0.0] * (count - len(terms))), model, size)


def check_matrix(K: np.ndarray, size: tuple[int, int]) -> None:
    if not np.isfinite(K).all() or min(K[0, 0], K[1, 1]) <= 0:
        raise InputError("it is not calibrated: K has no focal length; calibrate it, or set `calibration` to a file")
    if K[2, :2].any():
        raise InputError("the last row of its K is not 0 0 1; is K transposed?")
    K[2, 2] = 1  # hand-filled messages often leave it out
    fov_deg = np.degrees(2 * np.arctan(size[1] / 2 / K[0, 0]))
    if not _FOV_RANGE_DEG[0] < fov_deg < _FOV_RANGE_DEG[1]:
        raise InputError(f"fx = {K[0, 0]:g} gives a field of view of {fov_deg:.1f} degrees; K must be in pixels")
    if not (0 < K[0, 2] < size[1] - 1 and 0 < K[1, 2] < size[0] - 1):
        raise InputError(
            f"its principal point ({K[0, 2]:g}, {K[1, 2]:g}) lies outside the {size[1]}x{size[0]} image; "
            "K seems to be for another size"
        )


def mount_fault(name: str, mount: Pose, axes_remedy: str = "") -> str:
    """Why a camera on a road vehicle cannot have this camera_to_vehicle, or an empty string."""
    if np.linalg.norm(mount[:3, 3]) > _FARTHEST_MOUNT_M:
        return f"it is {np.linalg.norm(mount[:3, 3]):.0f} m from the vehicle's origin; mounts must be in metres"
    inverse = invert_pose(mount)
    # A true mount's inverse lies low, since cameras look outwards.
    if is_upright(inverse) and inverse[2, 3] > max(mount[2, 3], 0) + 0.5:
        return (
            f"its mount seems to be inverted: it is at height {mount[2, 3]:.2f} m, its inverse at {inverse[2, 3]:.2f}; "
            "give the camera's pose in the vehicle frame, not the vehicle's in the camera frame"
        )
    if mount[2, 2] > np.cos(np.radians(35)):
        remedy = axes_remedy or f"set camera.{name}.axes to body, or camera.{name}.frame to its optical frame"
        return f"it looks at the sky, so its frame seems to have body axes (x forward); {remedy}"
    return ""


def is_upright(mount: Pose) -> bool:
    """Whether down in the picture is within 60 degrees of down on the vehicle."""
    return bool(mount[2, 1] < -0.5)
