"""Builds a table's sketch."""

from typing import Any

import numpy as np
from numba import types

from casegraph.index.kernels.types import FLOATS, INTS, LONGS, array, kernel
from casegraph.index.table import BUCKETS, Sketch, Table

_SAMPLE = 4096
_COMMON = 32
"""A gram that one row in this many holds is quicker to add up from a bitmap than from a list of rows."""
_LEAST_ROWS = 256


def sketch_of(table: Table) -> Sketch:
    grams = table.text.grams
    return Sketch(
        *_bucketed(table.cells.numbers, table.starts),
        *_quantised(table.text.vectors),
        *_bitmaps(grams.starts, grams.rows, table.size),
    )


@kernel(types.int64)
def step_for(width: int) -> Any:
    """The best for sixteen levels of normally spread numbers. Any other spread only makes the measured error larger."""
    return 0.335 / np.sqrt(max(width, 1))


@kernel(FLOATS, LONGS)
def _bucketed(numbers: Any, starts: Any) -> Any:
    codes, edges = (
        np.full(len(numbers), BUCKETS, np.uint8),
        np.zeros((len(starts) - 1, BUCKETS + 1)),
    )
    for column in range(len(starts) - 1):
        own = numbers[starts[column] : starts[column + 1]]
        own = own[~np.isnan(own)]
        if len(own):
            sample = np.sort(own[:: len(own) // _SAMPLE + 1].copy())
            for bucket in range(1, BUCKETS):
                edges[column, bucket] = sample[bucket * len(sample) // BUCKETS]
            edges[column, 0], edges[column, BUCKETS] = own.min(), own.max()
            for cell in range(starts[column], starts[column + 1]):
                if not np.isnan(numbers[cell]):
                    codes[cell] = np.searchsorted(edges[column, 1:BUCKETS], numbers[cell])
    return codes, edges


@kernel(array(types.float32, 2))
def _quantised(vectors: Any) -> Any:
    """Four bits a number: the first half of a vector in the low ones of its bytes, and the second in the high."""
    width = vectors.shape[1]
    half, levels = (width + 1) // 2, np.zeros(width + 1, np.uint8)
    small, errors = np.zeros((len(vectors), half), np.uint8), np.zeros(len(vectors), np.float32)
    step = step_for(width)
    for row in range(len(vectors)):
        error = 0.0
        for at in range(width):
            level = min(max(np.floor(vectors[row, at] / step + 8), 0.0), 15.0)
            levels[at] = np.uint8(level)
            error += (vectors[row, at] - (level - 7.5) * step) ** 2
        for at in range(half):
            small[row, at] = levels[at] | levels[half + at] << 4
        errors[row] = np.sqrt(error)
    return small, errors


@kernel(LONGS, INTS, types.int64)
def _bitmaps(starts: Any, rows: Any, size: int) -> Any:
    places, count = np.full(len(starts) - 1, -1, np.int32), 0
    for gram in range(len(places)):
        if size >= _LEAST_ROWS and (starts[gram + 1] - starts[gram]) * _COMMON >= size:
            places[gram] = count
            count += 1
    bitmaps = np.zeros((count, (size + 31) // 32), np.uint32)
    for gram in range(len(places)):
        if places[gram] >= 0:
            for row in rows[starts[gram] : starts[gram + 1]]:
                bitmaps[places[gram], row >> 5] |= np.uint32(1 << (row & 31))
    return places, bitmaps
