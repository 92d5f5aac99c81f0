"""How much more, or less, each metric varies since the onset. A fault need not move any level."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from casegraph.core.postings import Floats
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.changes import Changes

_SWAY_SAMPLES = 5
"""Between the quickest movement and the slowest, in a window of some tens of samples."""
_LEAST_CORRELATION = 0.6
"""Among a few hundred metrics, chance alone gives each a partner at about 0.4."""
_FLOOR = 0.03
"""In normal spreads. It is added to both sides of a ratio, so a constant's is 1."""


class Variation(NamedTuple):
    name: str
    least_samples: int
    """On each side of the onset."""
    measure: Callable[[Floats, Floats], tuple[Floats, Floats]]
    """From the samples before and after, in normal spreads, to an amount for each side."""

    def doublings(self, changes: Changes) -> Floats:
        """By metric: 0 for as much as before, 1 for twice as much, and NaN where unknown."""
        fewest = np.minimum(rows.counts(changes.before), rows.counts(changes.after))
        is_known = fewest >= self.least_samples
        if not is_known.any():
            return np.full(len(fewest), np.nan)
        centre = rows.mean(changes.before)[:, None]
        spread = changes.normal.spread[:, None]
        before = (changes.before - centre) / spread
        after = (changes.after - centre) / spread
        then, now = self.measure(before, after)
        return np.where(is_known, np.log2((now + _FLOOR) / (then + _FLOOR)), np.nan)


def _spread(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    return rows.deviation(before), rows.deviation(after)


def _jitter(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """From one sample to the next."""
    return _spread(rows.steps(before), rows.steps(after))


def _sway(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """From the mean of a few samples to that of the next few."""

    def sways(values: Floats) -> Floats:
        windows = sliding_window_view(values, _SWAY_SAMPLES, axis=1)
        means = rows.mean(windows.reshape(-1, _SWAY_SAMPLES)).reshape(len(values), -1)
        return means[:, _SWAY_SAMPLES:] - means[:, :-_SWAY_SAMPLES]

    return _spread(sways(before), sways(after))


def _mismatch(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """From what its closest partner before the onset predicts, as requests predict CPU time."""
    known = np.nan_to_num(before)
    lengths = np.linalg.norm(known, axis=1)
    correlations = np.nan_to_num(rows.ratio(known @ known.T, np.outer(lengths, lengths)))
    np.fill_diagonal(correlations, 0)
    partners = np.abs(correlations).argmax(axis=1)
    closest = rows.at(correlations, partners)
    slopes = closest * rows.ratio(lengths, lengths[partners])
    slopes = np.where(np.abs(closest) >= _LEAST_CORRELATION, slopes, 0)

    def errors(values: Floats) -> Floats:
        predicted = slopes[:, None] * np.nan_to_num(values[partners])
        return np.sqrt(rows.mean((values - predicted) ** 2))

    return errors(before), errors(after)


VARIATIONS = (
    Variation("jitter", 8, _jitter),
    Variation("sway", 3 * _SWAY_SAMPLES, _sway),
    Variation("mismatch", 15, _mismatch),
    Variation("spread", 8, _spread),
)
"""The most telling first, by cross-validation."""
