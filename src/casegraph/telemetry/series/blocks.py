"""Long series in blocks of samples, which show what one sample cannot, such as more vibration.

A block's mean and amplitude are the steadier the more samples it has. They are judged by how
normal blocks differ from each other, which allows for autocorrelation (the method of batch means).
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.metrics import Metrics
from casegraph.telemetry.series.normal import LEAST_SAMPLES, least_spreads, normal_of

_SMALLEST_BLOCK = 16
"""In samples. The amplitude of fewer is off by more than a fifth."""
_FEWEST_BLOCKS = 24
"""Of a window, in the longest blocks. They are for slow waves."""
_LEAST_NORMAL_BLOCKS = 8
_FLOOR = 0.1
"""The least spread of blocks, as a share of the normal amplitude. So however many samples there
are, a clear change is one of two thirds of that amplitude. By judgement."""


class BlockChanges(NamedTuple):
    """By metric, in the spreads of normal blocks. They are 0 where there are too few."""

    shift: Floats
    swing: Floats
    first: Longs
    """Of the samples since the onset, the one that opens the first block to show the change."""


def block_sizes(samples: int) -> list[int]:
    shortest = max(isqrt(samples), _SMALLEST_BLOCK)
    longest = samples // _FEWEST_BLOCKS
    return [shortest, longest] if longest > shortest else [shortest]


def in_blocks(metrics: Metrics, size: int) -> Metrics:
    """The means of all the metrics, and then their amplitudes, at each block's first time."""
    values = np.concatenate(_means_and_amplitudes(metrics.values, size, metrics))
    times = metrics.times[::size][: values.shape[1]]
    is_rate = np.tile(metrics.is_rate, 2)
    return Metrics(metrics.names * 2, metrics.kinds * 2, is_rate, times, values)


def block_changes(metrics: Metrics, cut: int) -> BlockChanges:
    count = len(metrics.names)
    shift, swing = np.zeros((2, count))
    first = np.zeros(count, np.int64)
    for size in block_sizes(len(metrics.times)):
        if cut < _LEAST_NORMAL_BLOCKS * size or len(metrics.times) - cut < LEAST_SAMPLES * size:
            continue
        shifts, swings = _spreads(metrics, cut, size)
        new_shift = np.nan_to_num(rows.median(shifts))
        new_swing = np.nan_to_num(rows.median(swings))
        greatest = np.maximum(np.abs(new_shift), new_swing)
        shows = np.fmax(np.abs(shifts), swings) >= greatest[:, None] / 2
        is_clearer = greatest > np.maximum(np.abs(shift), swing)
        first = np.where(is_clearer, size * shows.argmax(axis=1), first)
        shift = np.where(is_clearer, new_shift, shift)
        swing = np.where(is_clearer, new_swing, swing)
    return BlockChanges(shift, swing, first)


def _spreads(metrics: Metrics, cut: int, size: int) -> list[Floats]:
    """How far from normal the mean of each block since the cut is, and its amplitude."""
    earlier = _means_and_amplitudes(metrics.values[:, cut % size : cut], size, metrics)
    later = _means_and_amplitudes(metrics.values[:, cut:], size, metrics)
    _, amplitudes = earlier
    floor = _FLOOR * rows.median(amplitudes)
    spreads = []
    for before, after in zip(earlier, later, strict=True):
        normal = normal_of(before, after, metrics)
        spread = np.maximum(normal.spread, floor)
        spreads.append((after - normal.level[:, None]) / spread[:, None])
    return spreads


def _means_and_amplitudes(values: Floats, size: int, metrics: Metrics) -> tuple[Floats, Floats]:
    """By metric and block. Both are unknown for a metric that is mostly constant or missing."""
    count = values.shape[1] // size
    blocks = values[:, : count * size].reshape(-1, size)
    is_known = rows.counts(blocks) >= size / 2
    means = np.where(is_known, rows.mean(blocks), np.nan).reshape(len(values), count)
    deviations = rows.deviation(blocks).reshape(means.shape)
    amplitudes = np.maximum(deviations, least_spreads(metrics.kinds)[:, None] * np.abs(means))
    varies = (rows.highest(blocks) > rows.lowest(blocks)).reshape(means.shape)
    is_lively = (2 * varies.sum(axis=1) > count)[:, None]
    return np.where(is_lively, means, np.nan), np.where(is_lively, amplitudes, np.nan)
