"""Lays out a query and a part as the kernels' arguments."""

import math
from typing import Any

import numpy as np

from casegraph.core.byte_vectors import Codes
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
from casegraph.index.packed_grams import PackedGrams
from casegraph.index.part import Part
from casegraph.index.query import Query
from casegraph.index.scanning import GRAM_WEIGHT_UNITS
from casegraph.index.sketch import packed
from casegraph.index.table import SPAN

PartArrays = tuple[tuple[Any, ...], ...]
"""The fields of a part's `Episodes`, `Texts`, `Grams`, `Cells` and `Buckets`."""


def arrays_of(part: Part) -> PartArrays:
    return part.remembered("kernel arrays", lambda: _arrays_of(part))


def _arrays_of(part: Part) -> PartArrays:
    segment, table = part.segment, packed(part.segment.table)
    catalog, cells, sketch = segment.catalog, table.cells, table.sketch
    vectors, grams = table.text.vectors, table.text.grams
    assert sketch and isinstance(grams, PackedGrams), "The table is packed"
    spans = table.spans.reshape(-1).view(SPAN)
    groups = (
        Episodes(segment.episode_of, catalog.first_row, catalog.cause, segment.row_time),
        Texts(vectors.coarse, vectors.fine, vectors.scales, vectors.errors, table.text.sizes),
        Grams(grams.keys, grams.starts, grams.steps, grams.common, grams.bitmaps),
        Cells(spans, cells.rows, cells.numbers, cells.sizes, *table.terms.arrays),
        Buckets(sketch.codes, sketch.edges),
    )
    return tuple(map(tuple, groups))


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


def asked_text(query: Query) -> AskedText:
    gram_weights = np.rint(query.gram_weights * GRAM_WEIGHT_UNITS).astype(np.uint32)
    codes = query.codes if query.embedding_share else query.codes[:0]
    return AskedText(
        share=float(query.text_share),
        embedding_share=float(query.embedding_share),
        gram_count=float(len(gram_weights)),
        gram_weight=float(gram_weights.sum(dtype=np.int64) or 1),
        codes=_in_alternate_lines(codes),
        code_total=float(codes.sum()),
        scale=query.scale,
        gram_keys=query.grams,
        gram_weights=gram_weights,
    )


def without_vector(asked: AskedText) -> AskedText:
    return asked._replace(codes=asked.codes[:0], code_total=0.0)


def _in_alternate_lines(codes: Codes) -> Codes:
    """A line of the first half, then one of the second, and so on, as a row's nibbles unpack."""
    half = (len(codes) + 1) // 2
    lines = math.ceil(half / LINE)
    halves = np.zeros((2, lines * LINE), np.int8)
    first, second = halves
    first[:half] = codes[:half]
    second[: len(codes) - half] = codes[half:]
    return halves.reshape(2, lines, LINE).transpose(1, 0, 2).ravel()
