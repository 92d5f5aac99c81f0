"""An upper bound on each row's sum of gram weights, and the exact sum of any one row."""

from typing import Any

import numpy as np
from numba import types
from numba.np.unsafe.ndarray import to_fixed_tuple

from casegraph.index.kernels.instructions import LINE, add_levels, prefetch
from casegraph.index.kernels.types import INTS, LONGS, POSTINGS, array, kernel

_BITMAPS = array(types.uint32, 2)
ROUNDED = types.Tuple((_BITMAPS, LONGS, LONGS))
"""The bitmaps; where each of the question's starts in them; and by how much its weight was rounded up."""
_GROUP = 16


@kernel()
def _places_of(keys: Any, wanted: Any) -> Any:
    """Binary searches that take their steps together, so that their waits for memory overlap."""
    found, span = np.zeros(len(wanted), np.int64), len(keys)
    while span > 1:
        half = span >> 1
        span -= half
        for n in range(len(wanted)):
            found[n] += half * (keys[np.uint64(found[n] + half)] <= wanted[n])
            prefetch(keys, found[n] + (span >> 1))
    for n in range(len(wanted)):
        if not span or keys[found[n]] != wanted[n]:
            found[n] = -1
    return found


@kernel()
def _add_common(sums: Any, bitmaps: Any, firsts: Any, weights: Any, count: int, needed: Any) -> Any:
    """The weights of a group are rounded up to levels that fit one byte together, so 64 rows are added at once."""
    words, excess = bitmaps.shape[1], np.zeros(count, np.int64)
    active, live = np.empty(words // 2 + 1, np.int64), 0
    for pair in range(words // 2):
        active[live], wanted = 2 * pair, 0
        for eight in needed[8 * pair : 8 * pair + 8]:
            wanted |= eight
        live += wanted != 0
    levels = np.zeros(_GROUP, np.uint8)
    for n in range(0, count, _GROUP):
        unit = weights[n : n + _GROUP].sum() // (255 - _GROUP) + 1
        for at in range(_GROUP):
            levels[at] = (weights[n + at] + unit - 1) // unit
            if n + at < count:
                excess[n + at] = levels[at] * unit - weights[n + at]
        own_firsts, own_levels = to_fixed_tuple(firsts[n:], _GROUP), to_fixed_tuple(levels, _GROUP)
        for word in active[:live]:
            # Each bitmap is elsewhere in memory, so the next group's are sent for while these are added.
            coming = np.uint64(n + _GROUP + word % _GROUP)
            prefetch(bitmaps, firsts[coming] + word)
            prefetch(bitmaps, firsts[coming + np.uint64(1)] + word)
            add_levels(sums, bitmaps, word, own_firsts, own_levels, unit)
    if words % 2:
        for n in range(count):
            last = bitmaps.reshape(-1)[firsts[n] + words - 1]
            for bit in range(32):
                sums[32 * (words - 1) + bit] += (last >> bit & 1) * (weights[n] + excess[n])
    return excess


@kernel(POSTINGS, INTS, _BITMAPS, LONGS, array(types.uint32), array(types.uint8))
def keyword_bounds(
    postings: Any, places: Any, bitmaps: Any, grams: Any, weights: Any, needed: Any
) -> Any:
    """The bounds, which hold for the rows whose bit is set in `needed`, and the last two parts of `ROUNDED`."""
    keys, starts, rows = postings
    sums, count, found = np.zeros(bitmaps.shape[1] * 32, np.uint32), 0, _places_of(keys, grams)
    firsts, shares = (
        np.zeros(len(grams) + 2 * _GROUP, np.int64),
        np.zeros(len(grams) + _GROUP, np.int64),
    )
    for at in found:
        prefetch(places, at)
        prefetch(starts, at)
    for at in found:
        if at >= 0 and places[at] < 0:
            for cell in range(starts[at], starts[at + 1], LINE // 4):
                prefetch(rows, cell)
    for number in range(len(grams)):
        at, weight = found[number], weights[number]
        if at >= 0 and places[at] >= 0:
            firsts[count], shares[count] = places[at] * bitmaps.shape[1], weight
            count += 1
        elif at >= 0:
            for cell in range(np.uint64(starts[at]), np.uint64(starts[at + 1])):
                sums[np.uint32(rows[cell])] += weight
    return sums, firsts[:count], _add_common(sums, bitmaps, firsts, shares, count, needed)


@kernel()
def exact_sum(sums: Any, rounded: Any, row: int) -> Any:
    """It is of integers, so it is the same however the row's part grouped the grams."""
    bitmaps, firsts, excess = rounded
    total, words = np.int64(sums[row]), bitmaps.reshape(-1)
    for n in range(len(firsts)):
        total -= (words[np.uint64(firsts[n] + (row >> 5))] >> (row & 31) & 1) * excess[n]
    return total
