"""The two passes over every row: exact keyword sums, and an upper bound on the match of the conditions."""

import math
from typing import Any

import numpy as np
from numba import types

from casegraph.recall.compiled.instructions import prefetch
from casegraph.recall.compiled.types import FLOATS, INTS, LONGS, POSTINGS, array, kernel
from casegraph.recall.table import BUCKETS

CELLS = types.Tuple((LONGS, INTS, FLOATS, INTS))
"""Where each column starts, and each cell's row, number and count of terms."""
WISHES = types.Tuple((array(types.float64, 2), LONGS, LONGS, FLOATS))
"""Each wish's weight, match if unknown, number (or NaN), centre and spread; where its terms start; keys; weights."""
_WORDS_IN_CACHE = 2048
_BITS = 1 << np.arange(32, dtype=np.uint32)


@kernel()
def place_of(keys: Any, key: int) -> Any:
    at = np.searchsorted(keys, key)
    return at if at < len(keys) and keys[at] == key else -1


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
def number_match(wish: Any, number: float) -> Any:
    gap = math.asinh((number - wish[3]) / wish[4]) - math.asinh((wish[2] - wish[3]) / wish[4])
    return 1 / (1 + gap * gap / 4) if gap == gap else 0.0


@kernel()
def _if_set(word: Any, bit: Any, weight: Any) -> Any:
    return weight if np.uint32(word & bit) else np.uint32(0)


@kernel(POSTINGS, INTS, array(types.uint32, 2), LONGS, array(types.uint32), array(types.uint8))
def keyword_sums(postings: Any, places: Any, bitmaps: Any, grams: Any, weights: Any, needed: Any) -> Any:
    """Right for the rows whose bit is set in `needed`.

    The weights are integers, so a row's sum is the same in whatever order its part adds them.
    """
    keys, starts, rows = postings
    words = bitmaps.shape[1]
    sums, count = np.zeros(words * 32, np.uint32), 0
    common, shares = np.zeros(len(grams) + 4, np.uint64), np.zeros(len(grams) + 4, np.uint32)
    found = _places_of(keys, grams)
    for at in found[found >= 0]:
        prefetch(places, at)
        prefetch(rows, starts[at])
    for number in range(len(grams)):
        at = found[number]
        if at >= 0 and places[at] >= 0:
            common[count], shares[count] = places[at], weights[number]
            count += 1
        elif at >= 0:
            weight = weights[number]
            for cell in range(np.uint64(starts[at]), np.uint64(starts[at + 1])):
                sums[np.uint32(rows[cell])] += weight
    active, live, last = np.empty(words, np.uint64), 0, len(needed) - 1
    for place in range(words):
        active[live] = place
        eights = 4 * place, min(4 * place + 1, last), min(4 * place + 2, last), min(4 * place + 3, last)
        live += (needed[eights[0]] | needed[eights[1]] | needed[eights[2]] | needed[eights[3]]) != 0
    for first in range(0, live, _WORDS_IN_CACHE):
        for n in range(0, count, 4):
            one, two, three, four = shares[n], shares[n + 1], shares[n + 2], shares[n + 3]
            w, x, y, z = common[n], common[n + 1], common[n + 2], common[n + 3]
            for word in active[first : min(first + _WORDS_IN_CACHE, live)]:
                a, b, c, d = bitmaps[w, word], bitmaps[x, word], bitmaps[y, word], bitmaps[z, word]
                base = word * np.uint64(32)
                for lane in range(np.uint64(32)):
                    bit = _BITS[lane]
                    pair = _if_set(a, bit, one) + _if_set(b, bit, two)
                    other = _if_set(c, bit, three) + _if_set(d, bit, four)
                    sums[base + lane] += np.uint32(pair + other)
    return sums


@kernel(CELLS, POSTINGS, array(types.uint8), array(types.float64, 2), WISHES, LONGS, types.int64)
def condition_bounds(cells: Any, terms: Any, codes: Any, edges: Any, wishes: Any, columns: Any, size: int) -> Any:
    """A number matches at best as the nearest point of its bucket does, and tags as if the row held no others."""
    starts, rows = cells[0], cells[1]
    keys, key_starts, key_rows = terms
    about, firsts, wanted, weights = wishes
    if size < 4 * BUCKETS:
        return np.ones(size, np.float32)
    base = 1e-6 * (1 + len(about) + len(wanted))
    for number in range(len(about)):
        if columns[number] < 0 or starts[columns[number] + 1] - starts[columns[number]] < size:
            base += about[number, 0] * about[number, 1]
    bounds, gains = np.full(size, base, np.float32), np.zeros(BUCKETS + 1, np.float32)
    for number in range(len(about)):
        wish, column, has_terms = about[number], columns[number], firsts[number] < firsts[number + 1]
        if column < 0:
            continue
        start, end = starts[column], starts[column + 1]
        is_number, unknown = not np.isnan(wish[2]), wish[1] if end - start < size else 0.0
        gains[:] = wish[0] * ((0 if is_number or has_terms else 1) - unknown)
        for bucket in range(BUCKETS * is_number):
            nearest = min(max(wish[2], edges[column, bucket]), edges[column, bucket + 1])
            gains[bucket] = wish[0] * (number_match(wish, nearest) - unknown)
        own = codes[start:end]
        if end - start < size:
            for cell in range(end - start):
                bounds[rows[start + cell]] += gains[own[cell]]
        elif is_number or not has_terms:
            for row in range(size):
                bounds[row] += gains[own[row]]
        last_term = firsts[number] if is_number else firsts[number + 1]
        for term in range(firsts[number], last_term):
            at = place_of(keys, wanted[term])
            if at >= 0:
                gain = np.float32(wish[0] * weights[term])
                for holder in key_rows[key_starts[at] : key_starts[at + 1]]:
                    bounds[np.uint32(holder)] += gain
    return bounds
