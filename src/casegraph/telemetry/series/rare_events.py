"""Counts that are mostly 0, such as stray errors. A few of them prove nothing."""

import numpy as np
from scipy.special import betainc

from casegraph.core.postings import Floats
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.rows import Mask

_FALSE_ALARMS = 0.005
"""The chance that any of a quiet window's rare counts passes one test. By judgement."""
_PLENTY = 1e6
"""Of events. More prove no more, and could overflow."""


def are_background(before: Floats, after: Floats) -> Mask:
    """Whether a metric's events since the onset are no more, and no closer, than chance gives.

    The more such metrics there are, the more each must show. Where none has an event before the
    onset, there is no background.
    """
    is_rare = (rows.median(before) == 0) & (rows.lowest(before) == 0) & (rows.lowest(after) >= 0)
    is_background = np.zeros(len(before), bool)
    before, after = before[is_rare], after[is_rare]
    if not (before > 0).any():
        return is_background
    looked_at = np.count_nonzero((before > 0).any(axis=1) | (after > 0).any(axis=1))
    chance = np.minimum(_chance_of_so_many(before, after), _chance_of_such_a_run(before, after))
    # A short window cannot show more than a count that was always 0 and now seldom is.
    has_turned = (rows.highest(before) == 0) & (rows.median(after) > 0) & (rows.counts(after) > 2)
    is_background[is_rare] = (chance * looked_at > _FALSE_ALARMS) & ~has_turned
    return is_background


def _chance_of_so_many(before: Floats, after: Floats) -> Floats:
    """At a steady rate, each event falls after the onset by that stretch's share of the time."""
    bursts = _bursts(before)
    usual_burst = rows.ratio(np.nansum(before, axis=1), bursts)
    # With no earlier event to go by, an event is 1, or the least that a rate has shown.
    least = np.fmin(rows.lowest(np.where(after > 0, after, np.nan)), 1)
    total = np.nansum(after, axis=1)
    events = rows.ratio(total, np.fmax(np.where(bursts > 0, usual_burst, least), total / _PLENTY))
    share = rows.counts(after) / (rows.counts(before) + rows.counts(after))
    return np.where(events > 0, betainc(np.maximum(events, 1), bursts + 1, share), 1)


def _chance_of_such_a_run(before: Floats, after: Floats) -> Floats:
    """Of samples in a row with events. A moving average draws one event out over several."""
    earlier = np.count_nonzero(before > 0, axis=1)
    usual_run = np.fmax(rows.ratio(earlier, _bursts(before)), 1)
    columns = np.arange(after.shape[1])
    last_calm = np.maximum.accumulate(np.where(after > 0, -1, columns), axis=1)
    longest_run = (columns - last_calm).max(axis=1)
    busy = earlier + np.count_nonzero(after > 0, axis=1)
    share = busy / (rows.counts(before) + rows.counts(after)) / usual_run
    chance: Floats = rows.counts(after) * share ** (longest_run / usual_run)
    return chance


def _bursts(values: Floats) -> Floats:
    starts = np.diff(values > 0, axis=1, prepend=False) & (values > 0)
    bursts: Floats = starts.sum(axis=1, dtype=float)
    return bursts
