"""How the kernels are compiled and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
import numba.extending

# Kernels allocate nothing, so they do without numba's reference counting and its atomic operations.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES_DIGEST = crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
# numba's type stubs know neither all of its options nor that an intrinsic is called without its first parameter.
_njit: Any = numba.njit
intrinsic: Any = numba.extending.intrinsic


def inlined(function: Callable[..., Any]) -> Any:
    """A piece of a kernel; it cannot be called from Python."""
    return _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Runs without the GIL. Cached beside this file or, if that is read-only, in the user's cache folder."""
    # numba names the cache after the function and watches only its file, not those of the pieces it inlines.
    function.__qualname__ += f"_{_SOURCES_DIGEST:08x}"
    try:
        return _njit(nogil=True, cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder at all is writable
        return _njit(nogil=True, **_OPTIONS)(function)
