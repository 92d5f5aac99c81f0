"""Samples as they were read, in any order, and how they are laid on one time axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.series.limits import check_points, check_series
from casegraph.telemetry.window import Series

_LARGEST_VALUE = 1e50
"""Past this a value is infinity or a sentinel, and no measurement. Its square is still finite."""
_MOST_TIMES_TO_A_SAMPLE = 8
"""With more distinct times than this to each of the fullest series, the series were scraped at
moments of their own. By judgement."""


class Samples(NamedTuple):
    names: list[str]
    """A name may be listed twice, for parts of one series."""
    rows: Longs
    """By sample, its series' place in `names`."""
    times: Longs
    values: Floats


def samples_of(series: Series) -> Samples:
    rows, columns = np.nonzero(~np.isnan(series.values))
    return Samples(series.names, rows, series.times[columns], series.values[rows, columns])


def concatenated(parts: Sequence[Samples]) -> Samples:
    names: list[str] = []
    rows = []
    for part in parts:
        rows.append(part.rows + len(names))
        names += part.names
    times = np.concatenate([part.times for part in parts])
    values = np.concatenate([part.values for part in parts])
    return Samples(names, np.concatenate(rows), times, values)


def aligned(samples: Samples) -> Series:
    """Of two samples of one series at one time, the later in the order given is kept."""
    places = {name: place for place, name in enumerate(dict.fromkeys(samples.names))}
    check_series(len(places))
    rows = np.array([places[name] for name in samples.names], np.int64)[samples.rows]
    times = samples.times
    axis = np.unique(times)
    if len(axis) > _MOST_TIMES_TO_A_SAMPLE * np.bincount(rows, minlength=1).max():
        times = _on_a_grid(rows, times)
        axis = np.unique(times)
    check_points(len(places) * len(axis))
    is_measured = np.abs(samples.values) <= _LARGEST_VALUE
    cells = rows * len(axis) + np.searchsorted(axis, times)
    values = np.full((len(places), len(axis)), np.nan)
    values.put(cells[is_measured], samples.values[is_measured])
    return Series(list(places), axis, values)


def _on_a_grid(rows: Longs, times: Longs) -> Longs:
    """Each series is moved later by under one usual step, so its own steps stay even."""
    order = np.lexsort((times, rows))
    intervals = np.diff(times[order])[np.diff(rows[order]) == 0]
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return times
    step = float(np.median(intervals))
    start = times.min()
    firsts = np.full(rows.max() + 1, times.max())
    np.minimum.at(firsts, rows, times)
    slots = np.ceil((firsts[rows] - start) / step) + np.rint((times - firsts[rows]) / step)
    snapped: Longs = start + (slots * step).astype(np.int64)
    return snapped
