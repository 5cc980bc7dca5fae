"""Blending each tile's footprints, front to back, one block of pixels at a time."""

import numpy as np

from focusgs_core.render.cpu import layout as at
from focusgs_core.render.cpu.layout import BLOCK_PX, TILE_BLOCKS, TILE_PX, Images
from focusgs_core.render.cpu.tiles import ROW_MASK, Share
from focusgs_core.simd.compiling import inlined, kernel
from focusgs_core.simd.lanes import (
    LANE_COUNT,
    Lanes,
    at_least,
    at_most,
    bits,
    exp2,
    log2_bound,
    magnitude,
    splat,
    where,
)
from focusgs_core.simd.memory import load, prefetch, store
from focusgs_core.simd.words import count_bits, lowest_bit

Blocks = np.uint64  # one bit for each block of a tile

# The rows of a block's state. LIGHT is the transmittance, or 0 once the pixel takes no more.
LIGHT, RED, GREEN, BLUE, DEPTH, GUESSED, SEEN, OWED = range(8)
STATE_ROWS = 8
BLOCK_COUNT = TILE_BLOCKS**2
# Which blocks are finished is looked up once a batch, so that no branch has to wait for the arithmetic.
BATCH = 16
MIN_DIVISOR = 1e-10

# Where each block starts in its tile, and each lane in its block.
_BLOCK_Y, _BLOCK_X = BLOCK_PX * np.indices((TILE_BLOCKS, TILE_BLOCKS), np.float32).reshape(2, -1)
_LANE_Y, _LANE_X = np.indices((BLOCK_PX, BLOCK_PX), np.float32).reshape(2, -1)
_HALF_BLOCK_PX = (BLOCK_PX - 1) / 2
_MOST_BLOCKS_UNTESTED = 9


def _bits_between(positions: np.ndarray) -> np.ndarray:
    """[first, last] has the bit of every block whose position lies in that range."""
    first, last = np.indices((TILE_BLOCKS, TILE_BLOCKS))[..., None]
    return np.packbits((first <= positions) & (positions <= last), -1, "little").view("<u8")[..., 0].copy()


_COLUMN_BITS, _ROW_BITS = _bits_between(_BLOCK_X / BLOCK_PX), _bits_between(_BLOCK_Y / BLOCK_PX)


@inlined
def blocks_in_box(left: int, right: int, top: int, bottom: int) -> Blocks:
    """For a box that overlaps the tile and is given from its corner."""
    last = TILE_BLOCKS - 1
    columns = _COLUMN_BITS[np.uint64(max(left, 0)), np.uint64(min(right, last))]
    return columns & _ROW_BITS[np.uint64(max(top, 0)), np.uint64(min(bottom, last))]


@inlined
def blocks_touched(footprints: np.ndarray, row: int, x: int, y: int) -> Blocks:
    """In the tile whose corner is the pixel (x, y)."""
    left, top = x // BLOCK_PX, y // BLOCK_PX
    return blocks_in_box(
        np.int64(footprints[row, at.LEFT]) - left,
        np.int64(footprints[row, at.RIGHT]) - left,
        np.int64(footprints[row, at.TOP]) - top,
        np.int64(footprints[row, at.BOTTOM]) - top,
    )


