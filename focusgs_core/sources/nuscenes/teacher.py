"""The depth maps of Omni-Scene's release, which lie beside `samples` and `sweeps` under the pictures' names."""

from pathlib import Path

import numpy as np
from jaxtyping import Float32

from focusgs_core.errors import InputError

MIN_CONFIDENCE = 0.5

Map = Float32[np.ndarray, "rows columns"]


def read_teacher_depth(picture: Path) -> Map | None:
    """Metric3D's metres, or 0 where it is not confident."""
    depth, confidence = (_read(picture, "_dptm_small", ending) for ending in ("_dpt.npy", "_conf.npy"))
    if depth is None:
        return None
    trusted = depth > 0
    if confidence is not None:
        if confidence.shape != depth.shape:
            raise InputError(f"the teacher's depth and confidence for {picture} differ in size")
        trusted &= confidence >= MIN_CONFIDENCE
    return np.where(trusted, depth, np.float32(0))


def read_reference_disparity(picture: Path) -> Map | None:
    """Depth Anything V2's output, against which PCC is measured."""
    return _read(picture, "_dpt_small", ".npy")


def _read(picture: Path, folder_suffix: str, ending: str) -> Map | None:
    samples = picture.parent.parent
    path = samples.with_name(samples.name + folder_suffix) / picture.parent.name / (picture.stem + ending)
    if not path.exists():
        return None
    try:
        values = np.load(path).astype(np.float32)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged, or no array of numbers") from error
    if values.ndim != 2 or not values.size:
        raise InputError(f"{path} must be height x width; it is {values.shape}")
    return values
