"""The index of a nuScenes download: built once, cached, and mapped into memory, so that workers share one copy."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.sources.cache import cached_folder
from focusgs_core.sources.nuscenes.tables import TABLES, build_arrays
from focusgs_core.sources.sequence import located

MIN_CACHED_BYTES = 32 << 20  # smaller tables, such as those of v1.0-mini, are read in a blink
_FORMAT = 1
_ARRAYS = ("scenes", "frames", "readings", "calibrations")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class NuScenesIndex:
    """Record arrays. Rotations are wxyz; a reading's pose is the vehicle's, a calibration's is its sensor's."""

    scenes: np.ndarray  # name, token, start, stop (its frames)
    frames: np.ndarray  # at 12 Hz: scene, is_key, rows (a reading for each channel), latest (the last camera's reading)
    readings: np.ndarray  # rotation, translation, stamp_us, calibration, sample, is_key, file
    calibrations: np.ndarray  # rotation, translation, K
    cache: Path | None = None

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker that is spawned maps the files again; it is not sent their contents."""
        return super().__reduce_ex__(protocol) if self.cache is None else (_map, (self.cache,))


def load_index(tables: Path) -> NuScenesIndex:
    files = [tables / f"{table}.json" for table in TABLES]
    with located(f"the nuScenes tables in {tables} are incomplete"):
        size = sum(file.stat().st_size for file in files)
    if size >= MIN_CACHED_BYTES:
        try:
            return _map(cached_folder("nuscenes", files, _FORMAT, partial(_save, tables)))
        except OSError as error:
            logger.warning("Cannot cache the nuScenes index, so each start will build it: %s", error)
    return NuScenesIndex(**build_arrays(tables), cache=None)


def _save(tables: Path, cache: Path) -> None:
    for name, array in build_arrays(tables).items():
        np.save(cache / f"{name}.npy", array)


def _map(cache: Path) -> NuScenesIndex:
    try:
        return NuScenesIndex(**{name: np.load(cache / f"{name}.npy", mmap_mode="r") for name in _ARRAYS}, cache=cache)
    except (FileNotFoundError, ValueError, EOFError) as error:
        raise InputError(f"the cached nuScenes index is damaged; delete {cache} to have it built again") from error
