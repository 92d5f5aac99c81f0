"""How well each row of a table matches a query, from 0 to 1. No row's match depends on another."""

import math
from collections.abc import Sequence

import numpy as np

from casegraph.core.postings import Floats, Rows
from casegraph.index.query import Query, QueryCondition
from casegraph.index.table import Column, Table

HALF_MATCH_GAP = 2
"""Two numbers match by a half when they are this far apart, once scaled. By judgement."""


def single_match(condition: QueryCondition, table: Table) -> Floats:
    """How well each row meets one condition."""
    match = np.full(table.size, condition.unknown)
    column = table.columns.get(condition.name)
    if column is None:
        return match
    if condition.number is not None:
        centre, spread = condition.scale.centre, condition.scale.spread
        aim = math.asinh((condition.number - centre) / spread)
        match[column.rows] = number_match(column, centre, spread, aim)
    elif condition.keys:
        covered = table.terms.total(condition.keys, condition.key_weights, table.size)
        brevity = np.sqrt(_size_ratio(len(condition.keys), column.sizes))
        match[column.rows] = covered[column.rows] * brevity
    else:
        # An empty list matches only another.
        match[column.rows] = (column.sizes == 0) & np.isnan(column.numbers)
    return match


def number_matches(conditions: Sequence[QueryCondition], column: Column) -> Floats:
    """Many numbers' matches at once, by condition and cell."""
    asked = np.array([(each.number, each.scale.centre, each.scale.spread) for each in conditions])
    numbers, centres, spreads = asked.T
    # NumPy's arcsinh can differ in the last bit from the one that `single_match` uses.
    aims = np.array([math.asinh(each) for each in ((numbers - centres) / spreads).tolist()])
    return number_match(column, centres[:, None], spreads[:, None], aims[:, None])


def condition_match(query: Query, table: Table) -> Floats:
    total = np.zeros(table.size)
    for condition in query.conditions:
        total += condition.weight * single_match(condition, table)
    return total


def keyword_match(query: Query, table: Table) -> Floats:
    """The share of the question's grams that a row holds, a little less if it says much else."""
    if not len(query.grams):
        return np.zeros(table.size)
    covered = table.text.grams.total(query.grams, query.gram_weights, table.size)
    # A fourth root, by judgement: a text sixteen times as long as the question keeps half.
    brevity: Floats = np.sqrt(np.sqrt(_size_ratio(len(query.grams), table.text.sizes)))
    return covered * brevity


def embedding_match(query: Query, table: Table, rows: Rows) -> Floats:
    """The cosine, or 0 where that is negative."""
    vectors = table.text.vectors
    if not query.embedding_share or not vectors.width:
        return np.zeros(len(rows))
    return vectors.cosines(rows, query.codes, query.scale).clip(0, 1)


def gap_match(gap: Floats) -> Floats:
    """A Cauchy curve of the gap between scaled numbers."""
    return 1 / (1 + gap * gap / HALF_MATCH_GAP**2)


def number_match(
    column: Column, centre: float | Floats, spread: float | Floats, aim: float | Floats
) -> Floats:
    gap = np.arcsinh((column.numbers - centre) / spread) - aim
    # A word where a number was asked for is NaN here, and fmax makes it no match.
    match: Floats = np.fmax(gap_match(gap), 0)
    return match


def _size_ratio(asked: int, held: Rows) -> Floats:
    """Below 1 for the rows that hold more keys than were asked for."""
    ratio: Floats = asked / np.maximum(held, asked)
    return ratio
