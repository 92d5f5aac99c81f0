"""Each cause's centre and variance of each number, from however few examples.

Both are drawn towards what the other causes show: empirical Bayes (Efron and Morris, 1973).
Every constant here is by judgement.
"""

from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs

_LEAST_SCENE_VARIANCE = 1e-3
_POOLED_FREEDOM = 2
"""How many degrees of freedom the typical variance is worth, beside a cause's own."""

# Shares of the whole scene's variance.
_GUESS_WITHIN_A_CAUSE = 1 / 4
_LEAST_WITHIN_A_CAUSE = 1 / 100
_LEAST_BETWEEN_CAUSES = 1 / 50


class Moments(NamedTuple):
    """By cause and number."""

    centre: Floats
    variance: Floats
    doubt: Floats
    """The variance of the centre's own estimate, as a share of `variance`."""


def moments_by_cause(numbers: Floats, labels: Longs, targets: Floats) -> Moments:
    is_known = ~np.isnan(numbers)
    values = np.nan_to_num(numbers)

    def squared_gaps(centres: Floats) -> Floats:
        return np.where(is_known, values - centres, 0) ** 2

    scene_count = np.maximum(is_known.sum(axis=0), 1)
    scene_mean = values.sum(axis=0) / scene_count
    scene_variance = squared_gaps(scene_mean).sum(axis=0) / scene_count + _LEAST_SCENE_VARIANCE

    counts = targets.T @ is_known
    is_seen = counts > 0
    divisor = np.maximum(counts, 1)
    mean = np.where(is_seen, targets.T @ values / divisor, scene_mean)
    squares = targets.T @ squared_gaps(mean[labels])
    freedom = np.maximum(counts - 1, 0)
    pooled = _pooled_variance(squares, freedom, scene_variance)
    own_variance = (squares + _POOLED_FREEDOM * pooled) / (freedom + _POOLED_FREEDOM)
    variance = np.where(is_seen, own_variance, scene_variance)

    # Where the causes differ no more than chance would make them, their centres are drawn together.
    noise = variance / divisor
    beyond_noise = np.where(is_seen, (mean - scene_mean) ** 2 - noise, 0)
    between_causes = np.maximum(
        beyond_noise.sum(axis=0) / np.maximum(is_seen.sum(axis=0), 1),
        _LEAST_BETWEEN_CAUSES * scene_variance,
    )
    trust = between_causes / (between_causes + noise)
    return Moments(
        centre=scene_mean + trust * (mean - scene_mean),
        variance=variance,
        doubt=np.where(is_seen, trust / divisor, 0),
    )


def _pooled_variance(squares: Floats, freedom: Floats, scene_variance: Floats) -> Floats:
    """By number, a typical cause's. It is a median, so that a few wild causes do not inflate it."""
    # Where no cause has two readings, all count, as the median of nothing would be NaN.
    counts_in = (freedom > 0) | ~freedom.any(axis=0)
    measured = np.where(counts_in, squares / np.maximum(freedom, 1), np.nan)
    median = np.nanmedian(measured, axis=0) if measured.size else np.zeros(0)
    total_freedom = freedom.sum(axis=0)
    guess = _GUESS_WITHIN_A_CAUSE * scene_variance
    pooled: Floats = (total_freedom * median + guess) / (total_freedom + 1)
    return pooled + _LEAST_WITHIN_A_CAUSE * scene_variance
