"""Compares an observed state with the expected one."""

import json
import operator
from collections.abc import Iterator
from typing import Any

from casegraph.core.values import is_number
from casegraph.graph_model.inputs import canonical

_BOUNDS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}


def differences(expected: Any, observed: Any, name: str = "the state") -> Iterator[str]:
    """An observed object may hold more than was expected.

    An object of bounds, such as `{"gte": 3}`, is a range.
    """
    if isinstance(expected, dict) and isinstance(observed, dict):
        for key, wanted in expected.items():
            if key in observed:
                yield from differences(wanted, observed[key], key)
            else:
                yield f"{key} was not observed"
    elif not _satisfies(observed, expected):
        yield f"{name} is {shown(observed)}, not {shown(expected)}"


def shown(value: Any) -> str:
    return json.dumps(canonical(value), ensure_ascii=False, sort_keys=True)


def _satisfies(observed: Any, expected: Any) -> bool:
    if _is_range(expected) and is_number(observed):
        return all(_BOUNDS[test](observed, bound) for test, bound in expected.items())
    return shown(expected) == shown(observed)


def _is_range(value: Any) -> bool:
    if not isinstance(value, dict) or not value:
        return False
    return all(test in _BOUNDS and is_number(bound) for test, bound in value.items())
