"""A video of a finished run, from a camera that travels with the vehicle."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from pydantic import Field

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.geometry import Cameras, Gaussians
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.pictures import Rgb
from focusgs_core.geometry.poses import Pose, invert_pose, make_pose
from focusgs_core.outputs.camera_paths import NAMED_PATHS, read_poses
from focusgs_core.outputs.enlarging import widened
from focusgs_core.outputs.exposure import as_recorded
from focusgs_core.outputs.frame_files import FrameRecord, read_gaussians
from focusgs_core.outputs.images import to_uint8
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.splat_files.values import visible
from focusgs_core.outputs.views import MAX_VIEW_SIDE
from focusgs_core.progress import with_progress
from focusgs_core.render import render
from focusgs_core.settings import Settings

_LONGEST_STEP_S = 2.0  # frames that are further apart are joined by a cut
_LONGEST_STEP_M = 15.0
_CUT_S = 0.5
_BIRDS_EYE_CEILING_M = 3.0  # trees and bridges would hide the road
_LOOP_S = 6.0  # about how long a named path takes to come round


class VideoSettings(Settings):
    path: str | None = None
    """Write an MP4 along lane-change, chase, orbit, birds-eye, or a YAML or JSON file with a pose for each picture."""
    width: int = Field(800, ge=2, le=MAX_VIEW_SIDE, multiple_of=2)
    """Width in pixels; browsers need it to be even."""
    height: int = Field(448, ge=2, le=MAX_VIEW_SIDE, multiple_of=2)
    """Height in pixels; browsers need it to be even."""
    fov: float = Field(1.1, gt=0.01, lt=math.pi)
    """Horizontal field of view in radians."""
    fps: int = Field(20, ge=1, le=240)
    """Pictures a second."""
    seconds: float | None = Field(None, gt=0, le=86400)
    """The length, for a named path. Unset: as long as the drive, and at least 4 s."""


@dataclass(frozen=True)
class Video:
    settings: VideoSettings
    name: str
    poses: list[Pose] | None  # None for a named path

    @classmethod
    def planned(cls, settings: VideoSettings, path: str) -> "Video":
        """Read the path now, so that a mistake in it shows before a long run."""
        if path in NAMED_PATHS:
            return cls(settings, f"video-{path}.mp4", None)
        if not (file := Path(path).expanduser()).is_file():
            raise InputError(f"the video path {path!r} is no file, nor one of {', '.join(NAMED_PATHS)}")
        return cls(settings, f"video-{file.stem}.mp4", read_poses(file))

    def write(self, folder: RunFolder, records: dict[int, FrameRecord], device: torch.device) -> Path:
        settings, indices, drive = self.settings, list(records), Drive(list(records.values()))
        poses = self.poses or self._named_poses(drive.duration_s)
        K = intrinsics_from_fov(settings.fov, settings.height, settings.width)

        @lru_cache(maxsize=1)
        def scene(index: int) -> Gaussians:
            gaussians = visible(read_gaussians(folder.frame(index), records[index])).to(device)
            gaussians = as_recorded(gaussians, records[index].cameras)
            if settings.path == "birds-eye":
                gaussians = gaussians[gaussians.means[:, 2] < _BIRDS_EYE_CEILING_M]
            return widened(gaussians, records[index].cameras, K[0, 0])

        def pictures() -> Iterator[Rgb]:
            for pose, time_s in zip(poses, np.linspace(0, drive.duration_s, len(poses)), strict=True):
                nearest, motion = drive.at(time_s)
                camera = Cameras.from_arrays([K], [motion @ pose], settings.height, settings.width)
                yield to_uint8(render(scene(indices[nearest]), camera).rgb[0])

        folder.reserve([self.name])
        write_mp4(with_progress(pictures(), "Filming", len(poses)), folder.path / self.name, settings)
        return folder.path / self.name

    def _named_poses(self, drive_s: float) -> list[Pose]:
        seconds = self.settings.seconds or max(drive_s, 4.0)
        loops, count = max(round(seconds / _LOOP_S), 1), max(round(seconds * self.settings.fps), 1)
        return list(map(NAMED_PATHS[str(self.settings.path)], np.arange(count) * (math.tau * loops / count)))


class Drive:
    """The vehicle's motion between frames, which makes a video of 2 Hz frames smooth."""

    def __init__(self, records: Sequence[FrameRecord]) -> None:
        steps = [_step(before, after) for before, after in pairwise(records)]
        self._times_s = np.cumsum([0.0, *(seconds for seconds, _ in steps)])
        self._motions = [motion for _, motion in steps]
        self.duration_s = float(self._times_s[-1])

    def at(self, time_s: float) -> tuple[int, Pose]:
        """The nearest frame, and the vehicle's pose in that frame's coordinates."""
        if not self._motions:
            return 0, np.eye(4)
        before = min(int(np.searchsorted(self._times_s, time_s, side="right")), len(self._motions)) - 1
        share = float(np.interp(time_s, self._times_s[before : before + 2], (0, 1)))
        motion = self._motions[before]
        turn, _ = cv2.Rodrigues(motion[:3, :3])
        pose = make_pose(cv2.Rodrigues(share * turn)[0], share * motion[:3, 3])
        return (before, pose) if share < 0.5 else (before + 1, invert_pose(motion) @ pose)


def _step(before: FrameRecord, after: FrameRecord) -> tuple[float, Pose]:
    """The time from one frame to the next, and the later vehicle's pose in the earlier one's coordinates."""
    seconds = _CUT_S
    if before.stamp_ns is not None and after.stamp_ns is not None:
        seconds = (after.stamp_ns - before.stamp_ns) / 1e9
    if before.place != after.place or not 0 < seconds <= _LONGEST_STEP_S:
        return _CUT_S, np.eye(4)
    if before.vehicle_to_world is None or after.vehicle_to_world is None:
        return seconds, np.eye(4)
    motion = invert_pose(np.array(before.vehicle_to_world)) @ np.array(after.vehicle_to_world)
    # Without stamps, distance is the only sign of a gap.
    if before.stamp_ns is None and np.linalg.norm(motion[:3, 3]) > _LONGEST_STEP_M:
        return _CUT_S, np.eye(4)
    return seconds, motion


def write_mp4(pictures: Iterable[Rgb], path: Path, settings: VideoSettings) -> None:
    """H.264 in 4:2:0 with its index first, which all browsers play."""
    import av

    with atomic(path) as partial, av.open(str(partial.absolute()), "w", "mp4", {"movflags": "+faststart"}) as container:
        # The conversion from RGB uses BT.601; untagged, players would assume BT.709 for large pictures.
        options = {"crf": "20", "preset": "veryfast", "colorspace": "smpte170m"}
        stream = container.add_stream("libx264", settings.fps, options)
        stream.width, stream.height, stream.pix_fmt = settings.width, settings.height, "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
