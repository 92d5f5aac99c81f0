"""`where`, and the other filters that exclude decision points before anything is ranked."""

import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from casegraph.core.postings import Mask
from casegraph.core.terms import Reading, as_number, read, spelled_number, term
from casegraph.core.values import MAX_TAGS, checked_scalar, microseconds, plain
from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.index.kinds import Kinds
from casegraph.index.scene import Part
from casegraph.index.segment import agent_key, type_key
from casegraph.index.table import Column, Table, condition_key

_BOUNDS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}
OPERATORS = (*_BOUNDS, "in", "ne", "has")
_SPELLINGS = {
    **dict.fromkeys(["greater", "greater_than", "above", ">"], "gt"),
    **dict.fromkeys(["less", "less_than", "below", "<"], "lt"),
    **dict.fromkeys(["min", "ge", ">="], "gte"),
    **dict.fromkeys(["max", "le", "<="], "lte"),
    **dict.fromkeys(["not", "neq", "!="], "ne"),
    "contains": "has",
}


class Clause(NamedTuple):
    name: str
    operator: str
    operand: Any


@dataclass(frozen=True)
class Filter:
    clauses: tuple[Clause, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    agent: str | None = None
    decision_type: str | None = None
    confirmed: bool = False
    exclude: str | None = None
    late_steps: bool = True
    """Whether a step that was added after its episode's confirmation may pass."""

    def for_kinds(self, kinds: Kinds) -> "Filter":
        """The filter in terms of the conditions that are held. A name that is not among them is an error."""
        clauses = []
        for given, test, operand in self.clauses:
            # A spelling that only unconfirmed steps hold counts only where those may pass.
            is_exact = given in kinds.names and self.late_steps and not self.confirmed
            name = given if is_exact else kinds.spelling(given)
            if name not in kinds.names:
                hint = did_you_mean(name, kinds.names)
                raise InvalidInputError(f"where: no episode here has a condition {name!r}.{hint}")
            if test == "in":
                operand = [kinds.conformed(name, each) for each in operand]
            elif test in ("ne", "has"):
                operand = kinds.conformed(name, operand)
            clauses.append(Clause(name, test, operand))
        return replace(self, clauses=tuple(clauses))

    def passing(self, part: Part) -> Mask:
        """Which of the part's rows pass."""
        segment, table = part.segment, part.segment.table
        if self.exclude is not None:
            part = part.without([self.exclude])
        mask = part.confirmed if self.confirmed else part.alive
        mask = mask.copy() if table.size == len(mask) else mask[segment.episode_of]
        if self.confirmed or not self.late_steps:
            mask[segment.catalog.late_rows] = False
        if self.since:
            mask &= segment.row_time >= microseconds(self.since)
        if self.until:
            mask &= segment.row_time < microseconds(self.until)
        if self.agent is not None:
            mask &= _marked(table, table.terms.holding(agent_key(self.agent)))
        if self.decision_type is not None:
            mask &= _marked(table, table.terms.holding(type_key(self.decision_type)))
        for clause in self.clauses:
            column = table.columns.get(clause.name)
            if column is None:
                return np.zeros(table.size, bool)
            satisfied = _satisfied(clause, column, table)
            mask &= (
                satisfied
                if len(satisfied) == table.size
                else _marked(table, column.rows[satisfied])
            )
        return mask


def parse_where(where: Mapping[str, Any] | None) -> tuple[Clause, ...]:
    if where is None:
        return ()
    if not isinstance(where, Mapping):
        raise InvalidInputError(
            "where must map condition names to tests, such as {'load': {'gte': 0.6}}."
        )
    clauses = []
    for name, test in where.items():
        try:
            if not isinstance(name, str):
                raise ValueError("is not a condition's name")
            if not isinstance(test, Mapping):
                clauses.append(Clause(name, "in", [_value(test)]))
            elif not test:
                raise ValueError(f"names no operator; use {', '.join(OPERATORS)}")
            else:
                clauses += [
                    Clause(name, each, _operand(each, operand)) for each, operand in test.items()
                ]
        except ValueError as error:
            raise InvalidInputError(f"where: {name!r} {error}") from None
    return tuple(clauses)


def _operand(name: Any, operand: Any) -> Any:
    operand = plain(operand)
    if name in _BOUNDS:
        number = as_number(spelled_number(checked_scalar(operand)))
        if number is None:
            raise ValueError(f"needs a number for {name}, not {operand!r}")
        return number
    if name == "in":
        if not isinstance(operand, list) or len(operand) > MAX_TAGS:
            raise ValueError(f"needs a list of at most {MAX_TAGS:,} values for in")
        return [_value(each) for each in operand]
    if name in ("ne", "has"):
        return _value(operand)
    spelled = _SPELLINGS.get(str(name).lower().lstrip("$"))
    hint = f" Did you mean {spelled!r}?" if spelled else did_you_mean(str(name), OPERATORS)
    raise ValueError(
        f"has an unknown operator {name!r}.{hint} Use a bare value, or {', '.join(OPERATORS)}."
    )


def _value(given: Any) -> Any:
    value = plain(given)
    if isinstance(value, list) and len(value) > MAX_TAGS:
        raise ValueError(f"has more than {MAX_TAGS:,} tags")
    value = (
        [checked_scalar(tag) for tag in value] if isinstance(value, list) else checked_scalar(value)
    )
    str(value).encode()
    return value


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
