"""Matches a question's hundreds of numbers in a few passes, where one for each would cost more.

The result is `condition_match`'s to the last bit, as each row's sum is taken in the same order.
"""

import math
from collections.abc import Sequence

import numpy as np

from casegraph.core.postings import Floats
from casegraph.index.matching import condition_match, number_match, single_match
from casegraph.index.query import Query, QueryCondition
from casegraph.index.table import Table

# All by judgement.
_FEWEST_CONDITIONS = 24
_MOST_ROWS = 256
"""In a longer column, the arithmetic outweighs the calls."""
_CELLS_AT_A_TIME = 1 << 15
"""They stay in the processor's cache."""


def batched_condition_match(query: Query, table: Table) -> Floats:
    if len(query.conditions) < _FEWEST_CONDITIONS or table.size > _MOST_ROWS:
        return condition_match(query, table)
    total = np.zeros(table.size)
    at_a_time = _CELLS_AT_A_TIME // table.size
    for start in range(0, len(query.conditions), at_a_time):
        batch = query.conditions[start : start + at_a_time]
        weighted = np.array([each.weight for each in batch])[:, None] * _matches(batch, table)
        weighted[0] += total
        # Unlike `sum`, this adds strictly in order.
        total = weighted.cumsum(axis=0)[-1]
    return total


def _matches(conditions: Sequence[QueryCondition], table: Table) -> Floats:
    """By condition and row."""
    matches = np.empty((len(conditions), table.size))
    matches[:] = np.array([each.unknown for each in conditions])[:, None]
    with_number, places, scaling = [], [], []
    for at, condition in enumerate(conditions):
        place = table.places.get(condition.name)
        if place is None:
            continue
        if condition.number is None:
            matches[at] = single_match(condition, table)
            continue
        centre, spread = condition.scale.centre, condition.scale.spread
        with_number.append(at)
        places.append(place)
        scaling.append((centre, spread, math.asinh((condition.number - centre) / spread)))
    if with_number:
        cells, starts = table.end_to_end(places)
        lengths = np.diff(starts, append=len(cells.rows))
        centres, spreads, aims = np.repeat(np.array(scaling, float).T, lengths, axis=1)
        owners = np.repeat(with_number, lengths)
        matches[owners, cells.rows] = number_match(cells, centres, spreads, aims)
    return matches
