"""How the kernels are compiled and cached."""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
import numba.extending

# Kernels allocate nothing, so they do without numba's reference counting and its atomic operations.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# numba's type stubs know neither all of its options nor that an intrinsic is called without its first parameter.
_njit: Any = numba.njit
intrinsic: Any = numba.extending.intrinsic


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """A piece of a kernel; it cannot be called from Python."""
    return _njit(no_cpython_wrapper=True, **{"forceinline": True} | _OPTIONS | options)(function)


def kernel(function: Callable[..., Any], pieces_in: Path | None = None, **options: Any) -> Any:
    """Runs without the GIL. Cached beside its file or, if that is read-only, in the user's cache folder.

    It may use this package and the files under `pieces_in`, which is by default its own folder.
    """
    # numba names the cache after the function and watches only its file, not those of the pieces it inlines.
    function.__qualname__ += f"_{_digest(pieces_in or Path(inspect.getfile(function)).parent):08x}"
    try:
        return _njit(nogil=True, cache=True, **_OPTIONS | options)(function)
    except RuntimeError:  # no folder at all is writable
        return _njit(nogil=True, **_OPTIONS | options)(function)


@cache
def _digest(folder: Path) -> int:
    paths = (path for each in (Path(__file__).parent, folder) for path in sorted(each.rglob("*.py")))
    return crc32(b"".join(path.read_bytes() for path in paths))
