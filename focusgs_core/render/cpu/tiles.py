"""Listing the footprints that touch each tile, nearest first.

An entry of a list is one int64: the bits of the depth, which order as the depth does, above the footprint's row.
"""

import numpy as np

from focusgs_core.render.cpu.layout import BOTTOM, DEPTH, FIRST_SLOT, LEFT, RIGHT, TILE_BLOCKS, TOP
from focusgs_core.simd.compiling import inlined, kernel
from focusgs_core.simd.words import bit_length

Share = tuple[int, int, int]  # the start, stop and step of the tiles that one job takes
ROW_MASK = 2**32 - 1
MOST_DIGIT_BITS = 11


@inlined
def tile_span(footprints: np.ndarray, row: int) -> tuple[int, int, int, int]:
    """Left, right, top and bottom, inclusive."""
    at = np.uint64(row)
    return (
        int(footprints[at, LEFT]) // TILE_BLOCKS,
        int(footprints[at, RIGHT]) // TILE_BLOCKS,
        int(footprints[at, TOP]) // TILE_BLOCKS,
        int(footprints[at, BOTTOM]) // TILE_BLOCKS,
    )


@kernel
def count_entries(footprints: np.ndarray, start: int, end: int, counts: np.ndarray) -> None:
    for row in range(start, end):
        left, right, top, bottom = tile_span(footprints, row)
        if left == right and top == bottom:
            counts[np.uint64(top), np.uint64(left)] += 1
            continue
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                counts[np.uint64(y), np.uint64(x)] += 1


@kernel
def write_entries(
    footprints: np.ndarray, words: np.ndarray, start: int, end: int, slot: int, places: np.ndarray, entries: np.ndarray
) -> None:
    """Fill each tile's list from its place on. `words` is `footprints` as uint32.

    A footprint also gets a run of slots, one a tile, where the backward pass can leave its gradient without a lock.
    """
    for row in range(start, end):
        left, right, top, bottom = tile_span(footprints, row)
        entry = np.int64(words[np.uint64(row), DEPTH]) << 32 | row
        words[np.uint64(row), FIRST_SLOT] = slot
        for y in range(top, bottom + 1):
            x = left
            while True:
                place = places[np.uint64(y), np.uint64(x)]
                entries[np.uint64(place)] = entry
                places[np.uint64(y), np.uint64(x)] = place + 1
                slot += 1
                x += 1
                if x > right:
                    break


@kernel
def sort_entries(entries: np.ndarray, bounds: np.ndarray, tiles: Share, spare: np.ndarray, counts: np.ndarray) -> None:
    """A stable radix sort of each tile's list, over only those bits in which its depths differ."""
    for tile in range(tiles[0], tiles[1], tiles[2]):
        source = entries[bounds[tile] : bounds[tile + 1]]
        size = len(source)
        if size < 2:
            continue
        target = spare[:size]
        lowest = highest = source[0]
        for i in range(size):
            lowest, highest = min(lowest, source[i]), max(highest, source[i])
        lowest &= ~ROW_MASK
        key_bits = bit_length((highest - lowest) >> 32 | 1)
        # More buckets than entries would cost more to clear than they save.
        passes = -(-key_bits // min(max(bit_length(size) - 1, 4), MOST_DIGIT_BITS))
        digit_bits = -(-key_bits // passes)
        mask = (1 << digit_bits) - 1
        for shift in range(32, 32 + key_bits, digit_bits):
            for digit in range(mask + 1):
                counts[digit] = 0
            for i in range(size):
                counts[np.uint64((source[i] - lowest) >> shift & mask)] += 1
            place = 0
            for digit in range(mask + 1):
                counts[digit], place = place, place + counts[digit]
            for i in range(size):
                bucket = np.uint64((source[i] - lowest) >> shift & mask)
                target[counts[bucket]] = source[i]
                counts[bucket] += 1
            source, target = target, source
        if passes % 2:
            for i in range(size):
                target[i] = source[i]
