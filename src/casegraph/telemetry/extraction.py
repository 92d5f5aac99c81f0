"""Joins what is found in each kind of telemetry into what an episode keeps. It is pure."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Any

from casegraph.core.names import name_key
from casegraph.core.values import (
    EPOCH,
    MAX_MAGNITUDE,
    MAX_NAME,
    Conditions,
    ConditionValue,
    microseconds,
)
from casegraph.graph_model.readings import Reading
from casegraph.graph_model.signals import Signal, Telemetry, Traits
from casegraph.telemetry.coverage import Coverage, about_the_topology
from casegraph.telemetry.logs import found_in_logs
from casegraph.telemetry.onset import onset_in
from casegraph.telemetry.series import found_in_series, with_components
from casegraph.telemetry.traces import found_in_traces
from casegraph.telemetry.window import Found, Window

EXTRACTOR_VERSION = 1
"""Raise it whenever a window would be read otherwise. Stored windows are then read again."""

# What an episode keeps of one reading. By judgement, they bound it to about a megabyte.
_MOST_SIGNALS = 200
_SIGNALS_OF_EVERY_COMPONENT = 3
"""A loud component must leave the others something to show."""
_MOST_CONDITIONS = 2_000
_MOST_COMPONENTS = 2_000
_MOST_CALLS = 20_000
_DECIMALS = 4
"""Of a trait, which is about 0 to 10."""

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]")


def extract(window: Window, time: datetime | None) -> Reading:
    """`time` is the alert's. The fault began at or before it."""
    window = _with_components(window)
    alert_us = None if time is None else microseconds(time)
    coverage = Coverage(window, alert_us)
    onset_us = _onset(window, alert_us, coverage)
    found = _found_in(window, onset_us)
    traits = _traits(found)
    calls = {*window.calls, *(call for each in found for call in each.calls)}
    named_calls = {(_as_name(caller), _as_name(callee)) for caller, callee in calls}
    telemetry = Telemetry(
        version=EXTRACTOR_VERSION,
        onset=EPOCH + timedelta(microseconds=onset_us),
        signals=_strongest([signal for each in found for signal in each.signals]),
        traits=traits,
        calls=tuple(sorted(named_calls)[:_MOST_CALLS]),
        alert=time,
        astray=coverage.astray,
        warnings=(*coverage.warnings(), *about_the_topology(window.calls, traits)),
    )
    return Reading(telemetry, _conditions(found))


def _with_components(window: Window) -> Window:
    """The graph, logs and traces tell whose series `cart_cpu` is."""
    if window.series is None:
        return window
    known = {end for call in window.calls for end in call}
    for table, column in ((window.logs, "source"), (window.traces, "service")):
        if table is not None:
            known.update(filter(None, table[column].unique().to_pylist()))
    return replace(window, series=with_components(window.series, known))


def _onset(window: Window, alert_us: int | None, coverage: Coverage) -> int:
    """A time far from all the data says nothing of it, as when old files are read today."""
    stretches = coverage.on_time.values()
    if not stretches:
        return alert_us or 0
    first, last = min(each.first for each in stretches), max(each.last for each in stretches)
    length = last - first
    is_near = alert_us is not None and first - length <= alert_us <= last + length
    left_out: dict[str, Any] = dict.fromkeys(coverage.astray)
    return onset_in(replace(window, **left_out), alert_us if is_near else None)


def _found_in(window: Window, onset_us: int) -> list[Found]:
    found = []
    if window.series is not None:
        found.append(found_in_series(window.series, onset_us))
    if window.logs is not None:
        found.append(found_in_logs(window.logs, onset_us))
    if window.traces is not None:
        found.append(found_in_traces(window.traces, onset_us, window.logs))
    return found


def _strongest(signals: Sequence[Signal]) -> tuple[Signal, ...]:
    """Half of the room goes first to the few strongest of each component, in each kind."""
    ranked = [signal for signal in signals if math.isfinite(signal.strength)]
    ranked.sort(key=lambda signal: (-signal.strength, signal.source, signal.name, signal.text))
    ranks: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    for rank, signal in enumerate(ranked):
        ranks[signal.source, signal.component].append(rank)
    leading = sorted(rank for each in ranks.values() for rank in each[:_SIGNALS_OF_EVERY_COMPONENT])
    by_claim = dict.fromkeys([*leading[: _MOST_SIGNALS // 2], *range(len(ranked))])
    return tuple(ranked[rank] for rank in sorted(list(by_claim)[:_MOST_SIGNALS]))


def _traits(found: Sequence[Found]) -> dict[str, Traits]:
    """Past the limit, the quietest components are left out."""
    joined: dict[str, Traits] = defaultdict(dict)
    for each in found:
        for component, traits in each.traits.items():
            joined[_as_name(component)].update(
                (name, round(float(value), _DECIMALS))
                for name, value in traits.items()
                if math.isfinite(value)
            )
    loudest = sorted(joined, key=lambda name: (-max(joined[name].values(), default=0), name))
    return {component: joined[component] for component in sorted(loudest[:_MOST_COMPONENTS])}


def _conditions(found: Sequence[Found]) -> Conditions:
    """Past the limit, each kind keeps those that it lists first, and the kinds take turns."""
    by_key: dict[str, tuple[str, ConditionValue]] = {}
    for turn in zip_longest(*(each.conditions.items() for each in found)):
        for given_name, value in filter(None, turn):
            name = _as_name(given_name)
            if not isinstance(value, float) or abs(value) <= MAX_MAGNITUDE:
                by_key.setdefault(name_key(name), (name, value))
    return dict(sorted(list(by_key.values())[:_MOST_CONDITIONS]))


def _as_name(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text)[:MAX_NAME].strip() or "unnamed"
