"""Values that a model spelled as text: numbers such as "98%", and missing ones such as "N/A"."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from casegraph.api.compact import clipped
from casegraph.api.tools.forms import Fields
from casegraph.case_files.tables.markers import is_marker, is_sure_marker
from casegraph.case_files.tables.numbers import parse_number
from casegraph.core.names import name_key
from casegraph.core.terms import EXACT_IN_A_FLOAT, as_number, written_percentage
from casegraph.errors import InvalidInputError
from casegraph.index.kinds import Kind, Kinds
from casegraph.index.percentages import PERCENT

_BOUNDS = ("gte", "gt", "lte", "lt")
_COMPARISON = re.compile(r"\s*([<>≤≥≠]|!?=)|.*\d\s*\.\.")
"""Starts as ">0.8" or "0.6..0.7" does."""
_QUANTITY = re.compile(
    r"""
      .*[%％]                             # 98%
    | -?\d{1,3}(,\d{3})+(\.\d+)?          # 1,200
    | -?\d+(\.\d+[eE][-+]?|[eE][-+])\d+   # 1.5e3 and 1e-3, but not 12e3, which may be a hash
    | -?0?\.\d*[1-9]                      # .5
    """,
    re.VERBOSE,
)


def quantity(value: Any) -> Any:
    """The number that text plainly spells. A code, such as "2.10" or "007", stays a word."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if as_number(text) is None and not _QUANTITY.fullmatch(text):
        return value
    return _number(value)


def plain_number(value: Any) -> Any:
    """As `quantity`, for a value whose unit is given apart: there "98%" must not become 0.98."""
    is_percentage = isinstance(value, str) and value.rstrip().endswith(("%", "％"))
    return value if is_percentage else quantity(value)


def read_conditions(conditions: Fields, held: Callable[[], Kinds]) -> Fields:
    """With numbers as numbers, and without what is missing, which must not replace what is known.

    `held` is called only if a value's meaning depends on it, as it may have to load the scene.
    """
    is_in_doubt = has_markers(conditions) or any(map(_could_be_number, conditions.values()))
    kinds = held() if is_in_doubt else Kinds.of(())
    known = {}
    for name, given in conditions.items():
        value = _without_markers(given, among_numbers=_holds_numbers(str(name), kinds))
        if value is not None:
            known[name] = _reader(str(name), kinds)(_on_its_scale(str(name), value, kinds))
    return known


def without_markers_over(known: Mapping[str, Any], given: Fields) -> Fields:
    """Where an episode knows a number or a boolean, any marker is missing, whatever its scene."""
    measured = {
        name_key(name) for name, value in known.items() if isinstance(value, bool | int | float)
    }
    return {
        name: value
        for name, value in given.items()
        if not (_is_marker(value) and name_key(str(name)) in measured)
    }


def has_markers(conditions: Fields) -> bool:
    return any(map(_is_marker, conditions.values()))


def read_filters(filters: Fields, held: Callable[[], Kinds]) -> Fields:
    return {name: _read_test(str(name), test, held()) for name, test in filters.items()}


def kinds_as_first_read(stored: Mapping[str, Any], given: Fields) -> Kinds:
    """The kinds under which a repeat of `given` comes out as it was `stored` the first time."""
    kinds = {Kind(name, isinstance(value, int | float)) for name, value in stored.items()}
    stored_keys = {name_key(name) for name in stored}
    for name, value in given.items():
        was_left_out = _is_marker(value) and name_key(str(name)) not in stored_keys
        if was_left_out:
            kinds.add(Kind(str(name), is_number=True))
    # A percentage that was stored as written must meet a condition that runs to 100 again.
    stored_by_key = {name_key(name): value for name, value in stored.items()}
    to_a_hundred = {}
    for name, value in given.items():
        percentage, key = written_percentage(value), name_key(str(name))
        if percentage and percentage == stored_by_key.get(key):
            to_a_hundred[key] = [np.array([max(abs(percentage), PERCENT)])]
    return Kinds(
        confirmed=frozenset(),
        unconfirmed=frozenset(kinds),
        numbers_of=lambda name: to_a_hundred.get(name_key(name), ()),
    )


def _without_markers(value: Any, *, among_numbers: bool) -> Any:
    """None if it is missing. As in a file, "unknown" or "NA" is a word unless among numbers."""
    if isinstance(value, list) and value:
        tags = [tag for tag in value if not is_sure_marker(tag)]
        return tags or None
    if not isinstance(value, str):
        return value
    is_missing = is_marker if among_numbers else is_sure_marker
    return None if is_missing(value.strip()) else value


def _read_test(name: str, test: Any, kinds: Kinds) -> Any:
    if not isinstance(test, Mapping):
        return _read_operand(name, test, kinds)
    operands = {}
    for operator, operand in test.items():
        if operator in _BOUNDS:
            operands[operator] = _number(_on_its_scale(name, operand, kinds))
        elif operator == "in" and isinstance(operand, list):
            operands[operator] = [_read_operand(name, each, kinds) for each in operand]
        else:
            operands[operator] = _read_operand(name, operand, kinds)
    return operands


def _read_operand(name: str, given: Any, kinds: Kinds) -> Any:
    """A word is refused where it could only be meant as a number, since it would match nothing."""
    operand = _reader(name, kinds)(_on_its_scale(name, given, kinds))
    if not isinstance(operand, str) or not _holds_numbers(name, kinds):
        return operand
    if kinds.holds_only_numbers(kinds.spelling(name)) or _COMPARISON.match(operand):
        raise InvalidInputError(
            f"where: {name!r} holds numbers, and {clipped(operand)!r} is not one. "
            "To compare, give the operator gt, gte, lt, lte or ne, and a bare number: "
            f'[{{"name": "{name}", "operator": "gt", "value": 0.8}}].'
        )
    return operand


def _on_its_scale(name: str, value: Any, kinds: Kinds) -> Any:
    return kinds.on_its_scale(kinds.spelling(name), value)


def _holds_numbers(name: str, kinds: Kinds) -> bool:
    spelling = kinds.spelling(name)
    return spelling in kinds.names and not kinds.holds_only_words(spelling)


def _is_marker(value: Any) -> bool:
    return isinstance(value, str) and is_marker(value.strip())


def _reader(name: str, kinds: Kinds) -> Callable[[Any], Any]:
    """A new value is read as the scene holds that condition, so that the two compare."""
    spelling = kinds.spelling(name)
    if kinds.holds_only_numbers(spelling):
        return _number
    return _word if kinds.holds_only_words(spelling) else quantity


def _could_be_number(value: Any) -> bool:
    return isinstance(value, str) and not isinstance(_number(value), str)


def _number(value: Any) -> Any:
    """Any spelling of a number as that number, unless it is too long to be held exactly."""
    number = parse_number(value.strip(), ".") if isinstance(value, str) else None
    if number is None or abs(number) >= EXACT_IN_A_FLOAT:
        return value
    return number


def _word(value: Any) -> Any:
    return value
