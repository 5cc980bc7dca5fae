"""From the gradients of pixels to those of footprints.

Blending is replayed front to back. A pixel's loss is linear in the weights, so what the footprints behind the current
one add to it is the total, known from the picture, less what those so far have added: the part still OWED.
"""

import numpy as np

from focusgs_core.render.cpu import blending as rows
from focusgs_core.render.cpu.blending import (
    BATCH,
    BLOCK_COUNT,
    MIN_DIVISOR,
    STATE_ROWS,
    absorb,
    blocks_reached,
    blocks_touched,
    open_tile,
    read_channels,
    read_shape,
    state_place,
)
from focusgs_core.render.cpu.layout import FIRST_SLOT, MAX_ALPHA, TILE_PX, Images
from focusgs_core.render.cpu.tiles import ROW_MASK, Share, tile_span
from focusgs_core.simd.compiling import inlined, kernel
from focusgs_core.simd.lanes import splat, where
from focusgs_core.simd.memory import load, prefetch, store, totals
from focusgs_core.simd.words import lowest_bit


@kernel
def blend_backward(
    footprints: np.ndarray,
    words: np.ndarray,
    entries: np.ndarray,
    bounds: np.ndarray,
    tiles: Share,
    state: np.ndarray,
    depth_limit: float,
    images: Images,
    grads: Images,
    slots: np.ndarray,
) -> None:
    """Fill each entry's slot with sums over the tile's pixels.

    With h the gradient of log alpha, they are h, hs, ht, hss, hst, htt, the gradients of colour and depth, and weight.
    """
    for tile in range(tiles[0], tiles[1], tiles[2]):
        x, y, width, height, unfinished = open_tile(images, tile)
        _read_tile(state, x, y, width, height, images, grads)
        stop = bounds[tile + 1]
        for batch in range(bounds[tile], stop, BATCH):
            wanted = unfinished
            for entry in range(batch, min(batch + BATCH, stop)):
                prefetch(footprints, entries[np.uint64(min(entry + BATCH, stop - 1))] & ROW_MASK)
                row = entries[np.uint64(entry)] & ROW_MASK
                left, right, top, _ = tile_span(footprints, row)
                slot = (
                    np.int64(words[row, FIRST_SLOT]) + (y // TILE_PX - top) * (right - left + 1) + x // TILE_PX - left
                )
                blocks = blocks_touched(footprints, row, x, y) & wanted
                if not blocks:
                    store(slots, slot, splat(0))
                    continue
                shape = read_shape(footprints, row, x, y)
                blocks = blocks_reached(shape, blocks)
                red, green, blue, depth, kind = read_channels(footprints, row, depth_limit)
                h_1 = h_s = h_t = h_ss = h_st = h_tt = d_red = d_green = d_blue = d_depth = drawn = splat(0)
                while blocks:
                    block = lowest_bit(blocks)
                    blocks &= blocks - np.uint64(1)
                    weight, alpha, s, t, finished = absorb(shape, block, state)
                    unfinished &= ~finished
                    first = block * STATE_ROWS
                    by_red, by_green = load(state, first + rows.RED), load(state, first + rows.GREEN)
                    by_blue, by_depth = load(state, first + rows.BLUE), load(state, first + rows.DEPTH)
                    worth = load(state, first + kind) + by_red * red + by_green * green + by_blue * blue
                    added = weight * (worth + by_depth * depth)
                    owed = load(state, first + rows.OWED) - added
                    store(state, first + rows.OWED, owed)
                    h = where((weight > 0) & (alpha < MAX_ALPHA), added - owed * (alpha / (1 - alpha)), 0)
                    hs, ht = h * s, h * t
                    h_1, h_s, h_t = h_1 + h, h_s + hs, h_t + ht
                    h_ss, h_st, h_tt = h_ss + hs * s, h_st + hs * t, h_tt + ht * t
                    d_red += weight * by_red
                    d_green += weight * by_green
                    d_blue += weight * by_blue
                    d_depth += weight * by_depth
                    drawn += weight
                if depth == depth_limit:
                    d_depth = splat(0)
                store(slots, slot, totals((h_1, h_s, h_t, h_ss, h_st, h_tt, d_red, d_green, d_blue, d_depth, drawn)))


@inlined
def _read_tile(state: np.ndarray, x: int, y: int, width: int, height: int, images: Images, grads: Images) -> None:
    """Each row gets the gradient of the sum that it held in the forward pass."""
    if width < TILE_PX or height < TILE_PX:
        for index in range(BLOCK_COUNT * STATE_ROWS):
            store(state, index, splat(0))
    for down in range(height):
        for across in range(width):
            first, lane = state_place(across, down)
            row, column = np.uint64(y + down), np.uint64(x + across)
            alpha, by_alpha, by_seen = images.alpha[row, column], grads.alpha[row, column], grads.seen[row, column]
            # Expected depth is a ratio of two sums, whose shares of the total cancel.
            owed = by_alpha * alpha + by_seen * images.seen[row, column]
            for channel in range(3):
                state[first + rows.RED + channel, lane] = grads.rgb[row, column, channel]
                owed += grads.rgb[row, column, channel] * images.rgb[row, column, channel]
            by_depth = grads.depth[row, column] / max(alpha, np.float32(MIN_DIVISOR))
            by_alpha -= by_depth * images.depth[row, column]
            state[first + rows.LIGHT, lane] = 1
            state[first + rows.DEPTH, lane] = by_depth
            state[first + rows.GUESSED, lane] = by_alpha
            state[first + rows.SEEN, lane] = by_alpha + by_seen
            state[first + rows.OWED, lane] = owed
