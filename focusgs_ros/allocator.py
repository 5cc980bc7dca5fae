"""Keeping the memory that every frame needs again."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """By default glibc hands large buffers back to the system, so each frame pays to fault the same pages in again.

    One heap that keeps them is faster, and its size settles instead of wandering. Call this before starting threads.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(option, value)
