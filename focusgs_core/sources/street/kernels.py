"""How the street's kernels are compiled, and arithmetic on triples for them."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from focusgs_core.simd import compiling

Triple = tuple[float, float, float]
Record = Any  # one row of a structured array

# Infinities must survive the fast maths.
_FAST_MATHS = {"contract", "arcp", "nsz", "afn"}
kernel = partial(compiling.kernel, pieces_in=Path(__file__).parent, fastmath=_FAST_MATHS)
inlined = partial(compiling.inlined, fastmath=_FAST_MATHS)
routine = partial(inlined, forceinline=False)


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
