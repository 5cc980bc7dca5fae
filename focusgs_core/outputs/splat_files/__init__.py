"""Gaussians in the files that other tools read. docs/formats.md has the layouts."""

from pathlib import Path
from types import ModuleType
from typing import Literal

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.geometry import Gaussians
from focusgs_core.geometry.poses import OPTICAL_TO_BODY, Pose, invert_pose, make_pose
from focusgs_core.outputs.splat_files import ply, splat, spz

Axes = Literal["vehicle", "viewer"]

# Each has write(gaussians, file) and read(data).
FORMATS: dict[str, ModuleType] = {"ply": ply, "splat": splat, "spz": spz}


def save_gaussians(gaussians: Gaussians, path: str | Path, axes: Axes = "vehicle") -> None:
    """Write .ply, .splat or .spz. With axes="viewer", the scene stands upright in web viewers."""
    path = Path(path)
    file_format = _format_of(path)
    gaussians = gaussians.map(lambda values: values.detach().cpu())
    if not all(np.isfinite(values.numpy()).all() for values in vars(gaussians).values()):
        raise InputError(f"cannot write {path.name}: the Gaussians hold values that are not finite")
    if axes != "vehicle":
        gaussians = gaussians.moved(invert_pose(_file_to_vehicle(file_format, axes)))
    with atomic(path) as partial, partial.open("wb") as file:
        file_format.write(gaussians, file)


def load_gaussians(path: str | Path, axes: Axes = "vehicle") -> Gaussians:
    """Read a file that was saved with these axes. View-dependent colour is left out."""
    path = Path(path)
    file_format = _format_of(path)
    try:
        gaussians = file_format.read(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except ValueError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return gaussians if axes == "vehicle" else gaussians.moved(_file_to_vehicle(file_format, axes))


def _format_of(path: Path) -> ModuleType:
    name = path.suffix.lower().removeprefix(".")
    if name not in FORMATS:
        raise InputError(f"{path} is no splat file: its name must end in .ply, .splat or .spz")
    return FORMATS[name]


def _file_to_vehicle(file_format: ModuleType, axes: Axes) -> Pose:
    """Viewers expect right, down, forward; SPZ alone defines right, up, back."""
    if axes != "viewer":
        raise InputError(f"unknown axes {axes!r}; use vehicle or viewer")
    return make_pose(OPTICAL_TO_BODY * np.array([1, -1, -1] if file_format is spz else 1), (0, 0, 0))
