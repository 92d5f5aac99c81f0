"""Changes in what requests do: the calls they make, the lines they log, the errors they meet.

One fault changes many things, in the service at fault and in all that wait for its answer. So a
change is blamed only if, in the same requests, no change in another service came before it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Longs
from casegraph.telemetry.traces.changes import Change, Trials, changes_in, trials_of
from casegraph.telemetry.traces.finding import Finding, Kind
from casegraph.telemetry.traces.log_lines import Lines
from casegraph.telemetry.traces.spans import Flags, Spans, paired

_LEAST_SPREAD = 0.01
"""Of a share of requests, even if it was exactly 0 or 1."""
_LEAST_ERROR_SPREAD = 0.003
"""So that errors in 2% of requests, where there were none, are clear."""
_DRIFT = 0.25
"""A share between 0 and 1 drifts with the mix of requests, by about this part of itself."""
_BENIGN = 0.5
"""What a change counts for if it only adds a step, or ends an error: faults seldom do just that."""
_MOST_COMPARED = 200
"""The strongest changes are compared, each with each."""
_SURE_CALLEE = 0.9
"""The share of a client span's answers that must come from one service for it to be expected."""


class _Events(NamedTuple):
    """Things of one sort that happened in visits to services. Arrays have an entry for each."""

    visit: Longs
    event: Longs
    time: Longs
    describe: Callable[[int], str]
    is_failure: Callable[[int], bool]
    names_the_culprit: bool = False
    """Whether an event is the number of the service to blame."""


class _Difference(NamedTuple):
    finding: Finding
    traces: Longs
    """Those that differ, in order."""
    moments: Longs
    """When each began to differ."""


def shape_findings(spans: Spans, lines: Lines | None, onset_us: int) -> list[Finding]:
    trials = trials_of(spans, spans.visits, spans.operation[spans.visits])
    callee = _callees(spans)
    differences = [
        difference
        for events in (_steps(spans), _errors(spans, callee), _unanswered(spans, callee))
        for difference in _differences(spans, trials, events, onset_us)
    ]
    if lines is not None:
        trials = trials_of(spans, lines.visits, spans.operation[lines.visits])
        differences += _differences(spans, trials, _logged(lines), onset_us)
    differences.sort(key=lambda difference: -difference.finding.strength)
    del differences[_MOST_COMPARED:]
    return [finding for one in differences for finding in _blamed(one, differences)]


def first_errors(spans: Spans) -> Flags:
    """The spans that failed although none of their children did."""
    failed_children = spans.children[spans.error[spans.children]]
    is_first = spans.error.copy()
    is_first[spans.parent[failed_children]] = False
    return is_first


def _steps(spans: Spans) -> _Events:
    steps = spans.children
    example = np.unique(spans.operation, return_index=True)[1]

    def describe(operation: int) -> str:
        span = example[operation]
        if spans.is_entry[span]:
            return f"calls {spans.operation_of(span)} of {spans.service_of(span)}"
        return f"runs {spans.operation_of(span)}"

    visit = spans.entry[spans.parent[steps]]
    return _Events(visit, spans.operation[steps], spans.start[steps], describe, lambda _: False)


def _errors(spans: Spans, callee: Longs) -> _Events:
    """A call that fails, as by a timeout, is the callee's error even if the callee saw none."""
    failed = np.flatnonzero(first_errors(spans))
    culprit = np.where(callee >= 0, callee, spans.service)[failed]
    return _Events(
        visit=spans.entry[failed],
        event=culprit,
        time=spans.end[failed],
        describe=lambda service: f"meets an error that begins at {spans.services[service]}",
        is_failure=lambda _: True,
        names_the_culprit=True,
    )


def _unanswered(spans: Spans, callee: Longs) -> _Events:
    calls = np.flatnonzero((callee >= 0) & (spans.child_count == 0))
    return _Events(
        visit=spans.entry[calls],
        event=callee[calls],
        time=spans.start[calls],
        describe=lambda service: f"gets no answer from {spans.services[service]}",
        is_failure=lambda _: True,
        names_the_culprit=True,
    )


