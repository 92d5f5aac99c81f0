"""How well each row of a table matches a query. No row's match depends on any other row."""

import math

import numpy as np

from casegraph.core.postings import Floats, Rows
from casegraph.index.query import Query, QueryCondition
from casegraph.index.table import Table


def single_match(condition: QueryCondition, table: Table) -> Floats:
    """How well each row meets one condition, from 0 to 1."""
    match = np.full(table.size, condition.unknown)
    column = table.columns.get(condition.name)
    if column is None:
        return match
    if condition.number is not None:
        centre, spread = condition.scale.centre, condition.scale.spread
        gap = np.arcsinh((column.numbers - centre) / spread) - math.asinh(
            (condition.number - centre) / spread
        )
        # A word where a number was asked for is NaN here, and fmax makes it no match.
        match[column.rows] = np.fmax(1 / (1 + gap * gap / 4), 0)
    elif condition.keys:
        covered = table.terms.total(condition.keys, condition.key_weights, table.size)[column.rows]
        match[column.rows] = covered * np.sqrt(
            len(condition.keys) / np.maximum(column.sizes, len(condition.keys))
        )
    else:
        match[column.rows] = (column.sizes == 0) & np.isnan(column.numbers)
    return match


def condition_match(query: Query, table: Table) -> Floats:
    total = np.zeros(table.size)
    for condition in query.conditions:
        total += condition.weight * single_match(condition, table)
    return total


def keyword_match(query: Query, table: Table) -> Floats:
    """The share of the question's grams that each row holds, lessened a little where the row says much else."""
    if not len(query.grams):
        return np.zeros(table.size)
    covered = table.text.grams.total(query.grams, query.gram_weights, table.size)
    brevity: Floats = np.sqrt(
        np.sqrt(len(query.grams) / np.maximum(table.text.sizes, len(query.grams)))
    )
    return covered * brevity


def embedding_match(query: Query, table: Table, rows: Rows, *, exact: bool) -> Floats:
    """Cosine, floored at 0. BLAS rounds a row by its place in the matrix, so the exact form sums each row alone."""
    if not query.embedding_share or not table.text.vectors.shape[1]:
        return np.zeros(len(rows))
    vectors = table.text.vectors
    if exact:
        cosine = (vectors[rows].astype(np.float64) * query.vector).sum(axis=1)
    else:
        cosine = (
            (vectors @ query.vector)[rows]
            if 4 * len(rows) > len(vectors)
            else vectors[rows] @ query.vector
        )
    clipped: Floats = cosine.astype(np.float64).clip(0, 1)
    return clipped
