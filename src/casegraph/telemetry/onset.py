"""When the fault began. An alert fires later, and what lies between is not normal.

What is abnormal after the alert is followed back for as long as it was abnormal, by the
cumulative sum of Page (1954). The onset is where enough of it starts.
"""

from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.errors import InvalidInputError
from casegraph.telemetry.event_rates import event_rates
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.blocks import block_changes, block_sizes, in_blocks
from casegraph.telemetry.series.changes import ABNORMAL, CLEAR, corroborated_mean, vanished
from casegraph.telemetry.series.metrics import Metrics, metrics_of
from casegraph.telemetry.series.normal import LEAST_SAMPLES, normal_of
from casegraph.telemetry.window import Window

_SHARES_TAKEN_AS_NORMAL = (1 / 2, 1 / 4)
"""Of the samples before the alert. The second is for an alert so late that the first is not."""
_LEAST_NORMAL_SAMPLES = 5
_LEAST_BLOCKS = 16
"""With fewer, too little of the window is left to tell what normal blocks are like."""
_LEAST_CHANGE = 5
"""In normal spreads. A metric that is nearer to normal after the alert has no say."""
_MOST_VOTERS = 10
"""The most changed. Among thousands, many metrics always wander."""
_MOST_EVIDENCE = 1
"""What one abnormal sample counts for, in normal ones. So a lone blip does not reach back."""
_LEAST_LEAD = 2
"""In samples. Clocks and the intervals that samples sum up differ by one, which does no harm
unless hardly a sample follows the alert."""
_OVER_BY_THE_ALERT = 2
"""In samples: how long before its alert a brief fault is looked for."""


class _Ballot(NamedTuple):
    share: float
    """A metric votes for where it first reached this share of its change, and stayed."""
    quorum: float
    """The share of the votes that must be for a start, or for an earlier one."""


# All are by judgement, and were checked on past incidents and synthetic ones.
_IS_LATE = _Ballot(share=0.25, quorum=0.5)
_IS_VERY_LATE = _Ballot(share=0.25, quorum=0.9)
"""For a start before all the logs and traces, which were presumably exported to show it."""
_BEGINNING = _Ballot(share=0.03, quorum=1 / 3)
"""Once the alert is known to be late: a change starts small, and a cause moves first."""


