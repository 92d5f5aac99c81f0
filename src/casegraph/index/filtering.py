"""Which rows of a part pass a filter."""

import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from casegraph.core.keys import id_key
from casegraph.core.postings import Mask
from casegraph.core.terms import Reading, read, term
from casegraph.core.values import microseconds
from casegraph.index.part import Part
from casegraph.index.query import Clause, Filter
from casegraph.index.segment import agent_key, type_key
from casegraph.index.table import Column, Table, condition_key

_BOUNDS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}


def passing_rows(wanted: Filter, part: Part) -> Mask:
    segment, table = part.segment, part.segment.table
    episodes = part.confirmed if wanted.confirmed else part.alive
    if wanted.exclude is not None:
        episodes = episodes.copy()
        episodes[part.positions([id_key(wanted.exclude)])] = False
    if len(segment.catalog.duplicates):
        episodes = episodes.copy()
        episodes[segment.catalog.duplicates] = False
    mask = segment.by_row(episodes)
    if wanted.confirmed or not wanted.late_steps:
        mask[segment.catalog.late_rows] = False
    if wanted.since:
        mask &= segment.row_time >= microseconds(wanted.since)
    if wanted.until:
        mask &= segment.row_time < microseconds(wanted.until)
    if wanted.agent is not None:
        mask &= _marked(table, table.terms.holding(agent_key(wanted.agent)))
    if wanted.decision_type is not None:
        mask &= _marked(table, table.terms.holding(type_key(wanted.decision_type)))
    for clause in wanted.clauses:
        column = table.columns.get(clause.name)
        if column is None:
            return np.zeros(table.size, bool)
        satisfied = _satisfied(clause, column, table)
        is_full = len(satisfied) == table.size
        mask &= satisfied if is_full else _marked(table, column.rows[satisfied])
    return mask


def _satisfied(clause: Clause, column: Column, table: Table) -> Mask:
    """Which of the rows that know the condition pass. A row that lacks it never does."""

    def holds_all(terms: Collection[str]) -> Mask:
        keys = [condition_key(clause.name, each) for each in terms]
        found = np.ones(table.size, bool)
        for key in keys:
            found &= _marked(table, table.terms.holding(key))
        return found if len(column.rows) == table.size else found[column.rows]

    def equals(reading: Reading) -> Mask:
        found: Mask = (
            np.isnan(column.numbers) if reading.number is None else column.numbers == reading.number
        )
        found &= column.sizes == len(reading.terms)
        return found & holds_all(reading.terms) if reading.terms else found

    if clause.operator in _BOUNDS:
        passed: Mask = _BOUNDS[clause.operator](column.numbers, clause.operand)
        return passed
    if clause.operator == "ne":
        return ~equals(read(clause.operand))
    if clause.operator == "has":
        tags = clause.operand if isinstance(clause.operand, list) else [clause.operand]
        return holds_all({term(tag) for tag in tags}) | equals(read(clause.operand))
    passed = np.zeros(len(column.rows), bool)
    for value in clause.operand:
        passed |= equals(read(value))
    return passed


def _marked(table: Table, rows: Any) -> Mask:
    mask = np.zeros(table.size, bool)
    mask[rows] = True
    return mask
