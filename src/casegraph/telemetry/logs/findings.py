"""Turns what changed in logs into signals, traits and conditions."""

import math
import re
from datetime import datetime, timedelta

import pyarrow as pa

from casegraph.core.values import EPOCH
from casegraph.graph_model.signals import Signal, Traits
from casegraph.telemetry.logs.changes import CLEAR, Change, Trait, changes_in
from casegraph.telemetry.logs.conditions import conditions_of
from casegraph.telemetry.logs.events import Kind, events_in
from casegraph.telemetry.logs.rates import Counts, Stretches
from casegraph.telemetry.window import Found

_MOST_SIGNALS = 40
_MOST_SIGNALS_OF_A_COMPONENT = 6
_SAME_EVENT_US = 10_000
"""Lines that a component first prints within this time, and equally often, tell of one event."""
_NOUNS = {"error": "error", "warning": "warning", "info": "line"}
_NAME = re.compile(r"[A-Za-z][\w-]*[A-Za-z\d]")
_ERROR_TRAITS = (Trait.NEW_ERRORS, Trait.ROSE)


def found_in_logs(table: pa.Table, onset_us: int) -> Found:
    if not len(table):
        return Found()
    events = events_in(table, onset_us)
    counts = Counts.of(events, Stretches.of(events, onset_us))
    changes = changes_in(events, counts)
    clear = [change for change in changes if change.distance >= CLEAR]
    has_times = table["time"].null_count < len(table)
    signals = [_signal(each, counts.stretches, has_times) for each in _worth_telling(clear)]
    components = sorted({kind.component for kind in events.kinds} - {""})
    return Found(signals, conditions_of(events.kinds, counts, clear), _traits(components, changes))


def _worth_telling(changes: list[Change]) -> list[Change]:
    """Leaves out what another signal already says."""
    silent = {change.kind.component for change in changes if change.trait is Trait.SILENT}
    erring = {change.kind.component for change in changes if _is_of_one_error(change)}
    told: dict[str, list[Change]] = {}
    for change in changes:
        component = change.kind.component
        earlier = told.setdefault(component, [])
        is_repeated = (
            (change.trait is Trait.STOPPED and component in silent)
            or (change.trait is Trait.MORE_ERRORS and component in erring)
            or any(_are_one_event(change, other) for other in earlier)
        )
        if not is_repeated and len(earlier) < _MOST_SIGNALS_OF_A_COMPONENT:
            earlier.append(change)
    kept = [change for each in told.values() for change in each]
    return sorted(kept, key=lambda change: -change.distance)[:_MOST_SIGNALS]


def _is_of_one_error(change: Change) -> bool:
    return change.trait in _ERROR_TRAITS and change.kind.level == "error"


def _are_one_event(change: Change, other: Change) -> bool:
    return (
        other.kind.raised is not None
        and change.kind.raised is None
        and change.lines == other.lines
        and abs(change.time - other.time) <= _SAME_EVENT_US
    )


def _signal(change: Change, stretches: Stretches, has_times: bool) -> Signal:
    kind = change.kind
    moment = EPOCH + timedelta(microseconds=change.time) if has_times else None
    text = f"{kind.component or 'The log'} {_predicate(change, stretches.has_normal, moment)}"
    return Signal(
        source="logs",
        component=kind.component or None,
        name=kind.template or change.trait.value,
        text=f"{text}: {kind.template}" if kind.template else text,
        strength=round(change.strength, 3),
        time=moment,
    )


def _predicate(change: Change, has_normal: bool, moment: datetime | None) -> str:
    noun = _NOUNS[change.kind.level]
    a_noun = f"an {noun}" if noun == "error" else f"a {noun}"
    clock = f"{moment:%H:%M}" if moment else ""
    if change.trait is Trait.SILENT:
        return f"stopped logging at {clock}"
    if change.trait is Trait.STOPPED:
        return f"stopped logging a regular {noun} at {clock}"
    if change.trait is Trait.MORE_ERRORS and math.isinf(change.factor):
        return f"logged {change.lines:,} errors from {clock}, and none before"
    if change.trait is Trait.MORE_ERRORS:
        return f"logged errors {change.factor:,.0f} times as often from {clock}"
    what = _exception(change.kind)
    if change.trait is Trait.ROSE:
        return f"{what or f'logged {a_noun}'} {change.factor:,.0f} times as often from {clock}"
    what = what or (f"logged a new {noun}" if has_normal else f"logged {a_noun}")
    if change.lines == 1:
        return f"{what} at {clock}" if clock else what
    return f"{what} {change.lines:,} times" + (f" from {clock}" if clock else "")


def _exception(kind: Kind) -> str:
    return f"raised {kind.raised.name} in {kind.raised.frames[0]}" if kind.raised else ""


def _traits(components: list[str], changes: list[Change]) -> dict[str, Traits]:
    traits: dict[str, Traits] = {component: {} for component in components}

    def note(component: str, name: str, value: float) -> None:
        if component in traits:
            traits[component][name] = max(traits[component].get(name, 0), round(value, 3))

    began: dict[str, int] = {}
    for change in changes:
        component = change.kind.component
        note(component, change.trait.value, change.strength)
        note(component, "logs.strongest", change.strength)
        if change.kind.raised and change.trait is not Trait.STOPPED:
            note(component, "logs.exceptions", change.strength)
        if _is_of_one_error(change):
            for name in set(_NAME.findall(change.kind.template)) - {component}:
                note(name, "logs.blamed", change.strength)
            if change.distance >= CLEAR and change.trait is Trait.NEW_ERRORS:
                began[component] = min(began.get(component, change.time), change.time)
    times = sorted(set(began.values()))
    for component, time in began.items():
        note(component, "logs.first_error", 1 / (1 + times.index(time)))
    return traits
