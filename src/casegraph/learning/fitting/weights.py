"""Cross-validation: the folds, and the weights that make held-out probabilities right."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Encoded, Features
from casegraph.learning.model.stack import Completeness
from casegraph.learning.training_set import Example
from casegraph.recall.statistics import SHARPNESS, TEXT_SHARE, SceneStatistics

_FOLDS = 5
_FEWEST_HELD_OUT = 10
_ENOUGH_HELD_OUT = 1000
_PULL_TO_DEFAULTS = 1.5


def folds(labels: Longs) -> Iterator[tuple[Longs, Longs]]:
    """Each fold's taught and asked examples, an episode being one example. A cause's only example is never asked."""
    sizes = np.bincount(labels)
    askable = sizes[labels] > 1
    if askable.sum() < _FEWEST_HELD_OUT or len(sizes) < 2:
        return
    # With three examples of each cause, five folds would leave the asked one's cause the rarest of those taught.
    count = int(np.clip(np.median(sizes[labels[askable]]), 2, _FOLDS))
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    fold = np.full(len(labels), -1)
    fold[order[askable[order]]] = np.arange(askable.sum()) % count
    for number in range(count):
        if ((fold >= 0) & (fold < number)).sum() < _ENOUGH_HELD_OUT:
            yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def fit_weights(opinions: Floats, offset: Floats | float, labels: Longs, start: Floats) -> Floats:
    """The weights, none negative, with the best log likelihood. Few examples move them little from `start`."""
    rows = np.arange(len(labels))

    def loss(factors: Floats) -> tuple[Floats, Floats]:
        log_chance = log_softmax((factors * start) @ opinions + offset, axis=1)
        error = np.exp(log_chance)
        error[rows, labels] -= 1
        drift = factors - 1
        slope = np.einsum("nmc,nc->m", opinions, error) * start + _PULL_TO_DEFAULTS * drift
        return _PULL_TO_DEFAULTS / 2 * drift @ drift - float(log_chance[rows, labels].sum()), slope

    bounds = [(0, None)] * len(start)
    factors: Floats = minimize(
        loss, np.ones(len(start)), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    return factors * start


def fit_coverage(
    examples: Sequence[Example], encoded: Encoded, statistics: SceneStatistics
) -> Completeness:
    """A condition matters as much as it weighs in recall."""
    names = sorted({name for readings in encoded.readings for name in readings})
    default = (
        statistics.other.weight
        if statistics.conditions
        else (1 - TEXT_SHARE) * SHARPNESS / max(len(names), 1)
    )
    importance = {
        name: statistics.conditions[name].weight if name in statistics.conditions else default
        for name in names
    }
    text = statistics.text.weight if statistics.text else TEXT_SHARE * SHARPNESS
    coverage = Completeness(importance, text * any(example.text for example in examples), 0.0)
    known = [
        coverage.known(bool(each.text), readings)
        for each, readings in zip(examples, encoded.readings, strict=True)
    ]
    return Completeness(importance, coverage.text, float(np.percentile(known, 20)))


def fit_ranges(encoded: Encoded, features: Features, coverage: Completeness) -> Floats:
    importance = np.array([coverage.importance[name] for name in features.scales])
    matters = (importance >= importance.sum() / max(len(importance), 1) / 2) & (
        (~np.isnan(encoded.numbers)).sum(axis=0) >= _FEWEST_HELD_OUT
    )
    ends = np.fmin.reduce(encoded.numbers, axis=0), np.fmax.reduce(encoded.numbers, axis=0)
    return np.where(matters, ends, [[-np.inf], [np.inf]])
