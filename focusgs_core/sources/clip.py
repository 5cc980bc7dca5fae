"""Clip folders: pictures on disk, listed with their calibration in clip.json."""

import logging
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float32

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.ingest.calibration import check_matrix, mount_fault
from focusgs_core.ingest.pictures import EncodedPicture, decode_mask
from focusgs_core.sources.clip_file import FrameEntry, ViewEntry, read_clip_file
from focusgs_core.sources.kinds import CLIP_FILE, find_clips
from focusgs_core.sources.sequence import LazySequence, located

DEPTH_STEPS_PER_M = 256
SKY_DEPTH_CODE = 65535
_AXES_REMEDY = "camera_to_vehicle must start from optical axes (x right, y down, z forward)"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClipFrame:
    """What is known of a frame before any picture is read."""

    file: Path
    number: int  # within that file
    entry: FrameEntry
    place: str | None  # unlike entry.place, never shared between clips

    @property
    def name(self) -> str:
        return f"{self.file}, frame {self.number}"


class ClipSource(LazySequence[RigFrame]):
    """A clip folder, its JSON file, or a folder of clip folders, which follow each other in sorted order."""

    def __init__(self, path: Path, with_depth: bool = False) -> None:
        self.with_depth = with_depth
        self.frames: list[ClipFrame] = []
        self._doubted: set[str] = set()
        files = [path] if path.is_file() else [folder / CLIP_FILE for folder in find_clips(path)]
        for file in files:
            for number, entry in enumerate(read_clip_file(file)):
                place = entry.place
                if len(files) > 1:
                    place = "/".join(filter(None, (file.parent.relative_to(path).as_posix(), place)))
                self.frames.append(ClipFrame(file, number, entry, place))

    def __len__(self) -> int:
        return len(self.frames)

    def read(self, index: int) -> RigFrame:
        frame = self.frames[index]
        views = tuple(self._read_view(frame, view) for view in frame.entry.views)
        with located(frame.name):
            return RigFrame(views, frame.entry.stamp_ns, frame.entry.vehicle_to_world, frame.place)

    def _read_view(self, frame: ClipFrame, view: ViewEntry) -> CameraView:
        def file(field: str) -> EncodedPicture:
            path = frame.file.parent / getattr(view, field)
            return EncodedPicture(path, f"{path} (frame {frame.number}, camera {view.camera}, {field})")

        mask = decode_mask(file("mask")) if view.mask else None
        depth = _decode_depth(file("depth")) if view.depth and self.with_depth else None
        with located(frame.name):
            result = CameraView(
                view.camera, file("image"), view.K, view.camera_to_vehicle, frame.entry.stamp_ns, mask=mask, depth=depth
            )
        self._check_calibration(result, f"{frame.name}: camera {view.camera}")
        return result

    def _check_calibration(self, view: CameraView, where: str) -> None:
        # Not refused, since a clip need not come from a vehicle.
        if view.name not in self._doubted and (fault := mount_fault(view.name, view.camera_to_vehicle, _AXES_REMEDY)):
            self._doubted.add(view.name)
            _log.warning("%s: %s", where, fault)
        try:
            size = view.picture.size
        except InputError:
            return  # raised again for whoever decodes it
        with located(where):
            check_matrix(view.K.copy(), size)


def _decode_depth(file: EncodedPicture) -> Float32[np.ndarray, "rows columns"]:
    values = file.decode(cv2.IMREAD_UNCHANGED)
    if values.dtype != np.uint16 or values.ndim != 2:
        raise InputError(f"{file.label}: depth must be a one-channel 16-bit PNG of metres x {DEPTH_STEPS_PER_M}")
    return np.where(values == SKY_DEPTH_CODE, np.float32(np.inf), values / np.float32(DEPTH_STEPS_PER_M))
