"""When the fault began. An alert fires later, and what lies between is not normal.

What is abnormal after the alert is followed back for as long as it was abnormal, by the
cumulative sum of Page (1954). The onset is where enough of it starts.
"""

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.errors import InvalidInputError
from casegraph.telemetry.event_rates import event_rates
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.changes import ABNORMAL, CLEAR, vanished
from casegraph.telemetry.series.metrics import Metrics, metrics_of
from casegraph.telemetry.series.normal import normal_of
from casegraph.telemetry.window import Window

_SHARES_TAKEN_AS_NORMAL = (1 / 2, 1 / 4)
"""Of the samples before the alert. The second is for an alert so late that the first is not."""
_LEAST_NORMAL_SAMPLES = 5
_LEAST_CHANGE = 5
"""In normal spreads. A metric that is nearer to normal after the alert has no say."""
_MOST_VOTERS = 10
"""The most changed. Among thousands, many metrics always wander."""
_SHARE_OF_THE_CHANGE = 0.25
"""A wobble under this share of what came next does not show that the alert was late."""
_SHARE_OF_A_BEGINNING = 0.03
_MOST_EVIDENCE = 1
"""What one abnormal sample counts for, in normal ones. It bridges that long a lull, and no more."""
_QUORUM = 1 / 3
"""Of the change. It is under half, as a cause moves before its many effects do."""


def onset_in(window: Window, alert_us: int | None) -> int:
    """At or before the alert, which is left as it is unless the data shows an earlier start."""
    views = _views(window)
    for metrics in views:
        onset = _onset(metrics, alert_us)
        if onset is not None:
            return onset
    if alert_us is not None:
        return alert_us
    if not views:
        raise InvalidInputError("the telemetry has no times. Pass the time of the alert.")
    # Nothing changed. People export what led up to now, so the last part is what they ask about.
    times = views[0].times
    return int(times[len(times) * 3 // 4])


def _views(window: Window) -> list[Metrics]:
    """Series are the steadier guide. Logs and traces speak where those show nothing."""
    sources = [window.series, event_rates(window)]
    return [metrics_of(series) for series in sources if series is not None and series.values.size]


def _onset(metrics: Metrics, alert_us: int | None) -> int | None:
    """None if nothing changed."""
    last = len(metrics.times) - 1
    if alert_us is None:
        alert = _greatest_change(metrics)
    else:
        alert = min(int(np.searchsorted(metrics.times, alert_us)), last)
    if alert is None:
        return None
    start = _start(metrics, alert)
    if alert_us is None:
        return int(metrics.times[alert if start is None else start])
    if start is None:
        return None
    return alert_us if start == alert else int(metrics.times[start])


def _start(metrics: Metrics, alert: int) -> int | None:
    """The column at which the change that follows `alert` began, if there is one."""
    if alert <= _LEAST_NORMAL_SAMPLES:
        return None
    start = None
    for share in _SHARES_TAKEN_AS_NORMAL:
        normal_samples = max(int(alert * share), _LEAST_NORMAL_SAMPLES)
        start = _voted_start(metrics, normal_samples, alert, _SHARE_OF_THE_CHANGE)
        if start is not None and start > normal_samples:
            break
    if start is None or start == alert:
        return start
    # A short stretch hides how far metrics stray, so all that precedes the start must agree.
    confirmed = _voted_start(metrics, start, alert, _SHARE_OF_THE_CHANGE)
    if confirmed is None or confirmed == alert:
        return alert
    # The alert was late. A change that grew slowly began before it was large.
    earliest = max(2 * confirmed - alert, min(normal_samples, confirmed))
    refined = _voted_start(metrics, earliest, alert, _SHARE_OF_A_BEGINNING)
    return confirmed if refined is None else min(refined, confirmed)


def _voted_start(metrics: Metrics, normal_samples: int, alert: int, share: float) -> int | None:
    """Each changed metric votes for where it first reached `share` of its change, and stayed."""
    spreads = _spreads_from_normal(metrics, normal_samples)
    sizes = np.nan_to_num(rows.mean(spreads[:, alert:]))
    voters = np.argsort(-sizes, kind="stable")[:_MOST_VOTERS]
    voters = voters[sizes[voters] >= _LEAST_CHANGE]
    if not len(voters):
        return None
    limits = np.maximum(ABNORMAL, share * sizes[voters])
    evidence = spreads[voters, normal_samples:alert] / limits[:, None] - 1
    leads = _best_leads(np.nan_to_num(np.minimum(evidence, _MOST_EVIDENCE)))
    weights = np.log(sizes[voters] / ABNORMAL) ** 2
    earliest_first = np.argsort(-leads, kind="stable")
    has_quorum = np.cumsum(weights[earliest_first]) >= _QUORUM * weights.sum()
    return alert - int(leads[earliest_first[has_quorum.argmax()]])


def _best_leads(evidence: Floats) -> Longs:
    """For each row, how many of its last columns have the greatest sum. That may be none."""
    totals = np.cumsum(evidence[:, ::-1], axis=1)
    leads: Longs = np.pad(totals, ((0, 0), (1, 0))).argmax(axis=1)
    return leads


def _greatest_change(metrics: Metrics) -> int | None:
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
    cuts = np.arange(normal_samples, count)
    rise = (totals[-1] - totals[cuts - 1]) / (count - cuts) - totals[cuts - 1] / cuts
    # As in a t-test, a difference between two long stretches is the surer.
    return int(cuts[np.argmax(rise * np.sqrt(cuts * (count - cuts)))])


def _spreads_from_normal(metrics: Metrics, normal_samples: int) -> Floats:
    """By metric and time. The silence of a metric that vanished is abnormal too."""
    before = metrics.values[:, :normal_samples]
    after = metrics.values[:, normal_samples:]
    normal = normal_of(before, after, metrics.kinds)
    spreads = np.abs(metrics.values - normal.level[:, None]) / normal.spread[:, None]
    silence = rows.final_run(np.isnan(after))
    is_silent = np.arange(len(metrics.times)) >= (len(metrics.times) - silence)[:, None]
    return np.where(is_silent & vanished(before, after, silence)[:, None], CLEAR, spreads)