def _logged(lines: Lines) -> _Events:
    return _Events(
        visit=lines.visit,
        event=lines.statement,
        time=lines.time,
        describe=lambda statement: f'logs "{lines.templates[statement]}"',
        is_failure=lambda statement: bool(lines.is_error[statement]),
    )


def _callees(spans: Spans) -> Longs:
    """The service that each client's span called, or usually calls. -1 for other spans."""
    callee = np.full(len(spans), -1)
    answers = spans.answers
    if not len(answers):
        return callee
    # Clients' spans often share a name, such as GET, so their order in the visit is used too.
    namesakes = paired(spans.entry, spans.operation)
    order = np.argsort(namesakes, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(namesakes[order], namesakes[order])
    role = paired(paired(spans.operation[spans.entry], spans.operation), rank)
    client = spans.parent[answers]
    pairs = paired(role[client], spans.service[answers])
    _, example, counts = np.unique(pairs, return_index=True, return_counts=True)
    sure = example[counts >= _SURE_CALLEE * np.bincount(role[client])[role[client[example]]]]
    usual = np.full(role.max() + 1, -1)
    usual[role[client[sure]]] = spans.service[answers[sure]]
    callee = np.where(spans.child_count == 0, usual[role], callee)
    callee[client] = spans.service[answers]
    return callee


def _differences(
    spans: Spans, trials: Trials, events: _Events, onset_us: int
) -> Iterator[_Difference]:
    example = np.unique(spans.operation, return_index=True)[1]
    for change in changes_in(trials, events.visit, events.event, onset_us):
        if events.names_the_culprit and not change.rose:
            continue
        span = example[change.group]
        service, operation = spans.service_of(span), spans.operation_of(span)
        kind: Kind = "errors" if events.names_the_culprit else "broken"
        finding = Finding(
            kind=kind,
            service=spans.services[change.event] if events.names_the_culprit else service,
            operation=operation,
            text=(
                f"{service}'s {operation} {events.describe(change.event)} "
                f"in {change.after:.0%} of requests, against {change.before:.0%} before"
            ),
            size=_size(change, events),
            probability=change.probability,
            time=change.time,
        )
        yield _Difference(finding, trials.trace[change.differing], _moments(trials, events, change))


def _size(change: Change, events: _Events) -> float:
    least = _LEAST_ERROR_SPREAD if events.names_the_culprit else _LEAST_SPREAD
    spread = least + _DRIFT * min(change.before, 1 - change.before)
    size = float(np.log1p(abs(change.after - change.before) / spread))
    is_harmful = change.rose == events.is_failure(change.event)
    return size if is_harmful else _BENIGN * size


def _moments(trials: Trials, events: _Events, change: Change) -> Longs:
    """A new event differs when it happens, and a lost one once the visit has ended without it."""
    if not change.rose:
        return trials.end[change.differing]
    happened = np.flatnonzero(events.event == change.event)
    trial = trials.of_span[events.visit[happened]]
    distinct, first = np.unique(trial, return_index=True)
    return events.time[happened[first[np.searchsorted(distinct, change.differing)]]]


def _blamed(difference: _Difference, differences: list[_Difference]) -> Iterator[Finding]:
    """Splits a change into the part that begins here and the part that follows from others."""
    finding = difference.finding
    explained = np.zeros(len(difference.traces))
    for other in differences:
        if other.finding.service == finding.service:
            continue
        place = np.searchsorted(other.traces, difference.traces).clip(max=len(other.traces) - 1)
        is_earlier = other.moments[place] < difference.moments
        is_earlier &= other.traces[place] == difference.traces
        # A slight change does not excuse a great one.
        credit = min(1.0, other.finding.strength / (_BENIGN * finding.size))
        explained = np.maximum(explained, is_earlier * credit * other.finding.probability)
    share = float(explained.mean())
    yield finding._replace(size=finding.size * (1 - share))
    yield finding._replace(kind="follows", size=finding.size * share)
