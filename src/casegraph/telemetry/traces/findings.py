"""What changed in the traces at the onset, as signals, traits and conditions."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from casegraph.core.values import MAX_NAME
from casegraph.graph_model.signals import Signal
from casegraph.telemetry.traces.finding import Finding
from casegraph.telemetry.traces.log_lines import Lines, lines_in
from casegraph.telemetry.traces.shapes import culprits, first_errors, shape_findings
from casegraph.telemetry.traces.spans import Spans, spans_of
from casegraph.telemetry.traces.timing import timing_findings
from casegraph.telemetry.traces.untraced import untraced_answers
from casegraph.telemetry.window import Found

_SURE = 0.9
"""The probability from which a change is told as a signal. Traits hold less sure ones too."""
_LEAST_STRENGTH = 1.0
_CLEAR = 2.0
_NEARLY_ALL = 0.9
_UNSURE = 1.9
"""Just under a clear strength, so that nothing stands out without a signal to show for it."""
_FAILING_POWER = 3
"""Many services fail some of their requests every day, and few fail nearly all."""
_LEAST_NORMAL_SHARE = 0.02
_SHARE_TAKEN_AS_NORMAL = 1 / 3
"""Of the spans, when fewer than the least share precede the onset, which may be too early."""
_MOST_SIGNALS = 100
_CONDITIONS = {
    "own_time": ("own time", "rose"),
    "wait": ("network wait", "rose"),
    "errors": ("errors", "begin here"),
    "broken": ("request path", "changed"),
}


def found_in_traces(table: pa.Table, onset_us: int, logs: pa.Table | None = None) -> Found:
    if not table.num_rows:
        return Found()
    spans = spans_of(table)
    answers = untraced_answers(table, spans)
    if answers.num_rows:
        spans = spans_of(pa.concat_tables([table, answers]))
    lines = lines_in(spans, logs) if logs is not None and logs.num_rows else None
    begins_too_late = np.quantile(spans.start, _LEAST_NORMAL_SHARE) >= onset_us
    if begins_too_late:
        onset_us = int(np.quantile(spans.start, _SHARE_TAKEN_AS_NORMAL))
    findings = timing_findings(spans, onset_us) + shape_findings(spans, lines, onset_us)
    # Traces that may hold no healthy request clear no one, unless they do show a change.
    has_normal = not begins_too_late or any(each.strength >= _CLEAR for each in findings)
    coverage = _coverage(spans, onset_us) if has_normal else {}
    failing = _failing_shares(spans, lines, onset_us)
    findings += _old_failures(failing, findings, int(spans.start.min()))
    found = _summed_up(findings, spans)
    for service, share in failing.items():
        found.traits[service]["traces.failing"] = round(share**_FAILING_POWER, 3)
    for service, seen in coverage.items():
        found.traits[service]["traces.seen"] = seen
    return found


def _signal(finding: Finding) -> Signal:
    time = datetime.fromtimestamp(finding.time / 1e6, UTC)
    return Signal(
        source="traces",
        component=finding.service,
        name=finding.operation,
        text=f"{finding.text}, from {time:%H:%M:%S}",
        strength=round(finding.strength, 2),
        time=time,
    )


def _summed_up(findings: list[Finding], spans: Spans) -> Found:
    """The strongest finding of a kind is the service's trait, and its operation's signal."""
    found = Found(traits={service: {} for service in spans.services}, calls=spans.calls())
    told: set[tuple[str, str, str]] = set()
    for finding in sorted(findings, key=lambda finding: -finding.strength):
        is_sure = finding.probability >= _SURE
        size = finding.size if is_sure else min(finding.size, _UNSURE)
        strength = round(finding.probability * size, 2)
        traits, trait = found.traits[finding.service], f"traces.{finding.kind}"
        if strength > traits.get(trait, 0):
            traits[trait] = strength
        subject = (finding.kind, finding.service, finding.operation)
        is_news = finding.kind in _CONDITIONS and subject not in told and len(told) < _MOST_SIGNALS
        if is_sure and strength >= _LEAST_STRENGTH and is_news:
            told.add(subject)
            found.signals.append(_signal(finding))
            name, value = _CONDITIONS[finding.kind]
            found.conditions[f"{finding.service} {name} in traces"[-MAX_NAME:]] = value
    return found


def _old_failures(failing: dict[str, float], changes: list[Finding], time: int) -> list[Finding]:
    """A service that fails nearly every request is worth a signal even if nothing changed."""
    changed = {change.service for change in changes if change.strength >= _CLEAR}
    return [
        Finding(
            kind="errors",
            service=service,
            operation="every operation",
            text=f"errors begin at {service} in nearly all of its requests",
            size=_CLEAR,
            probability=1.0,
            time=time,
        )
        for service, share in failing.items()
        if share >= _NEARLY_ALL and service not in changed
    ]


def _coverage(spans: Spans, onset_us: int) -> dict[str, float]:
    """From 0 to 1: how surely the traces would show it if a service had become slow."""
    is_later = spans.start[spans.visits] >= onset_us
    # Only later requests count. A service that had none before had no latency to rise from.
    requests = np.bincount(spans.service[spans.visits[is_later]])
    return {
        spans.services[seen]: round(float(requests[seen] / (requests[seen] + 1)), 2)
        for seen in np.flatnonzero(requests)
    }


def _failing_shares(spans: Spans, lines: Lines | None, onset_us: int) -> dict[str, float]:
    """The share of each service's requests since the onset that were the first to fail in their
    trace. It needs no normal stretch, so it points to a fault that is older than the window."""
    failed = np.flatnonzero(first_errors(spans))
    visit, time, culprit = spans.entry[failed], spans.end[failed], culprits(spans)[failed]
    if lines is not None:
        is_error = lines.is_error[lines.statement]
        has_missed = lines.missed >= 0
        visit = np.r_[visit, lines.visit[is_error]]
        time = np.r_[time, (lines.time - has_missed)[is_error]]
        blamed = np.where(has_missed, lines.missed, spans.service[lines.visit])
        culprit = np.r_[culprit, blamed[is_error]]
    order = np.argsort(time + spans.clock_error[visit], kind="stable")
    first = order[np.unique(spans.trace[visit[order]], return_index=True)[1]]
    is_later = spans.start >= onset_us
    first = first[is_later[visit[first]]]
    failures = np.bincount(culprit[first])
    # A call that did not arrive is one of the callee's requests too.
    unreached = first[culprit[first] != spans.service[visit[first]]]
    requests = np.bincount(np.r_[spans.service[spans.is_entry & is_later], culprit[unreached]])
    return {
        # One more request is counted, so that one failure in one says less than ten in ten.
        spans.services[service]: round(float(failures[service] / (requests[service] + 1)), 2)
        for service in np.flatnonzero(failures)
    }
