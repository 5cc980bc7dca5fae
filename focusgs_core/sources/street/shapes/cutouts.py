"""Repeating stencils that turn a flat triangle into leaves, twigs or a fence. 0 is a hole; the rest is brightness."""

from enum import IntEnum, auto

import cv2
import numpy as np
from jaxtyping import UInt8

STENCIL_PX = 128
CARD_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, 1.0]])  # of the stencil, on a foliage card
_SOLID = 128


class Cutout(IntEnum):
    NONE = 0
    LEAVES = auto()
    SMALL_LEAVES = auto()
    CLUMP = auto()
    TWIGS = auto()
    BLADES = auto()
    BARS = auto()
    PICKETS = auto()
    MESH = auto()
    RAILS = auto()


def make_stencils() -> UInt8[np.ndarray, "cutout row column"]:
    rng = np.random.default_rng(0)
    stencils = np.zeros((len(Cutout), STENCIL_PX, STENCIL_PX), np.uint8)
    stencils[Cutout.NONE] = _SOLID
    _draw_leaves(stencils[Cutout.LEAVES], rng, 120, 5.5)
    _draw_leaves(stencils[Cutout.SMALL_LEAVES], rng, 330, 3.4)
    _draw_leaves(stencils[Cutout.CLUMP], rng, 170, 7.0)
    for _ in range(9):
        bend = np.array([64, 12]) + rng.normal(0, (10, 5)) + (0, 25)
        tip = rng.dirichlet([0.8] * 3) @ CARD_CORNERS * STENCIL_PX
        cv2.polylines(stencils[Cutout.TWIGS], [np.array([(64, 0), bend, tip], np.int32)], False, (_SOLID,))
    for root in rng.uniform(20, 108, 70):
        tip = (int(root + rng.normal(0, 9)), int(rng.uniform(0.3, 0.9) * (128 - 2 * abs(root - 64))))
        cv2.line(stencils[Cutout.BLADES], (int(root), 0), tip, (int(rng.integers(80, 190)),), 2)
    row, column = np.indices((STENCIL_PX, STENCIL_PX))
    stencils[Cutout.BARS] = _SOLID * ((column % 16 < 4) | (abs(row - 20) < 3))
    stencils[Cutout.PICKETS] = _SOLID * ((column % 16 < 11) | (row % 64 > 54))
    stencils[Cutout.MESH] = _SOLID * (((row + column) % 16 < 1) | ((row - column) % 16 < 1))
    stencils[Cutout.RAILS] = _SOLID * (row % 43 > 34)
    return stencils


def _draw_leaves(stencil: np.ndarray, rng: np.random.Generator, count: int, length_px: float) -> None:
    for x, y in rng.dirichlet([2.2] * 3, count) @ CARD_CORNERS * STENCIL_PX:
        length = length_px * rng.uniform(0.7, 1.3)
        axes = round(length), round(length * rng.uniform(0.35, 0.7))
        cv2.ellipse(stencil, (int(x), int(y)), axes, rng.uniform(0, 180), 0, 360, (int(rng.integers(55, 215)),), -1)
