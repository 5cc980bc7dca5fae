"""Writing so that a kill or a full disk leaves nothing half-written under its final name."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to make a file or folder at; it takes the place of `path` when the block ends well."""
    partial = path.with_name(f".partial-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove(partial)
    try:
        yield partial
        if partial.is_dir() and path.is_dir():
            # A rename cannot replace a folder that holds files.
            replaced = path.with_name(f".replaced-{path.name}")
            _remove(replaced)
            path.rename(replaced)
            partial.rename(path)
            _remove(replaced)
        else:
            partial.replace(path)
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
