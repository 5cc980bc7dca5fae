"""Three-vectors inside kernels: tuples of lanes, or of plain numbers."""

from focusgs_core.simd.compiling import inlined
from focusgs_core.simd.lanes import Lanes, splat

Vector = tuple[Lanes, Lanes, Lanes]


@inlined
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def mix(a: Vector, a_weight: Lanes, b: Vector, b_weight: Lanes) -> Vector:
    return a[0] * a_weight + b[0] * b_weight, a[1] * a_weight + b[1] * b_weight, a[2] * a_weight + b[2] * b_weight


@inlined
def turned(vector: Vector, w: Lanes, axis: Vector) -> Vector:
    """By the unit quaternion (w, axis)."""
    once = cross(axis, vector)
    half = mix(once, w, cross(axis, once), splat(1))
    return plus(vector, plus(half, half))
