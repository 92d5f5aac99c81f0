"""Learns what it means when the evidence names a cause. Every constant here is by judgement."""

from collections import Counter
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.data import Sample, TrainingData, batches
from casegraph.learning.fitting.features import commonest
from casegraph.learning.fitting.forest import fit_forest
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members.mentions import Mentions, beside_the_rest
from casegraph.learning.model.mention_counter import MentionCounter, MentionFinder, signals

_NAMED_IN_ONE_OF = 3
"""A scene gets this member if its evidence names the true cause in one example of this many."""
_MOST_KINDS = 300
_MOST_CELLS = 30_000_000
"""Of examples by causes by kinds. A larger scene keeps fewer kinds."""
_MOST_TREE_ROWS = 8000
"""An example is a row for each cause, so the forest takes only the latest."""
_SMALLEST_LEAF = 2
_PENALTY = 0.5
"""On the logit's squared weights."""
_MOST_ITERATIONS = 80
_REMEMBERED_TERMS = 1 << 15


class MentionsTrainer(Trainer[Mentions]):
    def __init__(self, data: TrainingData, counter: MentionCounter) -> None:
        self._counter = counter
        self._causes = len(data.causes)
        blocks = []
        for batch in batches(len(data.examples)):
            counts = counter.counts(data.readings[batch], data.numbers[batch])
            blocks.append(sparse.csr_array(counts.reshape(-1, len(counter.kinds))))
        self._counts = sparse.vstack(blocks, format="csr")

    def fit(self, sample: Sample) -> Mentions:
        intercept, weights = _conditional_logit(self._counts_of(sample.positions), sample.targets)
        latest = slice(-max(_MOST_TREE_ROWS // self._causes, 1), None)
        counts = self._counts_of(sample.positions[latest]).toarray()
        forest = fit_forest(
            beside_the_rest(counts.reshape(-1, self._causes, len(weights))),
            sample.targets[latest].ravel().astype(np.int64),
            classes=2,
            trees=sample.trees,
            max_features="sqrt",
            min_samples_leaf=_SMALLEST_LEAF,
        )
        return Mentions(self._counter, weights, intercept, forest)

    def _counts_of(self, examples: Longs) -> sparse.csr_array:
        """A row for each example and cause, and a column for each kind."""
        rows = examples[:, None] * self._causes + np.arange(self._causes)
        return self._counts[rows.ravel()]


def trainer(data: TrainingData) -> MentionsTrainer | None:
    number_names = tuple(data.features.scales)
    mentions_in = lru_cache(_REMEMBERED_TERMS)(MentionFinder(data.causes).mentions)
    kinds: Counter[str] = Counter()
    rightly_named = 0
    for readings, numbers, label in zip(data.readings, data.numbers, data.labels, strict=True):
        found = {
            mention
            for name, term, _ in signals(readings, number_names, numbers)
            for mention in mentions_in(name, term)
        }
        kinds.update(mention.kind for mention in found)
        if any(mention.cause == label for mention in found):
            rightly_named += 1
    if rightly_named * _NAMED_IN_ONE_OF < len(data.examples):
        return None
    room = _MOST_CELLS // (len(data.examples) * len(data.causes))
    kept = commonest(kinds, min(_MOST_KINDS, room))
    columns = {kind: column for column, kind in enumerate(kept)}
    return MentionsTrainer(data, MentionCounter(data.causes, number_names, columns))


def _conditional_logit(counts: sparse.csr_array, targets: Floats) -> tuple[Floats, Floats]:
    """Each cause's intercept, and each kind's weight."""
    causes, kinds = targets.shape[1], counts.shape[1]

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        intercept, weights = parameters[:causes], parameters[causes:]
        log_chances = log_softmax((counts @ weights).reshape(-1, causes) + intercept, axis=1)
        errors = np.exp(log_chances) - targets
        gradient = np.concatenate([errors.sum(axis=0), counts.T @ errors.ravel()])
        loss = _PENALTY / 2 * parameters @ parameters - (log_chances * targets).sum()
        return float(loss), gradient + _PENALTY * parameters

    best = minimize(
        loss_and_gradient,
        np.zeros(causes + kinds),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MOST_ITERATIONS},
    ).x
    return best[:causes], best[causes:]
