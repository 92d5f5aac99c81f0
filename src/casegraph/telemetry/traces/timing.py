"""Where the time went: into a service's own work, or into the wait between two services."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.traces.changes import changes_in, trials_of
from casegraph.telemetry.traces.finding import Finding
from casegraph.telemetry.traces.spans import Spans, paired

_SLOW_FACTORS = np.array([1.5, 3, 10, 30])
"""A span is tested for being this many times slower than is usual."""
_NOISE_US = 1_000
"""Added to what is usual, as schedulers and coarse clocks move any span by about this much."""
_LEAST_SPREAD = 0.25
"""Of the usual time."""
_SPREADS_IN_A_DEVIATION = 1.4826
"""A normal distribution's standard deviation over its median absolute deviation."""
_FEWEST_CALLS = 2
"""An edge with fewer since the onset is not taken to be well."""


class _Slowing(NamedTuple):
    span: int
    """A typical one of the slow spans."""
    how: str
    size: float
    probability: float
    time: int


def timing_findings(spans: Spans, onset_us: int) -> list[Finding]:
    return [*_own_times(spans, onset_us), *_waits(spans, onset_us)]


def _own_times(spans: Spans, onset_us: int) -> Iterator[Finding]:
    visits = spans.visits
    own_time = spans.own_times()[visits]
    # One operation may be slow, or all of a service's, each with too few requests to show it.
    groupings = [spans.operation[visits], spans.service[visits]]
    for slow in _slowings(spans, visits, own_time, groupings, onset_us):
        service, operation = spans.service_of(slow.span), spans.operation_of(slow.span)
        text = f"{service}'s own time in {operation} rose {slow.how}"
        yield Finding("own_time", service, operation, text, slow.size, slow.probability, slow.time)


def _waits(spans: Spans, onset_us: int) -> Iterator[Finding]:
    """A slow edge is laid to the end more of whose edges are slow, and else to the callee."""
    answers = spans.answers
    wait = np.maximum(spans.duration[spans.parent[answers]] - spans.duration[answers], 0)
    edge = paired(spans.caller[answers], spans.service[answers])
    slowings = list(_slowings(spans, answers, wait, [edge, spans.service[answers]], onset_us))

    def edge_of(span: int) -> tuple[str, str]:
        return spans.service_of(spans.parent[span]), spans.service_of(span)

    is_later = spans.start[answers] >= onset_us
    later = answers[is_later]
    _, example, calls = np.unique(edge[is_later], return_index=True, return_counts=True)
    slowness = {edge_of(span): 0.0 for span in later[example[calls >= _FEWEST_CALLS]]}
    for slow in sorted(slowings, key=lambda slow: slow.probability):
        slowness[edge_of(slow.span)] = slow.probability
    edges = Counter(end for ends in slowness for end in ends)
    slow_share = dict.fromkeys(edges, 0.0)
    for ends, probability in slowness.items():
        for end in ends:
            # One more edge is counted, so that three of three outweigh one of one.
            slow_share[end] += probability / (edges[end] + 1)
    for slow in slowings:
        caller, callee = edge_of(slow.span)
        blamed = caller if slow_share[caller] > slow_share[callee] else callee
        operation = spans.operation_of(slow.span)
        text = f"the wait between {caller} and {callee} in {operation} rose {slow.how}"
        yield Finding("wait", blamed, operation, text, slow.size, slow.probability, slow.time)


def _slowings(
    spans: Spans, chosen: Longs, taken: Longs, groupings: list[Longs], onset_us: int
) -> Iterator[_Slowing]:
    """The groups in which more of the chosen spans are slow than used to be."""
    is_early = spans.start[chosen] < onset_us
    if not is_early.any():
        return
    group = paired(spans.caller[chosen], spans.operation[chosen])
    # What was not seen before the onset is compared with all of itself.
    is_normal = is_early | ~np.isin(group, group[is_early])
    usual = _medians(group[is_normal], taken[is_normal])
    deviation = _medians(group[is_normal], np.abs(taken - usual[group])[is_normal])
    spread = np.maximum(_SPREADS_IN_A_DEVIATION * deviation, _LEAST_SPREAD * usual) + _NOISE_US
    is_slow = taken[:, None] > (usual[group] + _NOISE_US)[:, None] * _SLOW_FACTORS
    expected = (is_slow[is_early].sum(axis=0) + 0.5) / (is_early.sum() + 1)
    row, level = np.nonzero(is_slow)
    for grouping in groupings:
        trials = trials_of(spans, chosen, grouping)
        for change in changes_in(trials, chosen[row], level, onset_us, expected):
            if not change.rose:
                continue
            rows = row[level == change.event]
            rows = rows[np.isin(trials.of_span[chosen[rows]], change.differing)]
            excess = (taken[rows] - usual[group[rows]]) / spread[group[rows]]
            typical = rows[np.argsort(excess)[len(rows) // 2]]
            was, now = _written(usual[group[typical]]), _written(taken[typical])
            # Stray stalls reach a few requests in any system, so a small share counts for less.
            size = np.sqrt(change.shift) * np.log1p(np.median(excess)) * change.relevance
            yield _Slowing(
                span=int(chosen[typical]),
                how=f"from {was} to {now} in {change.after:.0%} of requests",
                size=float(size),
                probability=change.probability,
                time=change.time,
            )


def _medians(group: Longs, values: Floats | Longs) -> Floats:
    """By group, the lower of the two middle values. NaN for a group that has none."""
    ordered = values[np.lexsort((values, group))]
    counts = np.bincount(group)
    middle = np.cumsum(counts) - counts + np.maximum(counts - 1, 0) // 2
    return np.where(counts > 0, ordered[middle], np.nan)


def _written(microseconds: float) -> str:
    milliseconds = microseconds / 1000
    return f"{milliseconds:.1f} ms" if milliseconds < 10 else f"{milliseconds:,.0f} ms"
