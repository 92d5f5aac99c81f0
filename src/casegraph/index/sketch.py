"""Packs a large table: small on disk, and with what the kernels need to bound their scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casegraph.index.packed_grams import PackedGrams
from casegraph.index.table import BUCKETS, Column, Sketch, Table

_EDGE_SAMPLE = 4096
"""Numbers from which a column's buckets are chosen: about 64 a bucket."""


def packed(table: Table) -> Table:
    if isinstance(table.text.grams, PackedGrams):
        return table
    text = replace(table.text, grams=PackedGrams.of(table.text.grams, table.size))
    shared = _with_shared_cells(table)
    return replace(shared, text=text, sketch=_sketch_of(shared))


def _with_shared_cells(table: Table) -> Table:
    """Most columns have a cell in every row, and either no numbers or no terms."""
    columns = table.columns.values()
    if not columns:
        return table
    rows, row_starts = _each_once([column.rows for column in columns])
    numbers, number_starts = _each_once([column.numbers for column in columns])
    sizes, size_starts = _each_once([column.sizes for column in columns])
    lengths = [len(column.rows) for column in columns]
    spans = np.column_stack([lengths, row_starts, number_starts, size_starts])
    return replace(table, spans=spans, cells=Column(rows, numbers, sizes))


def _each_once(arrays: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], list[int]]:
    """The distinct ones end to end, and where each of `arrays` starts there."""
    start_of: dict[bytes, int] = {}
    starts, end = [], 0
    for array in arrays:
        start = start_of.setdefault(array.tobytes(), end)
        starts.append(start)
        end = max(end, start + len(array))
    return np.frombuffer(b"".join(start_of), arrays[0].dtype), starts


def _sketch_of(table: Table) -> Sketch:
    numbers = table.cells.numbers
    codes = np.full(len(numbers), BUCKETS, np.uint8)
    edges = np.zeros((len(table.names), BUCKETS + 1))
    for column, (length, _, start, _) in enumerate(table.spans.tolist()):
        cells = start + np.flatnonzero(~np.isnan(numbers[start : start + length]))
        if not len(cells):
            continue
        own = numbers[cells]
        sample = np.sort(own[:: len(own) // _EDGE_SAMPLE + 1])
        inner_edges = sample[np.arange(1, BUCKETS) * len(sample) // BUCKETS]
        edges[column] = own.min(), *inner_edges, own.max()
        codes[cells] = inner_edges.searchsorted(own)
    return Sketch(codes, edges)
