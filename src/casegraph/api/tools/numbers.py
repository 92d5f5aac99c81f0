"""Numbers that a model spelled as text, such as "98%"."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from casegraph.api.tools.forms import Fields
from casegraph.case_files.tables.numbers import parse_number
from casegraph.core.terms import EXACT_IN_A_FLOAT, as_number
from casegraph.index.kinds import Kind, Kinds

_BOUNDS = ("gte", "gt", "lte", "lt")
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


def conditions_with_numbers(conditions: Fields, held: Callable[[], Kinds]) -> Fields:
    """`held` is called only if some text could be a number, as it may have to load the scene."""
    if not any(_could_be_number(value) for value in conditions.values()):
        return conditions
    kinds = held()
    return {name: _reader(str(name), kinds)(value) for name, value in conditions.items()}


def filters_with_numbers(filters: Fields, held: Callable[[], Kinds]) -> Fields:
    return {
        name: _test_with_numbers(test, _reader(str(name), held())) for name, test in filters.items()
    }


def kinds_of(conditions: Mapping[str, Any]) -> Kinds:
    """The kinds in which these were stored. Text counts as a word, whatever it spells."""
    stored = (Kind(name, isinstance(value, int | float)) for name, value in conditions.items())
    return Kinds(confirmed=frozenset(), unconfirmed=frozenset(stored))


def _test_with_numbers(test: Any, reader: Callable[[Any], Any]) -> Any:
    if not isinstance(test, Mapping):
        return reader(test)
    operands = {}
    for operator, operand in test.items():
        if operator in _BOUNDS:
            operands[operator] = _number(operand)
        elif operator == "in" and isinstance(operand, list):
            operands[operator] = [reader(each) for each in operand]
        else:
            operands[operator] = reader(operand)
    return operands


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
