"""Learns what it means when the evidence names a cause."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from casegraph.core.postings import Floats, Longs
from casegraph.learning.fitting.features import commonest
from casegraph.learning.fitting.members import fit_forest
from casegraph.learning.model.features import Encoded, Features, Matrix
from casegraph.learning.model.mentions import (
    Finder,
    MentionModel,
    Mentions,
    beside_the_rest,
    signals,
)

_MOST_KINDS = 300
_MOST_CELLS = 30_000_000
_MOST_TREE_ROWS = 8000
_PENALTY = 0.5


def find_mentions(
    encoded: Encoded, labels: Longs, causes: Sequence[str], features: Features
) -> Mentions | None:
    """None where the evidence seldom names the true cause."""
    finder, named = Finder(causes), 0
    kinds: Counter[str] = Counter()
    for readings, numbers, label in zip(encoded.readings, encoded.numbers, labels, strict=True):
        heard = signals(readings, dict(zip(features.scales, numbers.tolist(), strict=True)))
        found = {pair for name, term, _ in heard for pair in finder.kinds(name, term)}
        kinds.update(kind for _, kind in found)
        named += any(code == label for code, _ in found)
    if named < len(labels) / 3:
        return None
    kept = commonest(kinds, min(_MOST_KINDS, _MOST_CELLS // (len(labels) * len(causes))))
    return Mentions(
        causes, tuple(features.scales), {kind: column for column, kind in enumerate(kept)}
    )


def fit_mention_model(counts: Matrix, targets: Floats, trees: int) -> MentionModel:
    """A conditional logit and extra trees, both shared by all causes."""
    causes, flat = targets.shape[1], sparse.csr_array(counts.reshape(-1, counts.shape[2]))

    def loss(weights: Floats) -> tuple[Floats, Floats]:
        log_chance = log_softmax(
            (flat @ weights[causes:]).reshape(-1, causes) + weights[:causes], axis=1
        )
        error = np.exp(log_chance) - targets
        slope = np.concatenate([error.sum(axis=0), flat.T @ error.ravel()])
        return _PENALTY / 2 * weights @ weights - float(
            (log_chance * targets).sum()
        ), slope + _PENALTY * weights

    weights = minimize(
        loss, np.zeros(causes + flat.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 80}
    ).x
    latest = slice(-max(_MOST_TREE_ROWS // causes, 1), None)
    is_it = targets[latest].ravel().astype(np.int64)
    forest = fit_forest(
        beside_the_rest(counts[latest]), is_it, 2, trees, max_features="sqrt", leaf=2
    )
    return MentionModel(weights[causes:], weights[:causes], forest)
