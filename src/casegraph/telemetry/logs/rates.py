"""Judges whether lines came faster or slower after the onset than chance allows.

Distances are in normal spreads: the signed root of the likelihood ratio (the G-test) of two
Poisson rates, divided by how much burstier than Poisson the lines were before the onset.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.logs.events import Events

_BINS = 8
"""The normal stretch is cut into so many, to see how steady each line is."""
_FEWEST_NORMAL_LINES = 10
_SHORTEST_NORMAL_SHARE = 0.02
"""By judgement: with fewer lines, or less of the window, there is no telling what is normal."""
_LEAST_DISPERSION = 0.4
"""A timer's lines have 0, and random ones 1, but a few of those can look steady by chance."""
_FEWEST_REGULAR_BINS = 7
_FEWEST_MISSED = 5
"""By judgement: a regular line has stopped once it has missed so many turns."""
_STRAY_SHARE = 0.001
"""So many of the times at either end may be those of a wrong clock."""


@dataclass(frozen=True)
class Stretches:
    """The normal stretch, which is empty where the window has none, and the one after it."""

    start: int
    onset: int
    end: int

    @classmethod
    def of(cls, events: Events, onset_us: int) -> "Stretches":
        start = int(np.quantile(events.times, _STRAY_SHARE, method="lower"))
        end = int(np.quantile(events.times, 1 - _STRAY_SHARE, method="higher"))
        has_normal = (
            np.count_nonzero(events.times < onset_us) >= _FEWEST_NORMAL_LINES
            and onset_us - start >= _SHORTEST_NORMAL_SHARE * (end - start)
            and events.times.max() >= onset_us
        )
        if has_normal:
            return cls(start, onset_us, max(end, onset_us) + 1)
        return cls(int(events.times.min()), int(events.times.min()), end + 1)

    @property
    def has_normal(self) -> bool:
        return self.onset > self.start

    @property
    def ratio(self) -> float:
        """How many times longer the stretch after the onset is."""
        return (self.end - self.onset) / max(self.onset - self.start, 1)


@dataclass(frozen=True)
class Counts:
    """Of groups of entries, such as kinds or components."""

    stretches: Stretches
    bins: Longs
    """By group and part of the normal stretch."""
    after: Longs
    first: Longs
    """The time of each group's first entry since the onset."""
    last: Longs

    @classmethod
    def of(cls, events: Events, stretches: Stretches) -> "Counts":
        count = len(events.kinds)
        is_after = events.times >= stretches.onset
        normal_us = max(stretches.onset - stretches.start, 1)
        places = (events.times[~is_after] - stretches.start).clip(0) * _BINS // normal_us
        cells = events.numbers[~is_after] * _BINS + places
        bins = np.bincount(cells, minlength=count * _BINS).reshape(count, _BINS)
        first, last = np.full(count, stretches.end), np.full(count, stretches.start)
        np.minimum.at(first, events.numbers[is_after], events.times[is_after])
        np.maximum.at(last, events.numbers, events.times)
        after = np.bincount(events.numbers[is_after], minlength=count)
        return cls(stretches, bins, after, first, last)

    def grouped(self, groups: Longs, count: int, among: NDArray[np.bool_]) -> "Counts":
        """The sums of the flagged rows, by the group of each."""
        bins, after = np.zeros((count, _BINS), np.int64), np.zeros(count, np.int64)
        first, last = np.full(count, self.stretches.end), np.full(count, self.stretches.start)
        np.add.at(bins, groups[among], self.bins[among])
        np.add.at(after, groups[among], self.after[among])
        np.minimum.at(first, groups[among], self.first[among])
        np.maximum.at(last, groups[among], self.last[among])
        return Counts(self.stretches, bins, after, first, last)

    @property
    def before(self) -> Longs:
        return np.asarray(self.bins.sum(axis=1))

    @property
    def dispersion(self) -> Floats:
        return np.asarray(self.bins.var(axis=1, ddof=1) / np.maximum(self.bins.mean(axis=1), 1e-9))

    def rise(self, ratio: float | Floats) -> Floats:
        """`ratio` is how many lines are expected after the onset for each one before."""
        total = self.before + self.after
        expected_after = total * ratio / (1 + ratio)
        deviance = _deviance(self.after, expected_after)
        deviance += _deviance(self.before, total - expected_after)
        distance = np.sqrt(deviance.clip(0) / np.maximum(self.dispersion, 1))
        return np.where(self.after > expected_after, distance, 0)

    def silence(self, share_of_traffic: Floats) -> Floats:
        """How far from normal it is that a regular group has not been heard since its last line.

        `share_of_traffic` is how many other lines came in that time, for each one before the onset.
        """
        stretches = self.stretches
        silent_us = stretches.end - np.maximum(self.last, stretches.onset)
        share_of_time = silent_us / max(stretches.onset - stretches.start, 1)
        share = np.minimum(share_of_time, share_of_traffic).clip(0)
        is_regular = np.count_nonzero(self.bins, axis=1) >= _FEWEST_REGULAR_BINS
        deviance = 2 * self.before * np.log1p(share)
        distance = np.sqrt(deviance / np.maximum(self.dispersion, _LEAST_DISPERSION))
        return np.where(is_regular & (self.before * share >= _FEWEST_MISSED), distance, 0)


def _deviance(seen: Longs, expected: Floats) -> Floats:
    return np.asarray(2 * seen * np.log(np.maximum(seen, 1) / np.maximum(expected, 1e-9)))
