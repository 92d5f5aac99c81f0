"""Finds what changed in a log at the onset, and how far from normal each change is."""

import math
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.telemetry.logs.columns import Flags
from casegraph.telemetry.logs.events import Events, Kind
from casegraph.telemetry.logs.rates import Counts

CLEAR = math.expm1(2)
"""The distance, in normal spreads, of a signal whose strength is 2."""
_FAINT = 3
"""Nearer than this, a change is not even a trait."""
_LEAST_FACTOR = 2
"""With many lines, any drift is beyond chance. A rate must also have doubled."""
_LEVEL_WEIGHTS = {"error": 2, "warning": 1.25, "info": 1}
"""By judgement: a new error says more than a new routine line that is as frequent."""
_MOST_NEW_BY_CHANCE = 0.5
"""Where fewer new kinds of error are expected than this, even one is a finding."""
_MOST_TIMES_SAMPLED = 100_000


class Trait(StrEnum):
    NEW_ERRORS = "logs.new_errors"
    NEW_WARNINGS = "logs.new_warnings"
    NEW_LINES = "logs.new_lines"
    MORE_ERRORS = "logs.more_errors"
    ROSE = "logs.rose"
    STOPPED = "logs.stopped"
    SILENT = "logs.silent"


_NEW = {"error": Trait.NEW_ERRORS, "warning": Trait.NEW_WARNINGS, "info": Trait.NEW_LINES}


class Change(NamedTuple):
    trait: Trait
    kind: Kind
    """Its template is empty where the change is to a component's lines as a whole."""
    distance: float
    lines: int
    """Since the onset; or before it, of lines that stopped."""
    factor: float
    """By which the rate rose, or infinity where there were no such lines before."""
    time: int

    @property
    def strength(self) -> float:
        return math.log1p(self.distance)


def changes_in(events: Events, counts: Counts) -> list[Change]:
    """The strongest first."""
    if counts.stretches.has_normal:
        changes = [*_new(events.kinds, counts), *_of_known_lines(events, counts)]
        changes += _of_components(events, counts)
    else:
        changes = list(_errors(events.kinds, counts))
    clear = [change for change in changes if change.distance >= _FAINT]
    return sorted(clear, key=lambda change: (-change.distance, change.time, change.kind[:3]))


def _errors(kinds: list[Kind], counts: Counts) -> Iterator[Change]:
    """With nothing to compare them with, errors stand out by being errors."""
    for kind, count, first in zip(kinds, counts.after.tolist(), counts.first.tolist(), strict=True):
        if kind.level == "error":
            yield Change(Trait.NEW_ERRORS, kind, _of_an_error(kind, count), count, math.inf, first)


def _of_an_error(kind: Kind, count: int) -> float:
    """A stack trace counts as a few errors more."""
    return CLEAR + math.sqrt(count) + (1 if kind.raised else 0)


def _new(kinds: list[Kind], counts: Counts) -> Iterator[Change]:
    """As many new kinds are expected as were seen just once before (Good and Turing's estimate)."""
    before = counts.before
    ratio = counts.stretches.ratio
    seen_once = Counter(kinds[number].level for number in np.flatnonzero(before == 1))
    errors_are_known = seen_once["error"] * ratio < _MOST_NEW_BY_CHANCE
    distances = counts.rise(_expected_ratio(counts))
    for number in np.flatnonzero(before == 0):
        kind, count = kinds[number], int(counts.after[number])
        distance = float(distances[number]) * _LEVEL_WEIGHTS[kind.level]
        if kind.level == "error" and errors_are_known:
            distance = max(distance, _of_an_error(kind, count))
        yield Change(_NEW[kind.level], kind, distance, count, math.inf, int(counts.first[number]))


def _expected_ratio(counts: Counts) -> float:
    """More traffic brings more of every line, which is no change in any one of them."""
    is_common = counts.before >= np.median(counts.before[counts.before > 0])
    growths = counts.after[is_common] / counts.before[is_common]
    growth = float(np.median(growths)) if len(growths) > 2 else 0
    return max(counts.stretches.ratio, growth)


def _of_known_lines(events: Events, counts: Counts) -> Iterator[Change]:
    yield from _risen(Trait.ROSE, events.kinds, counts, _expected_ratio(counts), counts.before > 0)
    yield from _stopped(Trait.STOPPED, events.kinds, counts, events)


def _of_components(events: Events, counts: Counts) -> Iterator[Change]:
    names, groups = np.unique([kind.component for kind in events.kinds], return_inverse=True)
    is_error = np.array([kind.level == "error" for kind in events.kinds])
    errors = counts.grouped(groups, len(names), is_error)
    error_kinds = [Kind(name, "error", "", None) for name in names.tolist()]
    ratio = _expected_ratio(counts)
    yield from _risen(Trait.MORE_ERRORS, error_kinds, errors, ratio, errors.after > 0)
    lines = counts.grouped(groups, len(names), np.ones(len(groups), bool))
    line_kinds = [kind._replace(level="info") for kind in error_kinds]
    yield from _stopped(Trait.SILENT, line_kinds, lines, events)


def _risen(
    trait: Trait, kinds: list[Kind], counts: Counts, ratio: float, among: Flags
) -> Iterator[Change]:
    before = counts.before
    distances = counts.rise(ratio)
    for number in np.flatnonzero(among & (counts.after >= _LEAST_FACTOR * ratio * before)):
        count = int(counts.after[number])
        expected = int(before[number]) * counts.stretches.ratio
        factor = count / expected if expected else math.inf
        time = int(counts.first[number])
        yield Change(trait, kinds[number], float(distances[number]), count, factor, time)


def _stopped(trait: Trait, kinds: list[Kind], counts: Counts, events: Events) -> Iterator[Change]:
    before = counts.before
    distances = counts.silence(_traffic_since(counts, events))
    for number in np.flatnonzero(distances):
        count, time = int(before[number]), int(counts.last[number])
        yield Change(trait, kinds[number], float(distances[number]), count, 0, time)


def _traffic_since(counts: Counts, events: Events) -> Floats:
    """For each group, the lines since its last, for each line of other groups before the onset."""
    step = math.ceil(len(events.times) / _MOST_TIMES_SAMPLED)
    times = np.sort(events.times[::step])
    since = len(times) - times.searchsorted(np.maximum(counts.last + 1, counts.stretches.onset))
    others_before = counts.before.sum() - counts.before
    return np.asarray(since * step / np.maximum(others_before, 1))
