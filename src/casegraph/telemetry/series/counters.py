"""Counters, which only grow until a restart resets them, as rates."""

import re
from collections.abc import Sequence

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.kinds import names_a_gauge, names_events
from casegraph.telemetry.series.rows import Mask

_COUNTER_SUFFIX = re.compile(r"[^{]*_(total|sum|bucket)(\{.*)?")
"""Prometheus's convention. `_count` is left to the shape, as many gauges end in it too."""
_RISES_TO_A_FALL = 4
"""A named counter that falls more often is already a rate. Noise falls as often as it rises."""
_RESET_SHARE = 0.5
"""A reset loses at least this share of the count. By judgement."""
_LEAST_RISING_SHARE = 0.8
_LEAST_OPENING_STEPS = 4
"""An unnamed counter rises at most of its first steps, where a leak is still flat."""
_LEAST_RISES_OF_A_TALLY = 4
"""A whole number of events that rises so often and never falls is a counter, even if it was flat
at first. A count for each interval would go both ways."""
_MICROSECONDS = 1e6


def are_counters(metrics: Sequence[str], values: Floats) -> Mask:
    steps = rows.steps(values)
    falls = np.count_nonzero(steps < 0, axis=1)
    rises = np.count_nonzero(steps > 0, axis=1)
    resets = np.count_nonzero((steps < 0) & (values <= _RESET_SHARE * (values - steps)), axis=1)
    seldom_falls = falls * _RISES_TO_A_FALL <= rises
    only_resets = falls == resets

    is_named = np.array([bool(_COUNTER_SUFFIX.fullmatch(metric)) for metric in metrics], bool)
    is_gauge = np.array([names_a_gauge(metric.partition("{")[0]) for metric in metrics], bool)
    by_name = is_named & (seldom_falls | (only_resets & (falls <= 1)))
    is_tally = np.array([names_events(metric) for metric in metrics], bool)
    is_tally &= (rises >= _LEAST_RISES_OF_A_TALLY) & (falls <= 1)
    is_tally[is_tally] = ~(values[is_tally] % 1 > 0).any(axis=1)
    # A burst of errors that grows and then ends also falls just once, and stays down.
    is_tally &= (falls == 0) | (rows.median(values) > 0)
    by_shape = ~is_gauge & seldom_falls & only_resets & (is_tally | _rises_from_the_start(steps))
    counters: Mask = (by_name | by_shape) & (rows.lowest(values) >= 0)
    return counters


def rates(values: Floats, times: Longs) -> Floats:
    """By the second. After a reset, all of the count is new."""
    steps = rows.steps(values)
    seconds = (times - times[rows.previous_columns(values)]) / _MICROSECONDS
    return rows.ratio(np.where(steps < 0, values, steps), seconds)


def _rises_from_the_start(steps: Floats) -> Mask:
    """Over the first third of each series' own steps."""
    is_step = ~np.isnan(steps)
    opening = np.maximum(rows.counts(steps) // 3, _LEAST_OPENING_STEPS)
    is_opening = np.cumsum(is_step, axis=1) <= opening[:, None]
    rising: Mask = (is_opening & (steps > 0)).sum(axis=1) >= _LEAST_RISING_SHARE * opening
    return rising
