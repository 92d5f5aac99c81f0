"""The JSON form of a question."""

from collections.abc import Mapping
from typing import Any

from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.graph_model.inputs import Case

_ASKED = ("text", "scene", "conditions", "where", "k")
_KNOWN = {*_ASKED, *Case.model_fields, "trajectory"}


def question_fields(case: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for `recall` or `diagnose`. A question is a case whose cause is never read."""
    unknown = case.keys() - _KNOWN
    if unknown:
        name = min(unknown)
        raise InvalidInputError(f"{name}: is not a known field.{did_you_mean(name, _KNOWN)}")
    asked = {name: case[name] for name in _ASKED if case.get(name) is not None}
    fields = {**defaults, **asked}
    for name in ("conditions", "where"):
        if defaults.get(name) and isinstance(fields[name], Mapping):
            fields[name] = {**defaults[name], **fields[name]}
    return fields
