"""How the street's kernels are compiled, and arithmetic on triples for them."""

import math
from collections.abc import Callable
from typing import Any

from numba import njit

Triple = tuple[float, float, float]
Record = Any  # one row of a structured array

# No kernel allocates, so reference counting (_nrt) is only a cost. Infinities must survive the fast maths.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "arcp", "nsz", "afn"}, "error_model": "numpy", "_nrt": False}
_NOT_FROM_PYTHON: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
kernel: Callable[[Callable], Any] = njit(cache=True, nogil=True, **_OPTIONS)
routine: Callable[[Callable], Any] = njit(**_NOT_FROM_PYTHON, **_OPTIONS)
inlined: Callable[[Callable], Any] = njit(forceinline=True, **_NOT_FROM_PYTHON, **_OPTIONS)


@inlined
def triple(values: Any) -> Triple:
    return values[0] * 1.0, values[1] * 1.0, values[2] * 1.0


@inlined
def grey(level: float) -> Triple:
    return level, level, level


@inlined
def scaled(a: Triple, factor: float) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def plus(a: Triple, b: Triple, factor: float) -> Triple:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inlined
def times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def mix(a: Triple, b: Triple, share: float) -> Triple:
    return plus(scaled(a, 1 - share), b, share)


@inlined
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def unit(a: Triple) -> Triple:
    return scaled(a, 1 / math.sqrt(dot(a, a) + 1e-30))


@inlined
def turned(matrix: Any, a: Triple) -> Triple:
    return (
        matrix[0, 0] * a[0] + matrix[0, 1] * a[1] + matrix[0, 2] * a[2],
        matrix[1, 0] * a[0] + matrix[1, 1] * a[1] + matrix[1, 2] * a[2],
        matrix[2, 0] * a[0] + matrix[2, 1] * a[1] + matrix[2, 2] * a[2],
    )


@inlined
def transformed(matrix: Any, a: Triple) -> Triple:
    x, y, z = turned(matrix, a)
    return x + matrix[0, 3], y + matrix[1, 3], z + matrix[2, 3]


@inlined
def saturate(value: float) -> float:
    return min(max(value, 0.0), 1.0)