def onset_in(window: Window, alert_us: int | None) -> int:
    """At or before the alert, which is left as it is unless the data shows an earlier start."""
    events = event_rates(window)
    # Series are the steadier guide. Logs and traces speak where those show nothing.
    sources = [each for each in (window.series, events) if each is not None and each.values.size]
    for series in sources:
        first_event_us = int((series if events is None else events).times[0])
        onset = _onset_at_any_scale(metrics_of(series), alert_us, first_event_us)
        if onset is not None:
            return onset
    if alert_us is not None:
        return alert_us
    if not sources:
        raise InvalidInputError("the telemetry has no times. Pass the time of the alert.")
    # Nothing changed. People export what led up to now, so the last part is what they ask about.
    times = sources[-1].times
    return int(times[len(times) * 3 // 4])


def _onset_at_any_scale(metrics: Metrics, alert_us: int | None, first_event_us: int) -> int | None:
    """Where single samples show no earlier start, the means and amplitudes of blocks may."""
    onset = _onset(metrics, alert_us, first_event_us)
    for size in block_sizes(len(metrics.times)):
        if onset not in (None, alert_us) or len(metrics.times) < _LEAST_BLOCKS * size:
            break
        of_blocks = _onset(in_blocks(metrics, size), alert_us, first_event_us)
        if of_blocks is None:
            continue
        # Among blocks, a metric that only wanders can seem to have changed.
        changes = block_changes(metrics, int(np.searchsorted(metrics.times, of_blocks)))
        if np.maximum(np.abs(changes.shift), changes.swing).max() >= CLEAR:
            onset = of_blocks
    return onset


def _onset(metrics: Metrics, alert_us: int | None, first_event_us: int) -> int | None:
    """None if nothing changed."""
    times = metrics.times
    first_event = int(np.searchsorted(times, first_event_us))
    if alert_us is None:
        guess = _greatest_change(metrics, first_event)
        if guess is None:
            return None
        return int(times[_start(metrics, guess, first_event) or guess])
    alert = int(np.searchsorted(times, alert_us))
    start = _start(metrics, alert, first_event)
    if start is None:
        # A brief fault, or the window itself, may have ended by the time of the alert.
        lately = alert - _OVER_BY_THE_ALERT
        start = _start(metrics, lately, first_event)
    if start is None:
        return None
    return alert_us if start == alert else int(times[start])


def _start(metrics: Metrics, alert: int, first_event: int) -> int | None:
    """The column at which the change that follows `alert` began, if there is one."""
    if alert <= _LEAST_NORMAL_SAMPLES:
        return None
    for share in _SHARES_TAKEN_AS_NORMAL:
        normal_samples = max(int(alert * share), _LEAST_NORMAL_SAMPLES)
        start = _voted_start(metrics, normal_samples, alert, _IS_LATE)
        if start is not None and start > normal_samples:
            break
    if start is None or start == alert:
        return start
    # A short stretch hides how far metrics stray, so all that precedes the start must agree.
    ballot = _IS_VERY_LATE if start <= first_event else _IS_LATE
    confirmed = _voted_start(metrics, start, alert, ballot)
    least_lead = _LEAST_LEAD if len(metrics.times) - alert >= LEAST_SAMPLES else 1
    if confirmed is None or confirmed > alert - least_lead:
        return alert
    earliest = max(2 * confirmed - alert, normal_samples)
    if confirmed > first_event:
        earliest = max(earliest, first_event)
    beginning = _voted_start(metrics, earliest, confirmed, _BEGINNING) or confirmed
    return beginning if beginning <= confirmed - _LEAST_LEAD else confirmed


def _voted_start(metrics: Metrics, normal_samples: int, alert: int, ballot: _Ballot) -> int | None:
    spreads = _spreads_from_normal(metrics, normal_samples)
    sizes = np.nan_to_num(corroborated_mean(spreads[:, alert:]))
    voters = np.argsort(-sizes, kind="stable")[:_MOST_VOTERS]
    voters = voters[sizes[voters] >= _LEAST_CHANGE]
    if not len(voters):
        return None
    limits = np.maximum(ABNORMAL, ballot.share * sizes[voters])
    evidence = spreads[voters, normal_samples:alert] / limits[:, None] - 1
    leads = _best_leads(np.nan_to_num(np.minimum(evidence, _MOST_EVIDENCE)))
    weights = np.log(sizes[voters] / ABNORMAL) ** 2
    earliest_first = np.argsort(-leads, kind="stable")
    has_quorum = np.cumsum(weights[earliest_first]) >= ballot.quorum * weights.sum()
    return alert - int(leads[earliest_first[has_quorum.argmax()]])


def _best_leads(evidence: Floats) -> Longs:
    """For each row, how many of its last columns have the greatest sum. That may be none."""
    totals = np.cumsum(evidence[:, ::-1], axis=1)
    leads: Longs = np.pad(totals, ((0, 0), (1, 0))).argmax(axis=1)
    return leads


def _greatest_change(metrics: Metrics, first_event: int) -> int | None:
    """The column that best parts a normal stretch from an abnormal one, if any is abnormal."""
    count = len(metrics.times)
    normal_samples = max(count // 4, _LEAST_NORMAL_SAMPLES)
    if count <= normal_samples:
        return None
    spreads = np.nan_to_num(_spreads_from_normal(metrics, normal_samples))
    if spreads.max() < CLEAR:
        return None
    unrest = (np.log(np.maximum(spreads / ABNORMAL, 1)) ** 2).sum(axis=0)
    totals = np.cumsum(np.sqrt(unrest))
    cuts = np.arange(max(normal_samples, first_event if first_event < count else 0), count)
    rise = (totals[-1] - totals[cuts - 1]) / (count - cuts) - totals[cuts - 1] / cuts
    # As in a t-test, a difference between two long stretches is the surer.
    return int(cuts[np.argmax(rise * np.sqrt(cuts * (count - cuts)))])


def _spreads_from_normal(metrics: Metrics, normal_samples: int) -> Floats:
    """By metric and time. The silence of a metric that vanished is abnormal too."""
    before = metrics.values[:, :normal_samples]
    after = metrics.values[:, normal_samples:]
    normal = normal_of(before, after, metrics)
    spreads = np.abs(metrics.values - normal.level[:, None]) / normal.spread[:, None]
    silence = rows.final_run(np.isnan(after))
    is_silent = np.arange(len(metrics.times)) >= (len(metrics.times) - silence)[:, None]
    return np.where(is_silent & vanished(before, after, silence)[:, None], CLEAR, spreads)
