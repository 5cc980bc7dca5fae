"""One pass over a source: each camera's place and timing, and what looks wrong."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import torch

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.poses import Pose
from focusgs_core.ingest.calibration import is_upright, mount_fault
from focusgs_core.ingest.messages import SECOND
from focusgs_core.ingest.mounts import mounts_of
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.ingest.stagger import rate_hz
from focusgs_core.model.ground import is_plausible_height

_DECODED_FRAMES = 10


@dataclass(frozen=True)
class CameraFacts:
    view: CameraView
    mount: Pose
    images: int
    rate_hz: float  # 0 if unknown
    offset_s: float | None

    @property
    def heading_deg(self) -> float:
        """Anticlockwise from straight ahead."""
        return float(np.degrees(np.arctan2(self.mount[1, 2], self.mount[0, 2])))

    @property
    def tilt_deg(self) -> float:
        """Above the horizon."""
        return float(np.degrees(np.arcsin(np.clip(self.mount[2, 2], -1, 1))))

    @property
    def fov_deg(self) -> tuple[float, float]:
        K, (height, width) = self.view.K, self.view.picture.size
        x, y = (np.arctan((np.array([-0.5, n - 0.5]) - K[i, 2]) / K[i, i]) for i, n in enumerate((width, height)))
        return float(np.degrees(np.ptp(x))), float(np.degrees(np.ptp(y)))


@dataclass
class Survey:
    frames: int = 0
    sample: RigFrame | None = None  # the first of the frames with the most cameras
    cameras: list[CameraFacts] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # they make the result wrong
    notes: list[str] = field(default_factory=list)


def survey(frames: Iterable[RigFrame]) -> Survey:
    result = Survey()
    unreadable: dict[str, str] = {}
    views: dict[str, tuple[CameraView, RigFrame, int]] = {}
    followers: dict[int, RigFrame] = {}
    stamps, offsets, counts = defaultdict(list), defaultdict(list), defaultdict[str, int](int)
    try:
        for index, frame in enumerate(frames):
            result.frames += 1
            if any(seen_at == index - 1 for _, _, seen_at in views.values()):
                followers[index - 1] = frame
            own_stamps = [frame.stamp_ns if view.stamp_ns is None else view.stamp_ns for view in frame.views]
            start_ns = min(filter(None, own_stamps), default=0)
            for view, stamp_ns in zip(frame.views, own_stamps, strict=True):
                counts[view.name] += 1
                if stamp_ns is not None:
                    stamps[view.name].append(stamp_ns)
                    offsets[view.name].append(max(stamp_ns - start_ns, 0))
                try:
                    if index < _DECODED_FRAMES or view.name not in views:
                        view.picture.read(*(max(side // 8, 1) for side in view.picture.size))
                    elif isinstance(view.picture, EncodedPicture):
                        view.picture.verify()
                    views.setdefault(view.name, (view, frame, index))
                except InputError as error:
                    unreadable.setdefault(view.name, str(error))
            if not unreadable and (result.sample is None or len(frame.views) > len(result.sample.views)):
                result.sample = frame
    except InputError as error:
        result.faults.append(str(error))
    for name, (view, frame, index) in views.items():
        offset_s = float(np.median(offsets[name])) / SECOND if offsets[name] else None
        mount = mounts_of(frame, followers.get(index))[name]
        result.cameras.append(CameraFacts(view, mount, counts[name], rate_hz(stamps[name]), offset_s))
    result.faults += [*unreadable.values(), *_faults(result.cameras)]
    result.notes += _notes(result.cameras)
    return result


def _faults(cameras: list[CameraFacts]) -> Iterator[str]:
    for camera in cameras:
        if fault := mount_fault(camera.view.name, camera.mount):
            yield f"camera {camera.view.name}: {fault}"
    for a, b in combinations(cameras, 2):
        if np.allclose(a.mount, b.mount, atol=1e-4) and np.allclose(a.fov_deg, b.fov_deg):
            yield (
                f"cameras {a.view.name} and {b.view.name} have the same place, heading and field of view; "
                "give each its own frame or mount, or if they are one camera, list only one in `cameras`"
            )


def _notes(cameras: list[CameraFacts]) -> Iterator[str]:
    top_m = max((float(camera.mount[2, 3]) for camera in cameras), default=0.0)
    if cameras and not is_plausible_height(torch.tensor(top_m)):
        yield (
            f"the top camera is at height {top_m:.2f} m, so the vehicle frame (base_frame) is taken not to lie on the "
            "ground, and the scale is judged from the pictures; set ground_z_m to the ground's z, even if that is 0"
        )
    for camera in cameras:
        name, K = camera.view.name, camera.view.K
        if mount_fault(name, camera.mount):
            continue
        if not is_upright(camera.mount):
            yield f"camera {name} is on its side or upside down by its mount; the model knows only upright pictures"
        if abs(K[0, 2] / camera.view.picture.size[1] - 0.5) > 0.15:
            yield f"camera {name} has cx {K[0, 2]:.0f}, far from the picture's middle; is K for this picture size?"
        if abs(K[0, 0] / K[1, 1] - 1) > 0.1:
            yield f"camera {name} has fx {K[0, 0]:.0f} but fy {K[1, 1]:.0f}; is K for this picture size?"
