"""Noise and stripes. `blur` is a pixel's footprint in the pattern's units; what is finer fades to its mean."""

import math

import numpy as np

from focusgs_core.sources.street.kernels import inlined, routine, saturate

_SIDE = 128
_LATTICE = np.random.default_rng(0).uniform(-1, 1, _SIDE * _SIDE).astype(np.float32)


@inlined
def _lattice(x: int, y: int) -> float:
    return _LATTICE[(y & _SIDE - 1) * _SIDE + (x & _SIDE - 1)] * 1.0


@inlined
def chance(x: float, y: float) -> float:
    """Between 0 and 1, and constant in each unit square."""
    return 0.5 + 0.5 * _lattice(math.floor(x), math.floor(y))


@inlined
def trait(seed: float, number: float) -> float:
    """One of the random numbers that go with a seed."""
    return chance(seed, seed / _SIDE + 7 * number)


@routine
def noise(x: float, y: float) -> float:
    """Smooth, between -1 and 1, with features one unit across."""
    column, row = math.floor(x), math.floor(y)
    u, v = x - column, y - row
    u, v = u * u * (3 - 2 * u), v * v * (3 - 2 * v)
    low = _lattice(column, row) * (1 - u) + _lattice(column + 1, row) * u
    high = _lattice(column, row + 1) * (1 - u) + _lattice(column + 1, row + 1) * u
    return low + (high - low) * v


@routine
def fractal(x: float, y: float, blur: float, finest: float, gain: float) -> float:
    """Octaves of noise from one unit down to `finest`, each `gain` times as strong as the last."""
    total, weight, size = 0.0, 1.0, 1.0
    while size > finest and size > blur:
        total += weight * saturate(size / blur - 1) * noise(x, y)
        x, y = 2.4 * x + 1.8 * y + 17, 2.4 * y - 1.8 * x + 5
        weight, size = weight * gain, size / 3
    return total


@inlined
def band(offset: float, half_width: float, blur: float) -> float:
    """How much of the pixel lies within `half_width` of zero."""
    return saturate((min(offset + blur / 2, half_width) - max(offset - blur / 2, -half_width)) / blur)


@routine
def stripes(x: float, period: float, duty: float, blur: float) -> float:
    """How much of the pixel lies in the first `duty` of each period."""
    low, high = (x - blur / 2) / period, (x + blur / 2) / period
    below_high = math.floor(high) * duty + min(high - math.floor(high), duty)
    below_low = math.floor(low) * duty + min(low - math.floor(low), duty)
    return (below_high - below_low) / (high - low)


@routine
def bond(x: float, y: float, length: float, height: float, blur_x: float, blur_y: float) -> tuple[float, float]:
    """Staggered bricks, slabs or tiles: how much of the pixel is joint, and the brick's tone about zero."""
    x += 0.5 * length * math.floor(y / height)
    joint = 0.008 + 0.015 * height
    joints = max(stripes(x, length, joint / length, blur_x), stripes(y, height, joint / height, blur_y))
    return joints, (chance(x / length, y / height) - 0.5) * saturate(1.5 - max(blur_x / length, blur_y / height))
