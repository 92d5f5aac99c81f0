"""Changes in what requests do: the calls they make, the lines they log, the errors they meet.

One fault changes many things, in the service at fault and in all that wait for its answer. So a
change is blamed only if, in the same requests, no change in another service came before it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.traces.changes import Change, Trials, changes_in, trials_of
from casegraph.telemetry.traces.finding import Finding, Kind
from casegraph.telemetry.traces.log_lines import Lines
from casegraph.telemetry.traces.spans import Flags, Spans

_LEAST_SPREAD = 0.003
"""Of a share of requests, so that errors in 2% of many requests, where none were, are clear."""
_SAMPLING_SPREAD = 0.1
"""Of a share, for each unit of a change's doubt: "never in 5" says less than "never in 500"."""
_USUAL_FAILURES = 0.03
"""The share of a healthy operation's requests that fail in one way."""
_DRIFT = 0.25
"""A share between 0 and 1 drifts with the mix of requests, by about this part of itself."""
_ADDED_STEP = 0.45
"""What a new step counts for, against a lost one: it is just clear if every request has it."""
_ENOUGH_TO_EXPLAIN = 0.5
"""A change fully explains later ones that are up to twice as strong."""
_MOST_COMPARED = 200
"""The strongest changes are compared, each with each."""
_TRACES_COMPARED = 500
"""Enough to tell a share to within a few points."""


class _Events(NamedTuple):
    """Things of one sort that happened in visits to services. Arrays have an entry for each."""

    visit: Longs
    event: Longs
    time: Longs
    describe: Callable[[int], str]
    is_failure: Flags
    """For each number that an event may have."""
    names_the_culprit: bool = False
    """Whether an event is the number of the service to blame."""


class _Difference(NamedTuple):
    finding: Finding
    traces: Longs
    """Those that differ, in order."""
    moments: Longs
    """When each began to differ, by the clock of its root."""
    certainty: Floats
    """That each differs."""
    of_failure: bool
    change: Change


def shape_findings(spans: Spans, lines: Lines | None, onset_us: int) -> list[Finding]:
    # A visit that fails skips steps because it fails, so steps are compared among the others.
    succeeded = spans.visits[~np.isin(spans.visits, spans.entry[spans.error])]
    every, successful = _by_operation(spans, spans.visits), _by_operation(spans, succeeded)
    differences = [
        *_differences(spans, successful, _steps(spans), onset_us),
        *_differences(spans, every, _errors(spans), onset_us),
        *_differences(spans, every, _unanswered(spans), onset_us),
    ]
    if lines is not None:
        for trials, events in ((successful, _logged(lines)), (every, _unreached(spans, lines))):
            known = _by_operation(spans, lines.visits[trials.of_span[lines.visits] >= 0])
            differences += [
                _with_unknown_visits(difference, spans, trials, known)
                for difference in _differences(spans, known, events, onset_us)
            ]
    differences.sort(key=lambda difference: -difference.finding.strength)
    differences = _without_recoveries(differences[:_MOST_COMPARED])
    return [finding for one in differences for finding in _blamed(one, differences)]


def _by_operation(spans: Spans, visits: Longs) -> Trials:
    return trials_of(spans, visits, spans.operation[visits])


def _without_recoveries(differences: list[_Difference]) -> list[_Difference]:
    """When a failure ends, its requests take up their old steps, here and in other services."""
    recoveries = [one for one in differences if one.of_failure and not one.change.rose]
    kept = []
    for difference in differences:
        if difference.change.rose and not difference.of_failure:
            finding = difference.finding
            recovered = [_share_recovered(difference, recovery) for recovery in recoveries]
            probability = finding.probability * (1 - max(recovered, default=0.0))
            kept.append(difference._replace(finding=finding._replace(probability=probability)))
        elif difference.change.rose or not difference.of_failure:
            kept.append(difference)
    return kept


def _share_recovered(difference: _Difference, recovery: _Difference) -> float:
    share = np.isin(difference.traces, recovery.traces).mean()
    return float(share) * recovery.finding.probability


def first_errors(spans: Spans) -> Flags:
    """The spans that failed although none of their children did."""
    failed_children = spans.children[spans.error[spans.children]]
    is_first = spans.error.copy()
    is_first[spans.parent[failed_children]] = False
    return is_first


def culprits(spans: Spans) -> Longs:
    """Whose error each span's would be. A call that times out is the callee's, who may see none."""
    return np.where(spans.callee >= 0, spans.callee, spans.service)


def _steps(spans: Spans) -> _Events:
    steps = spans.children
    example = np.unique(spans.operation, return_index=True)[1]

    def describe(operation: int) -> str:
        span = example[operation]
        if spans.is_entry[span]:
            return f"calls {spans.operation_of(span)} of {spans.service_of(span)}"
        return f"runs {spans.operation_of(span)}"

    visit = spans.entry[spans.parent[steps]]
    is_failure = np.zeros(len(spans.operations), dtype=bool)
    return _Events(visit, spans.operation[steps], spans.start[steps], describe, is_failure)


