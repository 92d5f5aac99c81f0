"""Builds the coarse copies of a table from which the kernels bound their scores."""

import math

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Postings, Rows
from casegraph.index.table import BUCKETS, Sketch, Table

LEVELS = 16
"""Of one number of a vector, in four bits."""
CODE_MIDPOINT = (LEVELS - 1) / 2
_BEST_STEP = 0.335
"""The step at which 16 even levels round a unit normal variable with the least squared error."""
_EDGE_SAMPLE = 4096
"""Numbers from which a column's buckets are chosen: about 32 a bucket."""
_ROWS_IN_A_WORD = 32
"""A gram that one row in this many holds is quicker to add up from a bitmap than from a list."""
_LEAST_ROWS_FOR_BITMAPS = 256
_ROWS_AT_A_TIME = 1024
"""So that the float64 copy of the vectors stays in the processor's cache."""


def sketch_of(table: Table) -> Sketch:
    codes, edges = _bucketed(table)
    vectors, errors = _quantised(table.text.vectors)
    bitmap_of, bitmaps = _bitmaps(table.text.grams, table.size)
    return Sketch(codes, edges, vectors, errors, bitmap_of, bitmaps)


def step_for(width: int) -> float:
    """For a unit vector. Numbers that are not normally spread only raise its measured error."""
    return _BEST_STEP / math.sqrt(max(width, 1))


def _bucketed(table: Table) -> tuple[NDArray[np.uint8], Floats]:
    numbers, starts = table.cells.numbers, table.starts
    codes = np.full(len(numbers), BUCKETS, np.uint8)
    edges = np.zeros((len(table.names), BUCKETS + 1))
    for column in range(len(table.names)):
        cells = np.arange(starts[column], starts[column + 1])
        cells = cells[~np.isnan(numbers[cells])]
        if not len(cells):
            continue
        own = numbers[cells]
        sample = np.sort(own[:: len(own) // _EDGE_SAMPLE + 1])
        inner_edges = sample[np.arange(1, BUCKETS) * len(sample) // BUCKETS]
        edges[column] = own.min(), *inner_edges, own.max()
        codes[cells] = inner_edges.searchsorted(own)
    return codes, edges


def _quantised(vectors: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """A vector's first half is in the low four bits of its bytes, and its second in the high."""
    count, width = vectors.shape
    half, step = (width + 1) // 2, step_for(width)
    levels = np.zeros((count, 2 * half), np.uint8)
    errors = np.zeros(count, np.float32)
    for start in range(0, count, _ROWS_AT_A_TIME):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        exact = vectors[rows].astype(np.float64)
        level = np.floor(exact / step + LEVELS / 2).clip(0, LEVELS - 1)
        levels[rows, :width] = level
        errors[rows] = np.linalg.norm(exact - (level - CODE_MIDPOINT) * step, axis=1)
    return levels[:, :half] | (levels[:, half:] << 4), errors


def _bitmaps(grams: Postings, size: int) -> tuple[Rows, NDArray[np.uint32]]:
    is_common = np.diff(grams.starts) * _ROWS_IN_A_WORD >= size
    common = np.flatnonzero(is_common & (size >= _LEAST_ROWS_FOR_BITMAPS))
    bitmap_of = np.full(len(grams.keys), -1, np.int32)
    bitmap_of[common] = np.arange(len(common))
    words = math.ceil(size / _ROWS_IN_A_WORD)
    bitmaps = np.zeros((len(common), words), np.uint32)
    for number, gram in enumerate(common):
        bits = np.zeros(words * _ROWS_IN_A_WORD, bool)
        bits[grams.rows[grams.starts[gram] : grams.starts[gram + 1]]] = True
        bitmaps[number] = np.packbits(bits, bitorder="little").view("<u4")
    return bitmap_of, bitmaps
