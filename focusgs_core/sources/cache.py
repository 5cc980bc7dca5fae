"""Data derived from a source, kept outside it: data sets are often mounted read-only."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from focusgs_core.files import atomic

logger = logging.getLogger(__name__)


def cached_folder(kind: str, inputs: Iterable[Path], recipe: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, once for each state of the input files and each recipe."""
    states = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in inputs]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "focusgs"
    folder = home / f"{kind}-{hashlib.sha256(repr((states, recipe)).encode()).hexdigest()[:16]}"
    if not folder.exists():
        home.mkdir(parents=True, exist_ok=True)
        # Of the ranks that start together, one builds and the others wait.
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                logger.info("Preparing %s, once; XDG_CACHE_HOME says where it goes.", folder)
                with atomic(folder) as partial:
                    partial.mkdir(mode=0o700)  # pictures of a private drive stay private
                    build(partial)
    return folder
