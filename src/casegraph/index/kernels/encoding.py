"""Lays out a query and a part as the kernels' arguments."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats
from casegraph.index.kernels.arguments import (
    CONDITION,
    AskedConditions,
    AskedText,
    Buckets,
    Cells,
    Episodes,
    Grams,
    Texts,
)
from casegraph.index.kernels.instructions import LINE
from casegraph.index.part import Part
from casegraph.index.query import Query
from casegraph.index.sketch import sketch_of, step_for

_LARGEST_CODE = 127
"""Of a signed byte."""
_NEARLY_ZERO = 1e-30
"""Gives a vector of zeros a step to be divided by."""


class PartArrays(NamedTuple):
    episodes: Episodes
    texts: Texts
    grams: Grams
    cells: Cells
    buckets: Buckets


def arrays_of(part: Part) -> PartArrays:
    return part.remembered("kernel arrays", lambda: _arrays_of(part))


def _arrays_of(part: Part) -> PartArrays:
    segment, table = part.segment, part.segment.table
    catalog, text, cells = segment.catalog, table.text, table.cells
    sketch = table.sketch or sketch_of(table)
    return PartArrays(
        Episodes(segment.episode_of, catalog.first_row, catalog.cause, segment.row_time),
        Texts(text.vectors, sketch.vectors, sketch.errors, text.sizes),
        Grams(*text.grams.arrays, sketch.bitmap_of, sketch.bitmaps),
        Cells(table.starts, cells.rows, cells.numbers, cells.sizes, *table.terms.arrays),
        Buckets(sketch.codes, sketch.edges),
    )


def asked_conditions(query: Query) -> AskedConditions:
    records = []
    keys: list[int] = []
    for each in query.conditions:
        number = np.nan if each.number is None else each.number
        terms = len(keys), len(keys) + len(each.keys)
        scale = each.scale
        records.append((each.weight, each.unknown, number, scale.centre, scale.spread, *terms))
        keys += each.keys
    weights = np.concatenate([np.zeros(0), *(each.key_weights for each in query.conditions)])
    return AskedConditions(np.array(records, CONDITION), np.array(keys, np.int64), weights)


def asked_text(query: Query, gram_weights: NDArray[np.uint32], *, with_vector: bool) -> AskedText:
    vector = query.vector if with_vector and query.embedding_share else query.vector[:0]
    # A row's byte holds two numbers, so an odd width is padded.
    padded: Floats = np.append(vector, np.zeros(len(vector) % 2))
    step = max(np.abs(padded).max(initial=0), _NEARLY_ZERO) / _LARGEST_CODE
    codes = np.rint(padded / step)
    return AskedText(
        share=float(query.text_share),
        embedding_share=float(query.embedding_share),
        gram_count=float(len(gram_weights)),
        gram_weight=float(gram_weights.sum(dtype=np.int64) or 1),
        vector=np.ascontiguousarray(vector),
        codes=_in_alternate_lines(codes),
        code_total=float(codes.sum()),
        step=float(step * step_for(len(vector))),
        error=float(np.linalg.norm(padded - codes * step)),
    )


def _in_alternate_lines(codes: Floats) -> NDArray[np.int8]:
    """A line of the first half, then one of the second, and so on, as a row's nibbles unpack."""
    half = len(codes) // 2
    lines = math.ceil(half / LINE)
    halves = np.zeros((2, lines * LINE), np.int8)
    halves[:, :half] = codes.reshape(2, half)
    return halves.reshape(2, lines, LINE).transpose(1, 0, 2).ravel()
