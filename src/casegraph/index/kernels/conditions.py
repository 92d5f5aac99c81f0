"""How well rows match the asked conditions: a bound for every row, and the exact match of one.

The match is that of `index.matching`.
"""

import math
from typing import Any

import numpy as np

from casegraph.index.kernels.arguments import ABSENT, AskedConditions, Buckets, Cells
from casegraph.index.kernels.compiling import allocating, inlined, outlined
from casegraph.index.kernels.instructions import LINE, add_looked_up, prefetch
from casegraph.index.matching import HALF_MATCH_GAP
from casegraph.index.table import BUCKETS

_FEWEST_ROWS = 8 * BUCKETS
"""With fewer, scoring the buckets costs about as much as scoring the rows. By judgement."""
_FLOAT32_ROUNDING = 1e-6
"""More than one addition can lose, of float32 numbers below 1."""
_LEVELS = 254
"""Of a gain in a byte, which leaves room to round it up."""
_CELLS_AHEAD = 32 * LINE
"""How early a column's buckets are sent for, to hide the wait for memory. By judgement."""
_NEGLIGIBLE = 0.02
"""Of the mean weight. A lighter condition is not read, and is bounded by a full match."""


@inlined
def _place_of(keys: Any, key: int) -> Any:
    at = np.searchsorted(keys, key)
    return at if at < len(keys) and keys[at] == key else ABSENT


@inlined
def _scaled(condition: Any, number: float) -> Any:
    return math.asinh((number - condition.centre) / condition.spread)


@inlined
def _number_match(gap: float) -> Any:
    """The gap is NaN where the row holds a word."""
    return 0.0 if math.isnan(gap) else 1 / (1 + gap * gap / HALF_MATCH_GAP**2)


@inlined
def _is_in_every_row(cells: Cells, column: int, size: int) -> Any:
    return cells.spans[column].length == size


@inlined
def _is_negligible(asked: AskedConditions, at: int) -> Any:
    return asked.each[at].weight * len(asked.each) < _NEGLIGIBLE


@allocating
def term_spans(cells: Cells, asked: AskedConditions) -> Any:
    """By asked term, where its holders start and end in `cells.term_rows`."""
    starts = np.zeros(len(asked.term_keys), np.int64)
    ends = np.zeros(len(asked.term_keys), np.int64)
    for term in range(len(asked.term_keys)):
        at = _place_of(cells.term_keys, asked.term_keys[term])
        if at != ABSENT:
            starts[term] = cells.term_starts[at]
            ends[term] = cells.term_starts[at + 1]
    return starts, ends


@inlined
def _fill_gains(gains: Any, condition: Any, edges: Any, counted: float) -> None:
    """By bucket, the most that a cell adds to its row, which already has the match `counted`.

    The last bucket is that of cells with no number. What terms add is left to the caller.
    """
    is_number = not math.isnan(condition.number)
    is_empty_list = not is_number and condition.first_term == condition.end_term
    gains[:] = condition.weight * ((1 if is_empty_list else 0) - counted)
    if is_number:
        aim = _scaled(condition, condition.number)
        for bucket in range(BUCKETS):
            nearest = min(max(condition.number, edges[bucket]), edges[bucket + 1])
            match = _number_match(_scaled(condition, nearest) - aim)
            gains[bucket] = condition.weight * (match - counted)


@inlined
def _add_gains(bounds: Any, bucket_of: Any, gains: Any, levels: Any, weight: float) -> None:
    """For a column that every row has. Its gains, from 0 to `weight`, are rounded up to bytes."""
    for bucket in range(len(gains)):
        levels[bucket] = int(min(np.float64(gains[bucket]) / weight, 1.0) * _LEVELS)
    in_whole_lines = len(bounds) - len(bounds) % LINE
    for row in range(0, in_whole_lines, LINE):
        prefetch(bucket_of, row + _CELLS_AHEAD)
        add_looked_up(bounds, bucket_of, row, levels, weight / _LEVELS)
    for row in range(in_whole_lines, len(bounds)):
        bounds[row] += gains[bucket_of[row]]


@outlined
def condition_bounds(
    cells: Cells, buckets: Buckets, asked: AskedConditions, columns: Any, size: int
) -> Any:
    """By row. `columns` has the table's column of each asked condition.

    A number matches at best as the nearest point of its bucket does, and tags as if the row held
    no others.
    """
    if size < _FEWEST_ROWS:
        return np.ones(size, np.float32)

    # Every row starts as if it lacked each condition that some row lacks.
    base = _FLOAT32_ROUNDING * (1 + len(asked.each) + len(asked.term_keys))
    for at in range(len(columns)):
        if _is_negligible(asked, at):
            base += asked.each[at].weight
        elif columns[at] == ABSENT or not _is_in_every_row(cells, columns[at], size):
            base += asked.each[at].weight * asked.each[at].unknown
    bounds = np.full(size, base, np.float32)

    gains = np.zeros(BUCKETS + 1, np.float32)
    levels = np.zeros(LINE, np.uint8)
    holder_starts, holder_ends = term_spans(cells, asked)
    for at in range(len(columns)):
        condition, column = asked.each[at], columns[at]
        if column == ABSENT or _is_negligible(asked, at):
            continue
        span = cells.spans[column]
        bucket_of = buckets.of_number[span.numbers : span.numbers + span.length]
        by_terms = math.isnan(condition.number) and condition.first_term < condition.end_term
        if not _is_in_every_row(cells, column, size):
            _fill_gains(gains, condition, buckets.edges[column], condition.unknown)
            for cell in range(span.length):
                bounds[cells.rows[span.rows + cell]] += gains[bucket_of[cell]]
        elif not by_terms:
            _fill_gains(gains, condition, buckets.edges[column], 0.0)
            _add_gains(bounds, bucket_of, gains, levels, condition.weight)
        if by_terms:
            for term in range(condition.first_term, condition.end_term):
                gain = np.float32(condition.weight * asked.term_weights[term])
                for holder in cells.term_rows[holder_starts[term] : holder_ends[term]]:
                    bounds[np.uint32(holder)] += gain
    return bounds


@inlined
def condition_match(
    cells: Cells, asked: AskedConditions, columns: Any, spans: Any, row: int, size: int
) -> Any:
    """`spans` come from `term_spans`."""
    holder_starts, holder_ends = spans
    total = 0.0
    for at in range(len(columns)):
        condition = asked.each[at]
        terms = condition.end_term - condition.first_term
        cell = _cell_of(cells, columns[at], row, size)
        if cell == ABSENT:
            total += condition.weight * condition.unknown
            continue
        span = cells.spans[columns[at]]
        number = cells.numbers[span.numbers + cell]
        term_count = cells.term_counts[span.sizes + cell]
        if not math.isnan(condition.number):
            gap = _scaled(condition, number) - _scaled(condition, condition.number)
            match = _number_match(gap)
        elif terms:
            covered = 0.0
            for term in range(condition.first_term, condition.end_term):
                holders = cells.term_rows[holder_starts[term] : holder_ends[term]]
                if _place_of(holders, row) != ABSENT:
                    covered += asked.term_weights[term]
            match = covered * math.sqrt(terms / max(term_count, terms))
        else:
            is_empty_list = term_count == 0 and math.isnan(number)
            match = 1.0 if is_empty_list else 0.0
        total += condition.weight * match
    return total


@inlined
def _cell_of(cells: Cells, column: int, row: int, size: int) -> Any:
    """The row's place among the column's cells."""
    if column == ABSENT:
        return ABSENT
    span = cells.spans[column]
    if span.length == size:
        return row
    return _place_of(cells.rows[span.rows : span.rows + span.length], row)
