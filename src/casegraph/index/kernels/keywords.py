"""The total weight of the asked grams that a row holds: a bound for all, and the sum for one.

A rare gram's weight is added to each row of its list. Common grams are added from their bitmaps, a
group at a time: their weights are rounded up to levels that fit one byte together, so that one
instruction serves 64 rows.
"""

from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from casegraph.index.kernels.arguments import ABSENT, Grams, KeywordSums
from casegraph.index.kernels.compiling import allocating, inlined, outlined
from casegraph.index.kernels.instructions import LINE, WORD_BITS, add_levels, prefetch
from casegraph.index.packed_grams import ROWS_MOVED, SHORT_STEPS

_GROUP = 16
"""By judgement: a larger group is quicker to add, but its levels are coarser."""
_LEVELS_OF_A_GROUP = 255 - _GROUP
"""A byte, less the one that rounding up may add for each gram."""
_WORDS_AT_A_TIME = LINE // WORD_BITS
_BYTES_OF_A_WORD = WORD_BITS // 8


@allocating
def _places_of(keys: Any, wanted: Any) -> Any:
    """Binary searches that take their steps together, so that their waits for memory overlap."""
    places = np.zeros(len(wanted), np.int64)
    span = len(keys)
    while span > 1:
        half = span >> 1
        span -= half
        for at in range(len(wanted)):
            # A product, because a branch here would be mispredicted half of the time.
            places[at] += half * (keys[np.uint64(places[at] + half)] <= wanted[at])
            prefetch(keys, places[at] + (span >> 1))
    for at in range(len(wanted)):
        if len(keys) == 0 or keys[places[at]] != wanted[at]:
            places[at] = ABSENT
    return places


@allocating
def _needed_words(needed: Any, words: int) -> Any:
    """The first word of each run of 64 rows in which one is needed."""
    found = np.empty(words // _WORDS_AT_A_TIME, np.int64)
    count = 0
    for word in range(0, words - 1, _WORDS_AT_A_TIME):
        bits = 0
        for byte in needed[word * _BYTES_OF_A_WORD : (word + _WORDS_AT_A_TIME) * _BYTES_OF_A_WORD]:
            bits |= byte
        if bits:
            found[count] = word
            count += 1
    return found[:count]


@allocating
def _add_common(sums: Any, bitmaps: Any, starts: Any, weights: Any, count: int, needed: Any) -> Any:
    """Adds the first `count` grams, and returns by how much each one's weight was rounded up."""
    words = bitmaps.shape[1]
    needed_words = _needed_words(needed, words)
    excess = np.zeros(count, np.int64)
    levels = np.zeros(_GROUP, np.uint8)
    for first in range(0, count, _GROUP):
        unit = weights[first : first + _GROUP].sum() // _LEVELS_OF_A_GROUP + 1
        for at in range(_GROUP):
            levels[at] = (weights[first + at] + unit - 1) // unit
            if first + at < count:
                excess[first + at] = levels[at] * unit - weights[first + at]
        group_starts = to_fixed_tuple(starts[first:], _GROUP)
        group_levels = to_fixed_tuple(levels, _GROUP)
        for word in needed_words:
            # Each bitmap is elsewhere in memory, so two of the next group's are sent for meanwhile.
            coming = np.uint64(first + _GROUP + word % _GROUP)
            prefetch(bitmaps, starts[coming] + word)
            prefetch(bitmaps, starts[coming + np.uint64(1)] + word)
            add_levels(sums, bitmaps, word, group_starts, group_levels, unit)
    if words % _WORDS_AT_A_TIME:
        last = words - 1
        for gram in range(count):
            bits = bitmaps.reshape(-1)[starts[gram] + last]
            for bit in range(WORD_BITS):
                sums[WORD_BITS * last + bit] += _bit(bits, bit) * (weights[gram] + excess[gram])
    return excess


@inlined
def _bit(word: int, position: int) -> Any:
    return (word >> position) & 1


@outlined
def keyword_bounds(grams: Grams, asked_keys: Any, weights: Any, needed: Any) -> Any:
    """A `KeywordSums` without its bitmaps. It holds for the rows whose bit is set in `needed`."""
    places = _places_of(grams.keys, asked_keys)
    for place in places:
        prefetch(grams.starts, place)
    for place in places:
        if place != ABSENT:
            for step in range(grams.starts[place], grams.starts[place + 1], LINE):
                prefetch(grams.steps, step)

    words = grams.bitmaps.shape[1]
    sums = np.zeros(words * WORD_BITS, np.uint32)
    # These have room to fill up the last group, and to prefetch for one beyond it.
    common_starts = np.zeros(len(asked_keys) + 2 * _GROUP, np.int64)
    common_weights = np.zeros(len(asked_keys) + _GROUP, np.int64)
    bitmap_of = _places_of(grams.common, places)
    common = 0
    for at in range(len(asked_keys)):
        place, weight = places[at], weights[at]
        if place == ABSENT:
            continue
        start, end = np.uint64(grams.starts[place]), np.uint64(grams.starts[place + 1])
        if start == end:
            common_starts[common] = bitmap_of[at] * words
            common_weights[common] = weight
            common += 1
        row = np.uint64(0)
        for step in range(start, end):
            byte = grams.steps[step]
            if byte < SHORT_STEPS:
                row += np.uint64(byte)
                sums[row] += weight
            else:
                row += np.uint64(ROWS_MOVED[byte])
    excess = _add_common(sums, grams.bitmaps, common_starts, common_weights, common, needed)
    return sums, common_starts[:common], excess


@inlined
def exact_sum(sums: KeywordSums, row: int) -> Any:
    """It is of integers, so it is the same however the row's part grouped the grams."""
    total = np.int64(sums.bounds[row])
    words = sums.bitmaps.reshape(-1)
    word, position = row // WORD_BITS, row % WORD_BITS
    for gram in range(len(sums.bitmap_starts)):
        bits = words[np.uint64(sums.bitmap_starts[gram] + word)]
        total -= _bit(bits, position) * sums.excess[gram]
    return total