def _errors(spans: Spans) -> _Events:
    failed = np.flatnonzero(first_errors(spans))
    return _Events(
        visit=spans.entry[failed],
        event=culprits(spans)[failed],
        time=spans.end[failed],
        describe=lambda service: f"meets an error that begins at {spans.services[service]}",
        is_failure=np.ones(len(spans.services), dtype=bool),
        names_the_culprit=True,
    )


def _unanswered(spans: Spans) -> _Events:
    calls = spans.unanswered
    return _Events(
        visit=spans.entry[calls],
        event=spans.callee[calls],
        time=spans.start[calls],
        describe=lambda service: f"gets no answer from {spans.services[service]}",
        is_failure=np.ones(len(spans.services), dtype=bool),
        names_the_culprit=True,
    )


def _unreached(spans: Spans, lines: Lines) -> _Events:
    complaints = np.flatnonzero(lines.missed >= 0)
    return _Events(
        visit=lines.visit[complaints],
        event=lines.missed[complaints],
        # The call failed just before the line that tells of it.
        time=lines.time[complaints] - 1,
        describe=lambda service: f"cannot reach {spans.services[service]}",
        is_failure=np.ones(len(spans.services), dtype=bool),
        names_the_culprit=True,
    )


def _logged(lines: Lines) -> _Events:
    return _Events(
        visit=lines.visit,
        event=lines.statement,
        time=lines.time,
        describe=lambda statement: f'logs "{lines.templates[statement]}"',
        is_failure=lines.is_error,
    )


def _differences(
    spans: Spans, trials: Trials, events: _Events, onset_us: int
) -> Iterator[_Difference]:
    expected = np.where(events.is_failure, _USUAL_FAILURES, np.nan)
    for change in changes_in(trials, events.visit, events.event, onset_us, expected):
        visits = trials.span[change.differing]
        service, operation = spans.service_of(visits[0]), spans.operation_of(visits[0])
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
        yield _Difference(
            finding,
            traces=trials.trace[change.differing],
            moments=_moments(trials, events, change) + spans.clock_error[visits],
            certainty=np.ones(len(change.differing)),
            of_failure=bool(events.is_failure[change.event]),
            change=change,
        )


def _with_unknown_visits(
    difference: _Difference, spans: Spans, trials: Trials, known: Trials
) -> _Difference:
    """Visits that overlap, whose lines cannot be told apart, differ as often as the others do."""
    change = difference.change
    unknown = np.flatnonzero((trials.group == change.group) & (trials.start >= change.time))
    unknown = unknown[~np.isin(trials.trace[unknown], known.trace[known.group == change.group])]
    share = change.after if change.rose else 1 - change.after
    visits, seen = trials.span[unknown], known.span[change.differing]
    delay = spans.duration[visits]
    if change.rose:
        usual_delay = np.median(difference.moments - spans.start[seen] - spans.clock_error[seen])
        delay = np.minimum(delay, int(usual_delay))
    moments = spans.start[visits] + spans.clock_error[visits] + delay
    traces = np.r_[difference.traces, trials.trace[unknown]]
    order = np.argsort(traces)
    return difference._replace(
        traces=traces[order],
        moments=np.r_[difference.moments, moments][order],
        certainty=np.r_[difference.certainty, np.full(len(unknown), share)][order],
    )


def _size(change: Change, events: _Events) -> float:
    drift = _DRIFT * min(change.before, 1 - change.before)
    spread = _LEAST_SPREAD + _SAMPLING_SPREAD * change.doubt + drift
    size = float(np.log1p(change.shift / spread)) * change.relevance
    is_only_added = change.rose and not events.is_failure[change.event]
    return _ADDED_STEP * size if is_only_added else size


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
    sample = slice(None, None, len(difference.traces) // _TRACES_COMPARED + 1)
    traces, moments = difference.traces[sample], difference.moments[sample]
    explained = np.zeros(len(traces))
    for other in differences:
        if other.finding.service == finding.service:
            continue
        place = np.searchsorted(other.traces, traces).clip(max=len(other.traces) - 1)
        is_earlier = other.moments[place] < moments
        is_earlier &= other.traces[place] == traces
        # A slight change does not excuse a great one.
        credit = min(1.0, other.finding.strength / (_ENOUGH_TO_EXPLAIN * finding.size))
        credit *= other.finding.probability
        explained = np.maximum(explained, is_earlier * other.certainty[place] * credit)
    share = float(np.average(explained, weights=difference.certainty[sample]))
    yield finding._replace(size=finding.size * (1 - share))
    yield finding._replace(kind="follows", size=finding.size * share)
