"""Fits a linear discriminant on the selected columns."""

import numpy as np
from scipy import linalg

from casegraph.learning.fitting.data import JEFFREYS_COUNT, Sample, TrainingData
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members.discriminant import Discriminant

_SHRINKAGE = 0.1
"""How far correlations are drawn to none, and spreads to the whole scene's. By judgement."""
_LEAST_VARIANCE = 1e-6
"""So that a constant column can be divided by its spread."""


class DiscriminantTrainer(Trainer[Discriminant]):
    def fit(self, sample: Sample) -> Discriminant:
        columns, rows, cause_means, overall_means = sample.selection
        residuals = rows - cause_means[sample.labels]
        variance = (1 - _SHRINKAGE) * residuals.var(axis=0) + _SHRINKAGE * rows.var(axis=0)
        spread = np.sqrt(variance + _LEAST_VARIANCE)
        residuals /= spread
        covariance = (1 - _SHRINKAGE) * residuals.T @ residuals / len(rows)
        covariance += _SHRINKAGE * np.eye(len(columns))

        offsets = (cause_means - overall_means) / spread
        weights = linalg.solve(covariance, offsets.T, assume_a="pos") / spread[:, None]
        midpoints = (cause_means + overall_means) / 2
        log_counts = np.log(sample.targets.sum(axis=0) + JEFFREYS_COUNT)
        intercept = log_counts - (midpoints.T * weights).sum(axis=0)
        return Discriminant(columns, weights.astype(np.float32), intercept)


def trainer(data: TrainingData) -> DiscriminantTrainer:
    return DiscriminantTrainer()
