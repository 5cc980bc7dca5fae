"""The index of a nuScenes download: built once, cached, and mapped into memory, so that workers share one copy."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from focusgs_core.files import atomic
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
    with located(f"the nuScenes tables in {tables} are incomplete"):
        states = [(tables / f"{table}.json").stat() for table in TABLES]
    if sum(state.st_size for state in states) < MIN_CACHED_BYTES:
        return NuScenesIndex(**build_arrays(tables))  # type: ignore[arg-type]

    identity = repr((_FORMAT, str(tables.resolve()), [(state.st_size, state.st_mtime_ns) for state in states]))
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "focusgs"
    cache = home / f"nuscenes-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    try:
        return _map(cache)
    except (OSError, ValueError, EOFError):
        pass
    try:
        home.mkdir(parents=True, exist_ok=True)
        # Of the ranks that start together, one builds and the others wait.
        with FileLock(f"{cache}.lock"):
            return _map_or_build(tables, cache)
    except OSError as error:
        logger.warning("Cannot cache the nuScenes index (%s); XDG_CACHE_HOME says where it goes.", error)
        return NuScenesIndex(**build_arrays(tables))  # type: ignore[arg-type]


def _map_or_build(tables: Path, cache: Path) -> NuScenesIndex:
    try:
        return _map(cache)
    except (OSError, ValueError, EOFError):
        logger.info("Indexing %s, once; the index is kept in %s", tables, cache)
    with atomic(cache) as partial:
        partial.mkdir()
        for name, array in build_arrays(tables).items():
            np.save(partial / f"{name}.npy", array)
    return _map(cache)


def _map(cache: Path) -> NuScenesIndex:
    scenes, frames, readings, calibrations = (np.load(cache / f"{name}.npy", mmap_mode="r") for name in _ARRAYS)
    return NuScenesIndex(scenes, frames, readings, calibrations, cache)
