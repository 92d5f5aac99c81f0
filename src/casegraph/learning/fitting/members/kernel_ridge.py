"""Fits kernel ridge regression on the sum of three kernels: keywords, embedding and conditions.

Every constant here is by judgement.
"""

import threading
from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.data import Sample, TrainingData, batches
from casegraph.learning.fitting.folds import Fold
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.features import Encoded, Matrix
from casegraph.learning.model.member import Logits
from casegraph.learning.model.members.kernel_ridge import (
    ConditionKernel,
    EmbeddingKernel,
    KernelRidge,
)

_MOST_CONDITION_COLUMNS = 400
"""The model keeps these for every example, and each question reads them all."""
_CONDITIONS_BESIDE_TEXT = 0.3
"""The weight of the conditions' kernel in a scene that also has text."""
_PENALTY_WITH_TEXT = 1.5
_PENALTY_WITHOUT_TEXT = 0.3
_CONSTANT_KERNEL = 1
"""It stands for an intercept."""
_FLAT_VARIANCE = 1e-4
"""A kernel with no more than this sees no differences, and counts for nothing."""
_LEAST_VARIANCE = 0.1
"""One that sees only small differences is magnified ten times at most."""


class KernelRidgeTrainer(Trainer[KernelRidge]):
    """Holds each kernel between all pairs of examples."""

    def __init__(self, data: TrainingData) -> None:
        features = data.features
        self._keywords = data.rows[:, features.keyword_columns]
        self._has_text = self._keywords.nnz > 0

        embeddings = data.rows[:, features.embedding_columns].toarray()
        embedding_kernel = EmbeddingKernel(embeddings)
        # Given one array twice, NumPy uses a routine that rounds otherwise than a question's does.
        self._by_embedding = embedding_kernel.of(embeddings.copy())
        self._embedding_kernel = replace(embedding_kernel, scale=_unit_scale(self._by_embedding))
        self._by_embedding *= self._embedding_kernel.scale

        known = data.rows[:, : min(features.condition_count, _MOST_CONDITION_COLUMNS)].toarray()
        mean_squared_distance = 2 * float(known.var(axis=0).sum())
        condition_kernel = ConditionKernel(
            examples=known,
            squared_lengths=(known * known).sum(axis=1),
            bandwidth=mean_squared_distance or 1.0,
        )
        self._by_conditions = condition_kernel.of(known)
        weight = _CONDITIONS_BESIDE_TEXT if self._has_text else 1
        scale = _unit_scale(self._by_conditions) * weight
        self._condition_kernel = replace(condition_kernel, scale=scale)
        self._by_conditions *= scale

        self._by_keywords = _linear_kernel(self._keywords)
        self._keyword_scale = _unit_scale(self._by_keywords)
        # The system to solve is a fit's largest array, so only one thread has one at a time.
        self._solving = threading.Lock()

    def fit(self, sample: Sample) -> KernelRidge:
        taught = sample.positions
        mean = sample.targets.mean(axis=0)
        centred = sample.targets - mean
        on_text = np.zeros_like(centred, order="F")
        with self._solving:
            if self._has_text:
                on_text = self._solve(taught, centred, with_conditions=False)
            on_both = self._solve(taught, centred, with_conditions=True)
        dual = np.hstack([on_text, on_both])
        keyword_weights = self._keyword_scale * (self._keywords[taught].T @ dual)
        embedding, condition = self._embedding_kernel, self._condition_kernel
        return KernelRidge(
            embedding_kernel=replace(embedding, examples=embedding.examples[taught]),
            condition_kernel=replace(
                condition,
                examples=condition.examples[taught],
                squared_lengths=condition.squared_lengths[taught],
            ),
            dual=dual.astype(np.float32),
            keyword_weights=keyword_weights.astype(np.float32),
            intercept=np.tile(mean, 2) + _CONSTANT_KERNEL * dual.sum(axis=0),
        )

    def held_out_opinions(self, member: KernelRidge, fold: Fold, asked: Encoded) -> Logits:
        pairs = np.ix_(fold.asked, fold.taught)
        return member.opinions_from(
            asked.keywords, self._by_embedding[pairs], self._by_conditions[pairs]
        )

    def _solve(self, taught: Longs, targets: Floats, *, with_conditions: bool) -> Floats:
        """The dual coefficients."""
        penalty = _PENALTY_WITH_TEXT if self._has_text else _PENALTY_WITHOUT_TEXT
        # LAPACK factors a matrix in place only if it is in Fortran's order.
        system = np.empty((len(taught), len(taught)), order="F")
        for batch in batches(len(taught)):
            pairs = np.ix_(taught[batch], taught)
            by_keywords = self._keyword_scale * self._by_keywords[pairs].astype(np.float64)
            system[batch] = self._by_embedding[pairs] + by_keywords + _CONSTANT_KERNEL
        system[np.diag_indices_from(system)] += penalty
        if with_conditions:
            for batch in batches(len(taught)):
                system[batch] += self._by_conditions[np.ix_(taught[batch], taught)]
        dual: Floats = linalg.cho_solve(linalg.cho_factor(system, overwrite_a=True), targets)
        return dual


def trainer(data: TrainingData) -> KernelRidgeTrainer:
    return KernelRidgeTrainer(data)


def _linear_kernel(rows: sparse.csr_array) -> Matrix:
    """In batches, as the product is nearly full, and so twice as large while it is sparse."""
    size = rows.shape[0]
    kernel = np.empty((size, size), np.float32)
    for batch in batches(size):
        # It is symmetric, so only the half up to the diagonal is worked out.
        so_far = slice(batch.stop)
        kernel[so_far, batch] = (rows[so_far] @ rows[batch].T.tocsr()).toarray()
        kernel[batch, so_far] = kernel[so_far, batch].T
    return kernel


def _unit_scale(kernel: Matrix) -> float:
    """What gives the kernel a variance of 1, so that the kernels can be added."""
    variance = float(np.diag(kernel).mean(dtype=np.float64) - kernel.mean(dtype=np.float64))
    if variance <= _FLAT_VARIANCE:
        return 0.0
    return 1 / max(variance, _LEAST_VARIANCE)
