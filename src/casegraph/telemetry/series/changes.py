"""How each metric differs after the onset from before it."""

from typing import Literal, NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.blocks import block_changes
from casegraph.telemetry.series.kinds import counts_successes
from casegraph.telemetry.series.metrics import Metrics, metrics_of
from casegraph.telemetry.series.normal import LEAST_SAMPLES, Normal, normal_of
from casegraph.telemetry.series.rows import Mask
from casegraph.telemetry.series.strays import are_strays
from casegraph.telemetry.window import Series

Shape = Literal["shifted", "spiked", "swings", "froze", "vanished", "appeared"]

CLEAR = float(np.expm1(2))
"""In normal spreads: the distance of a signal whose strength is 2."""
ABNORMAL = 3
"""In normal spreads: the usual limit of a control chart."""

_LEAST_STANDARD_ERRORS = 10
"""A shift short of CLEAR is a signal if it lasts so long that it is this sure. By judgement."""
_LEAST_SAMPLES_OF_A_SHAPE = 8
"""Fewer say little of how much a metric varies."""
_NORMAL_BAND = 2.6
"""In spreads: from the lowest tenth of normal noise to the highest."""
_PRIOR_EVENTS = 0.05
"""Added to the gaps or repeats that were seen, as none at all does not make one impossible."""
_LEAST_SURPRISE = 14
"""In nats, for a run of gaps or of repeats: about one chance in a million."""
_DISTANCE_OF_A_STRAY = 5.0
"""Short of clear: outliers that chance could give may support a suspect, but never make one."""
_DISTANCE_OF_A_STOP = 12.0
"""A metric that froze, vanished or appeared has no distance. It counts as clear, not as vast."""


class Changes(NamedTuple):
    """By metric. Numbers are NaN where they are unknown."""

    metrics: Metrics
    normal: Normal
    before: Floats
    after: Floats
    """Both are by metric and time."""
    level: Floats
    """The mean since the onset."""
    shift: Floats
    """From the normal level to that, in normal spreads and with its sign."""
    shapes: list[Shape]
    distance: Floats
    """Of the shape that stands out most, in normal spreads. It is 0 where unknown."""
    is_signal: Mask
    began: Longs
    """The time of the first abnormal sample."""

    @property
    def strength(self) -> Floats:
        return np.log1p(self.distance)


def changes_in(series: Series, onset_us: int) -> Changes:
    metrics = metrics_of(series)
    cut = int(np.searchsorted(metrics.times, onset_us))
    before = metrics.values[:, :cut]
    after = metrics.values[:, cut:]
    normal = normal_of(before, after, metrics)
    level = rows.mean(after)
    shift = corroborated_mean((after - normal.level[:, None]) / normal.spread[:, None])

    silence = rows.final_run(np.isnan(after))
    stillness = rows.final_run(~(np.abs(rows.steps(after)) > 0))
    swing = _swing(before, after, normal)
    is_shifted = (np.abs(shift) >= CLEAR) | _is_lasting(shift, before, after, normal)
    blocks = block_changes(metrics, cut)
    only_in_blocks = ~is_shifted & (np.maximum(np.abs(blocks.shift), blocks.swing) >= CLEAR)
    shift = np.where(only_in_blocks & (np.abs(blocks.shift) >= CLEAR), blocks.shift, shift)
    swing = np.where(only_in_blocks, np.maximum(swing, blocks.swing), swing)
    is_shifted |= np.abs(shift) >= CLEAR
    spike = np.where(is_shifted | (swing >= CLEAR), 0, _spike(before, after, normal))
    # What rose late and is still high is no spike.
    latest = np.abs(rows.median(after[:, -LEAST_SAMPLES:]) - normal.level) / normal.spread
    stays = (latest >= ABNORMAL) & (latest >= spike / 2)
    # A shift also makes new extremes and hides the usual noise, and it is the plainer account.
    distances: dict[Shape, Floats] = {
        "shifted": np.fmax(np.abs(shift), spike * stays),
        "swings": np.where(is_shifted & (swing < 2 * np.abs(shift)), 0, swing),
        "spiked": spike,
        "froze": np.where((_froze(before, after, stillness) & ~is_shifted), _DISTANCE_OF_A_STOP, 0),
        "vanished": np.where(vanished(before, after, silence), _DISTANCE_OF_A_STOP, 0),
        "appeared": np.where(_appeared(before, after), _DISTANCE_OF_A_STOP, 0),
    }
    table = np.nan_to_num(np.stack(list(distances.values()), axis=1))
    names = list(distances)
    shapes = [names[column] for column in table.argmax(axis=1)]
    has_meaning = ~_had_nothing_to_measure(metrics, before)
    shape_of = np.array(shapes)
    is_stray = are_strays(metrics, normal, cut, CLEAR) & ~only_in_blocks
    is_stray &= np.isin(shape_of, ["shifted", "spiked", "swings"])
    distance = table.max(axis=1) * has_meaning
    distance = np.where(is_stray, np.minimum(distance, _DISTANCE_OF_A_STRAY), distance)

    first = np.select(
        [shape_of == "vanished", shape_of == "froze", only_in_blocks],
        [after.shape[1] - silence, after.shape[1] - stillness, blocks.first],
        _first_abnormal(after, normal, distance),
    )
    began = np.append(metrics.times[cut:], onset_us)[first]
    is_signal = (is_shifted & has_meaning & ~is_stray) | (distance >= CLEAR)
    return Changes(metrics, normal, before, after, level, shift, shapes, distance, is_signal, began)


