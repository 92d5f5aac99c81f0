"""Fits logistic regression on several stages of each example."""

from collections import Counter

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.data import Sample, TrainingData
from casegraph.learning.fitting.features import commonest
from casegraph.learning.fitting.stages import Stage
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members.stages import Stages, known_signs, stage_signs

_MOST_KEYS = 6000
"""Two for each term that the other members have."""
_PENALTY = 2.0
"""The precision of a Gaussian prior on each weight. Chosen on the past interviews."""
_SIMULATED = 2
"""Investigations for each example, beside its opening, a stage midway and its final picture."""
_MOST_ITERATIONS = 100


class StagesTrainer(Trainer[Stages]):
    def __init__(self, data: TrainingData) -> None:
        random, recording = np.random.default_rng(0), data.recording
        stages: list[Stage] = []
        for position in range(len(data.examples)):
            stages.append(recording.final(position))
            stages += [recording.opening(position, random), recording.midway(position, random)]
            stages += [recording.after_checks(position, random) for _ in range(_SIMULATED)]
        self._stages_each = len(stages) // len(data.examples)
        signs = [stage_signs(*stage) for stage in stages]
        vocabulary = commonest(Counter(key for held in signs for key in held), _MOST_KEYS)
        self._rows = {key: row for row, key in enumerate(vocabulary)}
        is_known = [[name in stage.readings for name in data.features.scales] for stage in stages]
        numbers = np.nan_to_num(data.numbers).repeat(self._stages_each, axis=0) * is_known
        self._table = sparse.hstack(
            [self._of_signs(signs), sparse.csr_array(numbers)], format="csr"
        )

    def fit(self, sample: Sample) -> Stages:
        rows = sample.positions[:, None] * self._stages_each + np.arange(self._stages_each)
        weights, intercept = _logistic_regression(
            self._table[rows.ravel()],
            sample.labels.repeat(self._stages_each),
            causes=len(sample.data.causes),
            # An example's stages say much the same, so together they count as one.
            penalty=_PENALTY * self._stages_each,
        )
        of_keys, of_numbers = np.split(weights.astype(np.float32), [len(self._rows)])
        return Stages(self._rows, of_keys, of_numbers, intercept)

    def _of_signs(self, signs: list[dict[str, float]]) -> sparse.csr_array:
        held, strengths = zip(*(known_signs(each, self._rows) for each in signs), strict=True)
        columns = np.array([column for each in held for column in each], np.int64)
        starts = np.cumsum([0, *map(len, held)])
        return sparse.csr_array(
            (np.concatenate(strengths), columns, starts), (len(held), len(self._rows))
        )


def trainer(data: TrainingData) -> StagesTrainer | None:
    """Where every example holds every condition, that one was recorded says nothing."""
    return StagesTrainer(data) if data.recording.is_patchy else None


def _logistic_regression(
    table: sparse.csr_array, labels: Longs, causes: int, penalty: float
) -> tuple[Floats, Floats]:
    """The weights and intercepts. Unlike scikit-learn's, it allows a cause with no row."""
    true_causes = np.arange(len(labels)), labels
    counts = np.bincount(labels, minlength=causes) + 1
    log_prior = np.log(counts / counts.sum())

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        parameters = flat.reshape(-1, causes)
        log_chances = log_softmax(table @ parameters[1:] + parameters[0] + log_prior, axis=1)
        errors = np.exp(log_chances)
        errors[true_causes] -= 1
        gradient = np.vstack([errors.sum(axis=0), table.T @ errors]).ravel()
        loss = penalty / 2 * flat @ flat - log_chances[true_causes].sum()
        return float(loss), gradient + penalty * flat

    start = np.zeros((1 + table.shape[1]) * causes)
    options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    parameters = found.reshape(-1, causes)
    return parameters[1:], parameters[0] + log_prior
