"""What is normal for each metric: its level, and how far it strays with no fault."""

from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.kinds import Kind, counts_deaths
from casegraph.telemetry.series.metrics import Metrics
from casegraph.telemetry.series.rare_events import are_background
from casegraph.telemetry.series.rows import Mask

LEAST_SAMPLES = 3
"""With fewer before the onset, nothing is known of what is normal."""

_TRIMMED_SHARE = 0.04
_LEAST_TO_TRIM = 10
"""From this many samples, that share at each end, and at least one, is pulled in to the rest."""
_FLOORS: dict[Kind, float] = {
    "latency": 0.02,
    "saturation": 0.02,
    "traffic": 0.02,
    "errors": 0.001,
    "other": 0.0002,
}
"""The least spread, as a share of the level. By judgement: 2% more memory is no news however
steady it was, while 1% less availability is, and a controlled temperature is steadier still."""
_FLOOR_OF_A_CONSTANT = 0.01
_MOST_SPREADS_OF_A_CONSTANT = 10
_MOST_SPREADS_OF_NEW_ERRORS = 30
"""A constant has no spread to be measured in. Its lasting change is clear, but never the greatest
by default. New errors count for more than other changes. By judgement."""
_MOST_SPREADS = 1000
"""Past this, a greater distance only says that the metric had been steadier."""


class Normal(NamedTuple):
    """By metric, with NaN where too little is known."""

    level: Floats
    spread: Floats
    """How far a later sample may be expected from the level. It is above 0."""
    wander: Floats
    """The part of the spread that is slow, and so does not average out."""


def normal_of(before: Floats, after: Floats, metrics: Metrics) -> Normal:
    known = rows.counts(before)
    ordered = np.sort(before, axis=1)
    level = np.where(known >= LEAST_SAMPLES, rows.median(ordered), np.nan)
    is_constant = rows.at(ordered, known // 4) == rows.at(ordered, known - 1 - known // 4)

    # The rare events of a mostly constant metric are all that is known of its spread.
    trims = (known >= _LEAST_TO_TRIM) & ~is_constant
    cut = np.where(trims, np.ceil(known * _TRIMMED_SHARE), 0).astype(np.int64)
    low = rows.at(ordered, cut)
    high = rows.at(ordered, known - 1 - cut)
    trimmed = before.clip(low[:, None], high[:, None])
    variance = rows.deviation(trimmed) ** 2
    noise = np.minimum(rows.mean(rows.steps(trimmed) ** 2) / 2, variance)
    # Two stretches of a random walk have means that differ by this much, in variance.
    wander = (variance - noise) * 2 * (1 + rows.ratio(rows.counts(after), known))
    # The spread of a few samples is often too small by chance.
    caution = 1 + LEAST_SAMPLES / np.maximum(known - 2, 1)
    spread = np.sqrt(noise + wander) * caution

    floor = _floor(level, after, is_constant, metrics.kinds)
    is_background = are_background(before, after)
    for row in np.flatnonzero(is_background):
        if not counts_deaths(metrics.names[row].metric):
            floor[row] = max(floor[row], np.nanmax(after[row]))
    return Normal(level, np.maximum(spread, floor), np.sqrt(wander) * caution)


def least_spreads(kinds: list[Kind]) -> Floats:
    """As shares of the level."""
    return np.array([_FLOORS[kind] for kind in kinds])


def _floor(level: Floats, after: Floats, is_constant: Mask, kinds: list[Kind]) -> Floats:
    is_errors = np.array([kind == "errors" for kind in kinds], bool)
    share = least_spreads(kinds)
    share = np.where(is_constant & ~is_errors, np.maximum(share, _FLOOR_OF_A_CONSTANT), share)
    distances = np.abs(after - level[:, None])
    departures = np.count_nonzero(distances > 0, axis=1)
    typical = np.nan_to_num(rows.ratio(np.nansum(distances, axis=1), departures))
    # A constant's passing blip gets only a share of what a lasting change would.
    lasting = np.nan_to_num(rows.ratio(departures, rows.counts(after)))
    of_a_constant = np.where(is_errors, _MOST_SPREADS_OF_NEW_ERRORS, _MOST_SPREADS_OF_A_CONSTANT)
    most = np.where(is_constant, 1 + of_a_constant * np.sqrt(lasting), _MOST_SPREADS)
    floor: Floats = np.maximum(share * np.abs(level), typical / most)
    return np.maximum(floor, np.finfo(np.float32).tiny)
