"""The forms in which models send arguments, read into those that the Python API takes.

A model that must fill in every field writes null, `[null]` or a blank for what it does not know.
Some clients send an object as JSON inside a string. A strict schema cannot describe a map with
free keys, so conditions and filters come as lists too.
"""

import json
from collections.abc import Mapping
from typing import Any

from casegraph.core.validation import Model, checked
from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.graph_model.models import WORKED

Fields = dict[str, Any]
EQUALS = "eq"
"""The operator of a listed filter that a map writes as a bare value."""

_NOTHING = ("", "null")
_DEEPEST = 4
"""No argument has structure below this, so validation refuses whatever lies deeper."""


class _Verdict(Model):
    worked: bool | None = None
    success: bool | None = None


def is_absent(value: Any, depth: int = 0) -> bool:
    """Whether it is null or blank, or a list or object that holds nothing else.

    An empty list inside another value is something: it says that a condition has no tags.
    """
    value = _decoded(value)
    if isinstance(value, str):
        return value.strip() in _NOTHING
    if isinstance(value, Mapping):
        value = list(value.values()) or [None]
    if isinstance(value, list):
        says_no_tags = depth > 0 and not value
        if says_no_tags or depth >= _DEEPEST:
            return False
        return all(is_absent(item, depth + 1) for item in value)
    return value is None


def object_of(given: Any) -> Any:
    """An object without its absent fields, or None if it has no others."""
    value = _decoded(given)
    if not isinstance(value, Mapping):
        return None if is_absent(value) else value
    return {name: item for name, item in value.items() if not is_absent(item)} or None


def list_of(given: Any) -> list[Any]:
    """A list without its absent items. A lone item is a list of one."""
    value = _decoded(given)
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if not is_absent(item)]


def objects_of(given: Any) -> list[Any]:
    objects = map(object_of, list_of(given))
    return [each for each in objects if each is not None]


def outcome_of(given: Any) -> Any:
    """The arguments of `observe`. `worked` is another name for `success`, and may stand alone."""
    outcome = object_of(given)
    if outcome is None:
        return None
    if not isinstance(outcome, dict):
        raise InvalidInputError('An outcome is an object, such as {"worked": false}.')
    said = {name: outcome.pop(name) for name in _Verdict.model_fields if name in outcome}
    verdicts = set(checked(_Verdict, said).model_dump(exclude_none=True).values())
    if not verdicts:
        return outcome
    if len(verdicts) > 1:
        raise InvalidInputError("worked and success disagree. Give only worked.")
    (worked,) = verdicts
    if "metric" not in outcome and "value" not in outcome:
        outcome = {"id": WORKED, "metric": WORKED, "value": worked, **outcome}
    return {**outcome, "success": worked}


def conditions_of(given: Any) -> Fields:
    """From a map, or from a list of objects with a `name` and a `value`."""
    value = _decoded(given)
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        pairs = [(each["name"], each.get("value")) for each in _entries(value, ("name", "value"))]
    conditions: Fields = {}
    for name, raw in pairs:
        known = value_of(raw)
        if known is None:
            continue
        if name in conditions and conditions[name] != known:
            raise InvalidInputError(f"{name!r} is given twice. Give several tags as one list.")
        conditions[name] = known
    return conditions


def filters_of(given: Any) -> Fields:
    """From a map, or from a list of objects with a `name`, an `operator` and a `value`."""
    value = _decoded(given)
    if not isinstance(value, Mapping):
        value = _listed_filters(value)
    filters = {name: _test_of(test) for name, test in value.items()}
    return {name: test for name, test in filters.items() if test is not None}


def step_of(given: Any) -> Any:
    """A step or an incident in a graph's state, which is often a model's output as it came."""
    fields = object_of(given)
    if not isinstance(fields, Mapping):
        return fields
    readers = {"conditions": conditions_of, "evidence": objects_of, "outcome": outcome_of}
    return {
        name: readers[name](value) if name in readers else value for name, value in fields.items()
    }


def _listed_filters(given: Any) -> dict[str, Fields]:
    filters: dict[str, Fields] = {}
    for entry in _entries(given, ("name", "operator", "value")):
        name = entry["name"]
        operator = str(entry.get("operator", EQUALS))
        operand = value_of(entry.get("value"))
        if operand is None:
            continue
        if operator == EQUALS:
            operator, operand = "in", [operand]
        elif operator in ("in", "has"):
            operand = list_of(operand)
        tests = filters.setdefault(name, {})
        if operator == "has":
            tests[operator] = tests.get(operator, []) + operand
        elif tests.setdefault(operator, operand) != operand:
            raise InvalidInputError(
                f"{name!r} has that test twice. For alternatives, use in with a list."
            )
    return filters


def _test_of(given: Any) -> Any:
    test = _decoded(given)
    if not isinstance(test, Mapping):
        return value_of(test)
    operands = {operator: value_of(operand) for operator, operand in test.items()}
    known = {operator: operand for operator, operand in operands.items() if operand is not None}
    return known or None


def _entries(given: Any, fields: tuple[str, ...]) -> list[Fields]:
    entries = []
    for entry in map(_decoded, list_of(given)):
        if not isinstance(entry, Mapping):
            raise InvalidInputError(f"must be a list of objects with {', '.join(fields)}")
        unknown = [str(field) for field in entry if field not in fields]
        if unknown:
            hint = did_you_mean(unknown[0], fields) or f" Use {', '.join(fields)}."
            raise InvalidInputError(f"{unknown[0]!r} is not a known field.{hint}")
        if is_absent(entry.get("name")) and is_absent(entry.get("value")):
            continue
        if is_absent(entry.get("name")) or not isinstance(entry["name"], str):
            raise InvalidInputError("each item needs a name")
        entries.append({field: item for field, item in entry.items() if item not in (None, "")})
    return entries


def value_of(given: Any) -> Any:
    """A condition's or a fact's value, or None. An empty list is a value: there are no tags."""
    value = _decoded(given)
    if isinstance(value, list):
        tags = list_of(value)
        return None if value and not tags else tags
    # A word that happens to be a JSON object, such as a response's body, is still a word.
    return None if is_absent(given) else given


def _decoded(given: Any) -> Any:
    """The list or object that a string holds as JSON. Anything else is returned as it came."""
    if not isinstance(given, str) or not given.lstrip().startswith(("[", "{")):
        return given
    try:
        return json.loads(given)
    except (ValueError, RecursionError):
        return given
