"""How callers say that they looked at a condition and found nothing, and how that is shown."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from casegraph.core.terms import term
from casegraph.core.values import MAX_CONDITIONS, Name, plain

NOTHING_FOUND = "nothing found"
"""The result of an empty check, wherever it is shown. So people and models type it back."""


def says_nothing_found(value: Any) -> bool:
    """Case and spacing do not matter, as in any other word."""
    return isinstance(value, str) and term(value) == NOTHING_FOUND


def said_to_be_empty(conditions: Mapping[str, Any]) -> list[str]:
    """The names of the conditions that are given as "nothing found"."""
    return [name for name, value in conditions.items() if says_nothing_found(value)]


def is_empty_result(result: Any) -> bool:
    """Whether a check found nothing: None, NaN, blank text, no tags, or the words for that."""
    value = plain(result)
    if isinstance(value, str):
        return not value.strip() or says_nothing_found(value)
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or value == []


def without(conditions: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    left_out = set(names)
    return {name: value for name, value in conditions.items() if name not in left_out}


def in_words(names: Iterable[str]) -> str:
    """Such as "leak, noise: nothing found"."""
    return f"{', '.join(names)}: {NOTHING_FOUND}"


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("must not be blank")
    return name


CheckedName = Annotated[Name, AfterValidator(_not_blank)]
EmptyChecks = Annotated[tuple[CheckedName, ...], Field(max_length=MAX_CONDITIONS)]