@inlined
def blocks_reached(shape: tuple[Lanes, ...], blocks: Blocks) -> Blocks:
    """Of a large footprint's box, leave out the blocks that its ellipse surely misses."""
    if count_bits(blocks) <= _MOST_BLOCKS_UNTESTED:
        return blocks
    u, v, s_dx, s_dy, t_dy, opacity = shape
    limit = log2_bound(opacity * (1 / at.MIN_ALPHA))
    s_slack, t_slack = _HALF_BLOCK_PX * (s_dx + magnitude(s_dy)), _HALF_BLOCK_PX * t_dy
    reached = np.uint64(0)
    for part in range(BLOCK_COUNT // LANE_COUNT):
        dx, dy = load(_BLOCK_X, part) + (_HALF_BLOCK_PX - u), load(_BLOCK_Y, part) + (_HALF_BLOCK_PX - v)
        s, t = at_least(magnitude(s_dx * dx + s_dy * dy) - s_slack, 0), at_least(magnitude(t_dy * dy) - t_slack, 0)
        reached |= np.uint64(bits(s * s + t * t <= limit) << part * LANE_COUNT)
    return blocks & reached


@inlined
def open_tile(images: Images, tile: int) -> tuple[int, int, int, int, Blocks]:
    """Its corner, the width and height of what lies in the image, and the blocks that do."""
    height, width = images.alpha.shape
    row, column = divmod(tile, (width + TILE_PX - 1) // TILE_PX)
    x, y = column * TILE_PX, row * TILE_PX
    width, height = min(width - x, TILE_PX), min(height - y, TILE_PX)
    return (
        x,
        y,
        width,
        height,
        blocks_in_box(np.int64(0), (width - 1) // BLOCK_PX, np.int64(0), (height - 1) // BLOCK_PX),
    )


@inlined
def state_place(x: int, y: int) -> tuple[int, int]:
    """The first state row and the lane of a pixel of the tile."""
    block = y // BLOCK_PX * TILE_BLOCKS + x // BLOCK_PX
    return block * STATE_ROWS, y % BLOCK_PX * BLOCK_PX + x % BLOCK_PX


@inlined
def read_shape(footprints: np.ndarray, row: int, x: int, y: int) -> tuple[Lanes, ...]:
    return (
        splat(footprints[row, at.U]) - x,
        splat(footprints[row, at.V]) - y,
        splat(footprints[row, at.S_DX]),
        splat(footprints[row, at.S_DY]),
        splat(footprints[row, at.T_DY]),
        splat(footprints[row, at.OPACITY]),
    )


@inlined
def read_channels(footprints: np.ndarray, row: int, depth_limit: float) -> tuple[float, float, float, float, int]:
    """Colour, depth, and the state row that takes its alpha."""
    red, green, blue = footprints[row, at.RED], footprints[row, at.GREEN], footprints[row, at.BLUE]
    return red, green, blue, min(footprints[row, at.DEPTH], depth_limit), GUESSED + int(footprints[row, at.IS_SEEN])


@inlined
def absorb(shape: tuple[Lanes, ...], block: int, state: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes, Blocks]:
    """Take a footprint's share of a block's light. Gives that share, alpha, s, t and, if it is finished, its bit."""
    u, v, s_dx, s_dy, t_dy, opacity = shape
    dx, dy = load(_LANE_X, 0) - u + _BLOCK_X[block], load(_LANE_Y, 0) - v + _BLOCK_Y[block]
    s, t = s_dx * dx + s_dy * dy, t_dy * dy
    alpha = at_most(opacity * exp2(at_least(-(s * s) - t * t, -100)), at.MAX_ALPHA)
    light = load(state, block * STATE_ROWS + LIGHT)
    weight = where(alpha >= at.MIN_ALPHA, alpha * light, 0)
    light -= weight
    goes_on = light > at.MIN_TRANSMITTANCE
    store(state, block * STATE_ROWS + LIGHT, where(goes_on, light, 0))
    return where(goes_on, weight, 0), alpha, s, t, np.uint64(bits(goes_on) == 0) << np.uint64(block)


@kernel
def blend(
    footprints: np.ndarray,
    entries: np.ndarray,
    bounds: np.ndarray,
    tiles: Share,
    state: np.ndarray,
    depth_limit: float,
    images: Images,
) -> None:
    for tile in range(tiles[0], tiles[1], tiles[2]):
        x, y, width, height, unfinished = open_tile(images, tile)
        for first in range(0, BLOCK_COUNT * STATE_ROWS, STATE_ROWS):
            store(state, first + LIGHT, splat(1))
            for channel in range(RED, SEEN + 1):
                store(state, first + channel, splat(0))

        stop = bounds[tile + 1]
        for batch in range(bounds[tile], stop, BATCH):
            wanted = unfinished
            if not wanted:
                break
            for entry in range(batch, min(batch + BATCH, stop)):
                prefetch(footprints, entries[np.uint64(min(entry + BATCH, stop - 1))] & ROW_MASK)
                row = entries[np.uint64(entry)] & ROW_MASK
                shape = read_shape(footprints, row, x, y)
                blocks = blocks_reached(shape, blocks_touched(footprints, row, x, y) & wanted)
                red, green, blue, depth, kind = read_channels(footprints, row, depth_limit)
                while blocks:
                    block = lowest_bit(blocks)
                    blocks &= blocks - np.uint64(1)
                    weight, _, _, _, finished = absorb(shape, block, state)
                    unfinished &= ~finished
                    first = block * STATE_ROWS
                    store(state, first + RED, load(state, first + RED) + weight * red)
                    store(state, first + GREEN, load(state, first + GREEN) + weight * green)
                    store(state, first + BLUE, load(state, first + BLUE) + weight * blue)
                    store(state, first + DEPTH, load(state, first + DEPTH) + weight * depth)
                    store(state, first + kind, load(state, first + kind) + weight)
        _write_tile(state, x, y, width, height, images)


@inlined
def _write_tile(state: np.ndarray, x: int, y: int, width: int, height: int, images: Images) -> None:
    for first in range(0, BLOCK_COUNT * STATE_ROWS, STATE_ROWS):
        alpha = load(state, first + GUESSED) + load(state, first + SEEN)
        store(state, first + GUESSED, alpha)
        store(state, first + DEPTH, load(state, first + DEPTH) / at_least(alpha, MIN_DIVISOR))
    for down in range(height):
        for across in range(width):
            first, lane = state_place(across, down)
            row, column = np.uint64(y + down), np.uint64(x + across)
            for channel in range(3):
                images.rgb[row, column, channel] = state[first + RED + channel, lane]
            images.depth[row, column] = state[first + DEPTH, lane]
            images.alpha[row, column] = state[first + GUESSED, lane]
            images.seen[row, column] = state[first + SEEN, lane]
