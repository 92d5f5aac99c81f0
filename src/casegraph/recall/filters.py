"""Reads `where`, and puts it in the terms of the scenes that are asked."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from casegraph.core.terms import as_number, spelled_number, written_percentage
from casegraph.core.values import MAX_TAGS, checked_scalar, plain
from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.index.kinds import Kinds
from casegraph.index.query import Clause, Filter

_BOUNDS = ("gte", "gt", "lte", "lt")
OPERATORS = (*_BOUNDS, "in", "ne", "has")
_SPELLINGS = {
    **dict.fromkeys(["greater", "greater_than", "above", ">"], "gt"),
    **dict.fromkeys(["less", "less_than", "below", "<"], "lt"),
    **dict.fromkeys(["min", "ge", ">="], "gte"),
    **dict.fromkeys(["max", "le", "<="], "lte"),
    **dict.fromkeys(["not", "neq", "!="], "ne"),
    "contains": "has",
}


def in_terms_of(wanted: Filter, kinds: Kinds) -> Filter:
    """With the names and kinds of value that are held. A name that is not held is an error."""
    clauses = []
    for given, test, operand in wanted.clauses:
        # A spelling that only unconfirmed steps hold counts only where those may pass.
        is_exact = given in kinds.names and wanted.late_steps and not wanted.confirmed
        name = given if is_exact else kinds.spelling(given)
        if name not in kinds.names:
            hint = did_you_mean(name, kinds.names)
            raise InvalidInputError(f"where: no episode here has a condition {name!r}.{hint}")
        if test == "in":
            operand = [kinds.conformed(name, each) for each in operand]
        elif test in ("ne", "has"):
            operand = kinds.conformed(name, operand)
        else:
            operand = as_number(kinds.on_its_scale(name, operand))
        clauses.append(Clause(name, test, operand))
    return replace(wanted, clauses=tuple(clauses))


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
        # A percentage waits for `in_terms_of`, where the condition's scale is known.
        return number if written_percentage(operand) is None else operand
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
