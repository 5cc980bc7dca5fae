"""What the viewer can open: a run's folder, one frame of it, or a splat file."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry import Gaussians
from focusgs_core.geometry.pictures import Rgb
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.outputs.enlarging import widened
from focusgs_core.outputs.frame_files import RECORD_NAME, CameraRecord, read_gaussians, read_record
from focusgs_core.outputs.images import tint_ambiguity, tint_depth
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.splat_files import FORMATS, Axes, load_gaussians
from focusgs_core.outputs.splat_files.values import visible
from focusgs_core.outputs.views import ViewSettings

LAYERS = ("picture", "depth", "ambiguity")
_TYPICAL_CAMERA = CameraRecord.of("", "", ViewSettings().K, ViewSettings().camera_to_vehicle, 224, 400)


@dataclass(frozen=True)
class StoredScene:
    path: Path
    gaussians: Gaussians
    cameras: list[CameraRecord]

    @classmethod
    def read(cls, path: Path, axes: Axes) -> "StoredScene":
        """`axes` is for a lone file; a frame knows its own."""
        if path.is_file():
            gaussians = visible(load_gaussians(path, axes))
            made_by_focusgs = bool(gaussians.source.any())
            return cls(path, widened(gaussians, [_TYPICAL_CAMERA]) if made_by_focusgs else gaussians, [])
        record = read_record(path)
        return cls(path, widened(visible(read_gaussians(path, record)), record.cameras), record.cameras)

    def picture(self, camera: CameraRecord, layer: str) -> Rgb | None:
        """None if the run did not write this layer."""
        if layer == "depth":
            codes = self._decode(f"depth/{camera.file_stem}.png")
            return None if codes is None else tint_depth(codes)
        bgr = self._decode(f"images/{camera.file_stem}.jpg")
        image = None if bgr is None else cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        if layer == "picture":
            return image
        mask = self._decode(f"ambiguity/{camera.file_stem}.png")
        if mask is None:
            return None
        return tint_ambiguity(np.zeros((*mask.shape, 3), np.uint8) if image is None else image, mask > 0)

    def _decode(self, name: str) -> np.ndarray | None:
        path = self.path / name
        return (
            EncodedPicture.from_file(path).decode(cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if path.exists() else None
        )


def find_scenes(path: Path) -> list[Path] | None:
    """None if `path` holds no results, and may be a source."""
    if (path / RECORD_NAME).is_file():
        return [path]
    if path.is_file() and path.suffix.lower()[1:] in FORMATS:
        in_a_frame = path.stem == "gaussians" and path.with_name(RECORD_NAME).is_file()
        return [path.parent if in_a_frame else path]
    folder = RunFolder(path)
    if folder.manifest() is None:
        return None
    frames = [folder.frame(index) for index, record in folder.records().items() if record.cameras]
    if not frames:
        raise InputError(f"{path} holds no finished frame")
    return frames
