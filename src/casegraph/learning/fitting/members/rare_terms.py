"""Fits ridge regression on terms that are weighed by their rarity."""

import numpy as np
from scipy import linalg

from casegraph.learning.fitting.data import Sample, TrainingData
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members.rare_terms import RareTerms, weighed

_FEWEST_TERMS = 400
"""With no more than this, the kernel of the conditions already reads them all."""
_FEWEST_TERMS_OF_AN_EXAMPLE = 100
"""On average. By judgement: a few alerts or labels do not crowd each other out."""
_MOST_EXAMPLES = 2000
"""The latest. By judgement, to bound the system that is solved."""
_PENALTY = 0.3
"""That of the kernel ridge regression on conditions alone."""


class RareTermsTrainer(Trainer[RareTerms]):
    def __init__(self, data: TrainingData) -> None:
        self.terms = data.rows[:, len(data.features.scales) : data.features.condition_count]

    def fit(self, sample: Sample) -> RareTerms:
        latest = np.argsort(sample.positions)[-_MOST_EXAMPLES:]
        terms = self.terms[sample.positions[latest]].toarray()
        holders = np.count_nonzero(terms, axis=0)
        rarity = np.log((len(terms) + 1) / (holders + 1)).astype(np.float32)
        rows = weighed(terms, rarity)
        mean_row, mean_target = rows.mean(axis=0), sample.targets[latest].mean(axis=0)
        rows -= mean_row
        system = rows @ rows.T + _PENALTY * np.eye(len(rows))
        dual = linalg.solve(system, sample.targets[latest] - mean_target, assume_a="pos")
        weights = rows.T @ dual.astype(np.float32)
        return RareTerms(rarity, weights, (mean_target - mean_row @ weights).astype(np.float64))


def trainer(data: TrainingData) -> RareTermsTrainer | None:
    candidate = RareTermsTrainer(data)
    examples, terms = candidate.terms.shape
    is_crowded = candidate.terms.nnz >= _FEWEST_TERMS_OF_AN_EXAMPLE * examples
    return candidate if terms > _FEWEST_TERMS and is_crowded else None
