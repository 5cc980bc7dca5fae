"""One moment of a camera rig: what every source yields and the model takes."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Bool, Float32, Float64

from focusgs_core.errors import InputError
from focusgs_core.geometry.cameras import Cameras, resize_matrix
from focusgs_core.geometry.pictures import Picture, PixelPicture, Rgb
from focusgs_core.geometry.poses import Pose, is_rigid

MAX_CAMERAS = 32


@dataclass(frozen=True, eq=False)
class CameraView:
    """One camera's undistorted picture. Mask and depth may have any size; they cover the same field of view."""

    name: str
    picture: Picture
    K: Float64[np.ndarray, "3 3"]  # for the picture at full size
    camera_to_vehicle: Pose  # from the camera at its own stamp to the vehicle at the frame's stamp
    stamp_ns: int | None = None
    frame_id: str = ""  # the optical TF frame, if the source has one
    mask: Bool[np.ndarray, "rows columns"] | None = None  # false = ignore
    depth: Float32[np.ndarray, "rows columns"] | None = None  # ground truth in metres; 0 = unknown, inf = sky

    def __post_init__(self) -> None:
        K = self.K
        if K.shape != (3, 3) or not np.isfinite(K).all() or min(K[0, 0], K[1, 1]) <= 0:
            raise InputError(f"camera {self.name} has no calibration: K must be 3x3 with positive focal lengths")
        if np.abs(K[2] - (0, 0, 1)).max() > 1e-6:
            raise InputError(f"camera {self.name}: the last row of K must be 0 0 1; is K transposed?")
        if not is_rigid(self.camera_to_vehicle):
            raise InputError(f"camera {self.name}: camera_to_vehicle is not a 4x4 rotation and translation")

    @classmethod
    def from_array(cls, name: str, image: Rgb, K: np.ndarray, camera_to_vehicle: np.ndarray) -> "CameraView":
        return cls(name, PixelPicture(image), np.asarray(K, np.float64), np.asarray(camera_to_vehicle, np.float64))

    @property
    def image(self) -> Rgb:
        return self.picture.read(*self.picture.size)

    def K_at(self, height: int, width: int) -> Float64[np.ndarray, "3 3"]:
        return resize_matrix(self.picture.size, (height, width)) @ self.K

    def is_decoded(self, height: int, width: int) -> bool:
        return isinstance(self.picture, PixelPicture) and self.picture.size == (height, width)

    def decoded(self, height: int, width: int) -> "CameraView":
        if self.is_decoded(height, width):
            return self
        return replace(self, picture=PixelPicture(self.picture.read(height, width)), K=self.K_at(height, width))


@dataclass(frozen=True, eq=False)
class RigFrame:
    """The cameras that delivered a picture; a dead one is left out."""

    views: tuple[CameraView, ...]
    stamp_ns: int | None = None  # the latest image's
    vehicle_to_world: Pose | None = None
    place: str | None = None  # frames of different places share no world frame
    lidar: Float32[np.ndarray, "point 3"] | None = None  # in the vehicle frame at the frame's stamp

    def __post_init__(self) -> None:
        if not 1 <= len(self.views) <= MAX_CAMERAS:
            raise InputError(f"a frame needs 1 to {MAX_CAMERAS} cameras; this one has {len(self.views)}")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise InputError(f"a frame has {count} cameras named {name}")
        if self.vehicle_to_world is not None and not is_rigid(self.vehicle_to_world):
            raise InputError("vehicle_to_world is not a 4x4 rotation and translation")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(view.name for view in self.views)

    def cameras(self, height: int, width: int) -> Cameras:
        intrinsics = [view.K_at(height, width) for view in self.views]
        return Cameras.from_arrays(intrinsics, [view.camera_to_vehicle for view in self.views], height, width)

    def decoded(self, height: int, width: int) -> "RigFrame":
        """Do the decoding now, for example on a reader thread. At the model's size, its result does not change."""
        frame, errors = self.salvaged(height, width, torch.get_num_threads())
        if frame is None or errors:
            raise next(iter(errors.values()))
        return frame

    def salvaged(self, height: int, width: int, threads: int = 1) -> tuple["RigFrame | None", dict[str, InputError]]:
        """The cameras whose pictures can be decoded, if there are any, and the others' errors by name."""

        def decode(view: CameraView) -> CameraView | InputError:
            try:
                return view.decoded(height, width)
            except InputError as error:
                return error

        threads = min(threads, sum(not view.is_decoded(height, width) for view in self.views))
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            results = list((pool.map if threads > 1 else map)(decode, self.views))
        views = tuple(result for result in results if isinstance(result, CameraView))
        errors = {name: one for name, one in zip(self.names, results, strict=True) if isinstance(one, InputError)}
        return replace(self, views=views) if views else None, errors