def corroborated_mean(spreads: Floats) -> Floats:
    """Of each row. What rests on one sample counts only by its root, as outliers are common."""
    mean = rows.mean(spreads)
    toward = spreads * np.sign(mean)[:, None]
    of_the_rest = rows.ratio(
        np.nansum(toward, axis=1) - rows.highest(toward), rows.counts(toward) - 1
    )
    size = np.minimum(np.abs(mean), np.fmax(2 * of_the_rest, np.sqrt(np.abs(mean))))
    signed: Floats = np.sign(mean) * size
    return signed


def _had_nothing_to_measure(metrics: Metrics, before: Floats) -> Mask:
    """The latency and success rate of an idle component. When it wakes, its traffic tells."""
    is_nil = ~(rows.median(before) > 0)
    is_idle: dict[str | None, bool] = {}
    for name, kind, nil in zip(metrics.names, metrics.kinds, is_nil, strict=True):
        if kind == "traffic":
            is_idle[name.component] = is_idle.get(name.component, True) and nil
    of_idle_requests = [
        is_idle.get(name.component, False) and (kind == "latency" or counts_successes(name.metric))
        for name, kind in zip(metrics.names, metrics.kinds, strict=True)
    ]
    unmeasured: Mask = is_nil & np.array(of_idle_requests, bool)
    return unmeasured


def _is_lasting(shift: Floats, before: Floats, after: Floats, normal: Normal) -> Mask:
    fewest = np.maximum(np.minimum(rows.counts(before), rows.counts(after)), 1)
    standard_error = np.sqrt(2 / fewest + (normal.wander / normal.spread) ** 2 / ABNORMAL)
    typical = np.abs(rows.median(after) - normal.level) / normal.spread
    is_sure = np.abs(shift) >= _LEAST_STANDARD_ERRORS * standard_error
    lasting: Mask = is_sure & (typical >= ABNORMAL)
    return lasting


def _swing(before: Floats, after: Floats, normal: Normal) -> Floats:
    """How much wider the band has grown in which the metric moves about its normal level.

    A lone outlier does not widen it, nor does one step to a new level.
    """
    typical_step = rows.median(np.abs(rows.steps(after)))
    ordered = np.sort(after, axis=1)
    known = rows.counts(after)
    tenth = np.maximum(known // 10, 1)
    above = rows.at(ordered, known - 1 - tenth) - normal.level
    below = normal.level - rows.at(ordered, tenth)
    width = np.maximum(2 * np.minimum(above, below), typical_step)
    spreads = width / np.maximum(normal.spread, rows.deviation(before))
    is_known = np.minimum(known, rows.counts(before)) >= _LEAST_SAMPLES_OF_A_SHAPE
    return np.where(is_known, np.maximum(spreads - _NORMAL_BAND, 0), 0)


def _spike(before: Floats, after: Floats, normal: Normal) -> Floats:
    """How far the second most extreme sample lies beyond all that was seen before."""
    known = rows.counts(after)
    ordered = np.sort(after, axis=1)
    low = rows.lowest(before)
    high = rows.highest(before)
    second_highest = rows.at(ordered, known - 2)
    second_lowest = rows.at(ordered, np.ones_like(known))
    beyond = np.maximum(second_highest - high, low - second_lowest)
    # Heavy tails often pass their last extreme, so the scale takes in that too.
    scale = np.maximum(normal.spread, (high - low) / 2)
    return np.where(known >= LEAST_SAMPLES, np.maximum(beyond, 0) / scale, 0)


def _froze(before: Floats, after: Floats, stillness: Longs) -> Mask:
    steps = rows.steps(before)
    repeats = np.count_nonzero(steps == 0, axis=1)
    is_still = np.arange(after.shape[1]) >= (after.shape[1] - stillness)[:, None]
    run = np.count_nonzero(is_still & ~np.isnan(after), axis=1) - 1
    moved = repeats < rows.counts(steps) / 2
    froze: Mask = moved & _is_surprising(run, repeats, rows.counts(steps), LEAST_SAMPLES + 1)
    return froze


def vanished(before: Floats, after: Floats, silence: Longs) -> Mask:
    """A metric that is sampled seldom, or often missed, must be silent for longer."""
    known = rows.counts(before)
    gaps = before.shape[1] - known
    reported_lately = (
        rows.final_run(np.isnan(before)) <= gaps / np.maximum(known, 1) + LEAST_SAMPLES
    )
    is_surprising = _is_surprising(silence, gaps, known + gaps, LEAST_SAMPLES - 1)
    is_gone: Mask = (known >= LEAST_SAMPLES) & reported_lately & is_surprising
    return is_gone


def _appeared(before: Floats, after: Floats) -> Mask:
    """As the series of a status code does, the first time that it is returned."""
    was_absent = (rows.counts(before) == 0) & (before.shape[1] >= _LEAST_SAMPLES_OF_A_SHAPE)
    stays = np.count_nonzero(np.abs(after) > 0, axis=1) >= max(LEAST_SAMPLES, after.shape[1] / 2)
    appeared: Mask = was_absent & stays
    return appeared


def _is_surprising(run: Longs, seen: Longs, chances: Longs, shortest: int) -> Mask:
    """Whether a run of events is too long for chance, when `seen` of `chances` were such before."""
    surprise = run * -np.log((seen + _PRIOR_EVENTS) / (chances + 1))
    surprising: Mask = (run >= shortest) & (surprise >= _LEAST_SURPRISE)
    return surprising


def _first_abnormal(after: Floats, normal: Normal, distance: Floats) -> Longs:
    """With no normal to compare with, that is the first sample."""
    spreads = np.abs(after - normal.level[:, None]) / normal.spread[:, None]
    limit = np.minimum(np.maximum(ABNORMAL, distance / 10), rows.highest(spreads))
    is_usual = np.isnan(after) | (spreads < limit[:, None])
    return rows.final_run(is_usual[:, ::-1])
