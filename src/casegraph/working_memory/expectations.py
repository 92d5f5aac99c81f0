"""Compares an observed state with the expected one."""

import json
import operator
from collections.abc import Iterator
from typing import Any

from casegraph.graph_model.inputs import canonical

_BOUNDS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}


def differences(expected: Any, observed: Any, name: str = "the state") -> Iterator[str]:
    """An observed object may hold more than was expected. An object of bounds, such as `{"gte": 3}`, is a range."""
    if _is_range(expected) and _is_number(observed):
        if all(_BOUNDS[test](observed, bound) for test, bound in expected.items()):
            return
    elif isinstance(expected, dict) and isinstance(observed, dict):
        for key, wanted in expected.items():
            yield from (
                differences(wanted, observed[key], key)
                if key in observed
                else [f"{key} was not observed"]
            )
        return
    elif shown(expected) == shown(observed):
        return
    yield f"{name} is {shown(observed)}, not {shown(expected)}"


def shown(value: Any) -> str:
    return json.dumps(canonical(value), ensure_ascii=False, sort_keys=True)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_range(value: Any) -> bool:
    return (
        bool(value)
        and isinstance(value, dict)
        and all(k in _BOUNDS and _is_number(v) for k, v in value.items())
    )
