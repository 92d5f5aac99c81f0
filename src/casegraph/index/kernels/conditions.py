"""An upper bound on how well each row matches the conditions."""

import math
from typing import Any

import numpy as np
from numba import types

from casegraph.index.kernels.types import FLOATS, INTS, LONGS, POSTINGS, array, kernel
from casegraph.index.table import BUCKETS

CELLS = types.Tuple((LONGS, INTS, FLOATS, INTS))
"""Where each column starts, and each cell's row, number and count of terms."""
WISHES = types.Tuple((array(types.float64, 2), LONGS, LONGS, FLOATS))
"""Each wish's weight, match if unknown, number (or NaN), centre and spread; where its terms start; keys; weights."""


@kernel()
def place_of(keys: Any, key: int) -> Any:
    at = np.searchsorted(keys, key)
    return at if at < len(keys) and keys[at] == key else -1


@kernel()
def _scaled(wish: Any, number: float) -> Any:
    return math.asinh((number - wish[3]) / wish[4])


@kernel()
def _closeness(gap: float) -> Any:
    return 1 / (1 + gap * gap / 4) if gap == gap else 0.0


@kernel()
def number_match(wish: Any, number: float) -> Any:
    return _closeness(_scaled(wish, number) - _scaled(wish, wish[2]))


@kernel(CELLS, POSTINGS, array(types.uint8), array(types.float64, 2), WISHES, LONGS, types.int64)
def condition_bounds(
    cells: Any, terms: Any, codes: Any, edges: Any, wishes: Any, columns: Any, size: int
) -> Any:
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
        wish, column, has_terms = (
            about[number],
            columns[number],
            firsts[number] < firsts[number + 1],
        )
        if column < 0:
            continue
        start, end = starts[column], starts[column + 1]
        is_number, unknown = not np.isnan(wish[2]), wish[1] if end - start < size else 0.0
        gains[:] = wish[0] * ((0 if is_number or has_terms else 1) - unknown)
        aim = _scaled(wish, wish[2])
        for bucket in range(BUCKETS * is_number):
            nearest = min(max(wish[2], edges[column, bucket]), edges[column, bucket + 1])
            gains[bucket] = wish[0] * (_closeness(_scaled(wish, nearest) - aim) - unknown)
        own = codes[start:end]
        if end - start < size:
            for cell in range(end - start):
                bounds[rows[start + cell]] += gains[own[cell]]
        elif is_number or not has_terms:
            for row in range(np.uint64(size)):
                bounds[row] += gains[own[row]]
        last_term = firsts[number] if is_number else firsts[number + 1]
        for term in range(firsts[number], last_term):
            at = place_of(keys, wanted[term])
            if at >= 0:
                gain = np.float32(wish[0] * weights[term])
                for holder in key_rows[key_starts[at] : key_starts[at + 1]]:
                    bounds[np.uint32(holder)] += gain
    return bounds
