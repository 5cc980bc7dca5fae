"""What the kernels hand to each other."""

import math
from typing import NamedTuple

import numpy as np

# gsplat's contract.
BLUR_PX2 = 0.3
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
MIN_TRANSMITTANCE = 1e-4
JACOBIAN_MARGIN = 0.15  # of the image size; further out, a footprint's shape no longer follows the perspective

# A block of 4x4 pixels is one vector. A tile of 8x8 blocks fits the first-level cache, and one bit a block fits a word.
BLOCK_PX = 4
TILE_BLOCKS = 8
TILE_PX = BLOCK_PX * TILE_BLOCKS

# A footprint is a Gaussian as one camera sees it, in one cache line. At an offset (dx, dy) from (U, V),
# alpha = OPACITY * 2 ** -(s * s + t * t) with s = S_DX * dx + S_DY * dy and t = T_DY * dy.
# Unlike a conic, this stays accurate in float32 for long thin footprints. The box is inclusive, in blocks.
U, V, S_DX, S_DY, T_DY, OPACITY, RED, GREEN, BLUE, DEPTH, IS_SEEN, LEFT, RIGHT, TOP, BOTTOM, FIRST_SLOT = range(16)
SIGMAS2_PER_POWER = 2 * math.log(2)


class Cloud(NamedTuple):
    """C-contiguous float32, for at least sixteen Gaussians."""

    means: np.ndarray
    quats: np.ndarray
    scales: np.ndarray
    opacities: np.ndarray
    colors: np.ndarray


class Images(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray
    alpha: np.ndarray
    seen: np.ndarray


class View(NamedTuple):
    pose: np.ndarray  # vehicle_to_camera
    K: np.ndarray
    height: int
    width: int
