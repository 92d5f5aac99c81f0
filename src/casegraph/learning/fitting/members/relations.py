"""Whitens the numbers by their covariance within causes, and grows a forest on the result."""

import numpy as np
from scipy import linalg

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.data import Sample, TrainingData
from casegraph.learning.fitting.forest import fit_forest
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members.relations import Relations, departures

_FEWEST_NUMBERS = 5
"""By judgement. Among fewer, the other members find the relations."""
_MOST_NUMBERS = 300
"""The commonest. Whitening takes time by the cube of this."""
_LEAST_HOLDERS = 0.95
"""A share of the examples. A missing number would look like a broken relation."""
_FEWEST_EXAMPLES = 50
"""By judgement. From fewer, a covariance is mostly noise."""
_LEAST_SHRINKAGE = 0.03
_SHRINKAGE_OF_A_SQUARE_TABLE = 0.25
_MOST_SHRINKAGE = 0.5
"""How far correlations are drawn to none: more, the more numbers there are to an example.
By cross-validation."""
_LEAST_SPREAD = 1e-3
"""The numbers are scaled to a spread of about 1. One may still be constant within each cause."""


class RelationsTrainer(Trainer[Relations]):
    def __init__(self, columns: Longs) -> None:
        self._columns = columns

    def fit(self, sample: Sample) -> Relations:
        numbers = np.nan_to_num(sample.data.numbers[np.ix_(sample.positions, self._columns)])
        counts = np.maximum(sample.targets.sum(axis=0), 1)
        cause_means = sample.targets.T @ numbers / counts[:, None]
        whitening = _whitening(numbers - cause_means[sample.labels])
        forest = fit_forest(
            departures(numbers, whitening),
            sample.labels,
            classes=len(sample.data.causes),
            trees=sample.trees,
            max_features="sqrt",
            min_samples_leaf=1,
        )
        return Relations(self._columns, whitening, forest)


def trainer(data: TrainingData) -> RelationsTrainer | None:
    holders = (~np.isnan(data.numbers)).mean(axis=0)
    columns = np.flatnonzero(holders >= _LEAST_HOLDERS)[:_MOST_NUMBERS]
    if len(columns) < _FEWEST_NUMBERS or len(data.examples) < _FEWEST_EXAMPLES:
        return None
    return RelationsTrainer(columns)


def _whitening(residuals: Floats) -> Floats:
    """The inverse square root of the correlations, which keeps each column close to its number."""
    spread = residuals.std(axis=0) + _LEAST_SPREAD
    standard = residuals / spread
    wanted = _SHRINKAGE_OF_A_SQUARE_TABLE * len(spread) / len(standard)
    shrinkage = np.clip(wanted, _LEAST_SHRINKAGE, _MOST_SHRINKAGE)
    correlations = (1 - shrinkage) * standard.T @ standard / len(standard)
    correlations += shrinkage * np.eye(len(spread))
    variances, axes = linalg.eigh(correlations)
    whitening: Floats = (axes / np.sqrt(variances)) @ axes.T / spread[:, None]
    return whitening
