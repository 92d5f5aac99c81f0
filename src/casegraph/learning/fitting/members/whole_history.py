"""Fits ridge regression on the whole history, by conjugate gradients on its dual."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from casegraph.core.postings import Mask
from casegraph.learning.fitting.data import Sample, TrainingData
from casegraph.learning.fitting.history import HashedTable, History
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.members.whole_history import HashedColumns, WholeHistory

_PENALTY = 2.0
_EMBEDDING_WEIGHT = 0.8
_CONDITIONS_BESIDE_TEXT = 0.5
"""These three were chosen on a part of the past repair notes, held out from the rest."""
_MOST_WEIGHTS = 8_000_000
"""For the grams, over all causes: 32 MB. The terms get a quarter as many."""
_MOST_ITERATIONS = 60
_TOLERANCE = 0.05
"""The residual's share of the targets, at which it stops. Twice this cost half a point of top-1."""
_THREADS = 2
"""Each solves for a share of the causes. It is fixed, so that every machine fits the same model."""
_FEWEST_TWIN_WORDS = 4
"""A shorter text may well be written twice, of two separate incidents."""


class WholeHistoryTrainer(Trainer[WholeHistory]):
    """Both fits are made at once, so that the table has gone before the other members need room.

    One is for all the folds: it leaves out every example that any of them asks about.
    """

    def __init__(self, data: TrainingData) -> None:
        count = len(data.examples) + data.older.count
        history = History.read(chain(data.examples, data.older.examples), count, data.features)
        problem = _Problem(history, data)
        is_learned = problem.labels >= 0
        self._held_out, start = problem.solve(is_learned & ~_asked(history, data), start=None)
        self._whole, _ = problem.solve(is_learned, start)

    def fit(self, sample: Sample) -> WholeHistory:
        is_whole = len(sample.positions) == len(sample.data.examples)
        return self._whole if is_whole else self._held_out


def trainer(data: TrainingData) -> WholeHistoryTrainer | None:
    """Where the other members are taught the whole history too, this one adds nothing."""
    return WholeHistoryTrainer(data) if data.older.count else None


def _asked(history: History, data: TrainingData) -> Mask:
    """The examples that a fold asks about, and older ones in the very same words."""
    positions = [position for fold in data.folds for position in fold.asked.tolist()]
    telling = [at for at in positions if len(data.examples[at].text.split()) >= _FEWEST_TWIN_WORDS]
    asked: Mask = np.isin(history.text_hashes, history.text_hashes[telling])
    asked[positions] = True
    return asked


class _Problem:
    """The table is the grams, terms, embedding and numbers side by side, each of them scaled."""

    def __init__(self, history: History, data: TrainingData) -> None:
        codes = {cause: code for code, cause in enumerate(data.causes)}
        self.labels = np.array([codes.get(cause, -1) for cause in history.causes])
        self._causes = len(codes)
        self._most_words = history.most_words
        self._width = data.features.embedding_width
        self._grams = history.grams.table(_MOST_WEIGHTS // self._causes)
        self._terms = history.terms.table(_MOST_WEIGHTS // 4 // self._causes)
        self._term_scale = _CONDITIONS_BESIDE_TEXT if len(self._grams.keys) else 1.0
        self._dense = history.dense
        numbers = self._dense.shape[1] - self._width
        self._dense_scale = np.repeat(
            np.array([_EMBEDDING_WEIGHT, self._term_scale / math.sqrt(numbers or 1)], np.float32),
            [self._width, numbers],
        )
        self._dense_mean = self._dense.mean(axis=0, dtype=np.float64).astype(np.float32)
        self._dense -= self._dense_mean
        self._dense *= self._dense_scale

    def solve(self, taught: Mask, start: Matrix | None) -> tuple[WholeHistory, Matrix]:
        """The member, and its dual coefficients, which take the place of `start`."""
        targets = np.eye(self._causes, dtype=np.float32)[self.labels]
        mean = targets[taught].mean(axis=0)
        targets -= mean
        targets *= taught[:, None]
        dual = np.zeros_like(targets) if start is None else start

        def solve_share(first_cause: int) -> None:
            share = np.s_[:, first_cause::_THREADS]
            dual[share] = self._conjugate_gradients(targets[share], taught, dual[share])

        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(solve_share, range(min(_THREADS, self._causes))))
        of_grams, of_terms, of_dense = self._weights(dual)
        of_dense *= self._dense_scale[:, None]
        member = WholeHistory(
            most_words=self._most_words,
            grams=_columns(self._grams, of_grams),
            terms=_columns(self._terms, of_terms * self._term_scale),
            embedding_weights=of_dense[: self._width],
            number_weights=of_dense[self._width :],
            intercept=(mean - self._dense_mean @ of_dense).astype(np.float64),
        )
        return member, dual

    def _conjugate_gradients(self, targets: Matrix, taught: Mask, start: Matrix) -> Matrix:
        """Solves (kernel + penalty) dual = targets, for several causes at once."""

        def times_system(dual: Matrix) -> Matrix:
            product: Matrix = self._predictions(*self._weights(dual)) * taught[:, None]
            product += _PENALTY * dual
            return product

        dual = start.copy()
        residual = targets - times_system(dual)
        direction, squares = residual.copy(), _column_products(residual, residual)
        enough = _TOLERANCE**2 * _column_products(targets, targets).sum()
        for _ in range(_MOST_ITERATIONS):
            if squares.sum() <= enough:
                break
            product = times_system(direction)
            step = _ratio(squares, _column_products(direction, product))
            dual += step * direction
            residual -= step * product
            squares, earlier = _column_products(residual, residual), squares
            direction *= _ratio(squares, earlier)
            direction += residual
        return dual

    def _weights(self, dual: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """Of the grams, the terms and the dense columns."""
        of_terms = self._terms.transposed_times(dual) * self._term_scale
        return self._grams.transposed_times(dual), of_terms, self._dense.T @ dual

    def _predictions(self, of_grams: Matrix, of_terms: Matrix, of_dense: Matrix) -> Matrix:
        total = self._grams.times(of_grams)
        total += self._terms.times(of_terms * self._term_scale)
        total += self._dense @ of_dense
        return total


def _columns(table: HashedTable, weights: Matrix) -> HashedColumns:
    return HashedColumns(table.keys, table.rarity, weights)


def _column_products(first: Matrix, second: Matrix) -> Matrix:
    products: Matrix = np.einsum("ij,ij->j", first, second)
    return products


def _ratio(numerator: Matrix, denominator: Matrix) -> Matrix:
    """0 for a cause that is already solved."""
    ratio = numerator / np.where(denominator > 0, denominator, np.inf)
    return ratio.astype(np.float32)
