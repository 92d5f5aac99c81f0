"""The JSON forms of a question and of costs."""

from collections.abc import Mapping
from typing import Any

from casegraph.core.validation import Model
from casegraph.errors import InvalidInputError, did_you_mean
from casegraph.graph_model.curation import Cost
from casegraph.graph_model.inputs import Case
from casegraph.telemetry.sources import KINDS, split_telemetry

_ASKED = ("text", "scene", "conditions", "where", "k")
_OF_A_DIAGNOSIS = ("failed", "worked", "ruled_out", "findings", "empty", "costs")
_KNOWN = {*_ASKED, *_OF_A_DIAGNOSIS, *KINDS, *Case.model_fields, "trajectory"}


class SceneCosts(Model):
    costs: dict[str, Cost]


def question_fields(case: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for `recall` or `diagnose`. A question is a case whose cause is never read.

    `defaults` has a key for each argument that is taken. A list or a map adds to its default.
    """
    unknown = case.keys() - _KNOWN
    if unknown:
        name = min(unknown)
        raise InvalidInputError(f"{name}: is not a known field.{did_you_mean(name, _KNOWN)}")
    fields = dict(defaults)
    for name in (*_ASKED, *_OF_A_DIAGNOSIS):
        if name in defaults and case.get(name) is not None:
            fields[name] = _added_to(defaults[name], case[name])
    shared = {kind: defaults.get(kind) for kind in KINDS}
    telemetry = telemetry_fields(shared | dict(case))
    return fields | {name: value for name, value in telemetry.items() if name in defaults}


def telemetry_fields(case: Mapping[str, Any]) -> dict[str, Any]:
    """Its telemetry, with the time of the alert. Without telemetry, a case's time is not read."""
    _, telemetry = split_telemetry(case)
    if telemetry and case.get("time") is not None:
        return {**telemetry, "time": case["time"]}
    return telemetry


def _added_to(default: Any, given: Any) -> Any:
    if isinstance(default, Mapping) and isinstance(given, Mapping):
        return {**default, **given}
    if isinstance(default, list) and isinstance(given, list):
        return [*default, *given]
    return given
