"""Counts which causes each term and word goes with."""

from collections import Counter

import numpy as np

from casegraph.core.keys import key_of
from casegraph.learning.fitting.data import JEFFREYS_COUNT, TrainingData
from casegraph.learning.fitting.features import commonest
from casegraph.learning.model.clues import Clues
from casegraph.learning.model.features import Readings, whole_term_key
from casegraph.learning.model.telling_words import telling_words

_MOST_CLUES = 20_000
"""By judgement: 16 MB at the most causes that a model can have."""


def fit_clues(data: TrainingData) -> Clues:
    held_by_example = [
        _words_and_terms(example.text, readings)
        for example, readings in zip(data.examples, data.readings, strict=True)
    ]
    holders = Counter(key for held in held_by_example for key in held)
    kept = sorted(commonest(holders, _MOST_CLUES), key=key_of)
    rows = {key: row for row, key in enumerate(kept)}

    seen = np.zeros((len(rows), len(data.causes)))
    for held, label in zip(held_by_example, data.labels, strict=True):
        seen[[rows[key] for key in held if key in rows], label] += 1
    expected = seen.sum(axis=1, keepdims=True) * np.bincount(data.labels) / len(data.labels)
    weights = np.log((seen + JEFFREYS_COUNT) / (expected + JEFFREYS_COUNT))
    return Clues(np.array([key_of(key) for key in kept], np.int64), weights.astype(np.float32))


def _words_and_terms(text: str, readings: Readings) -> set[str]:
    terms = {whole_term_key(name, term) for name, each in readings.items() for term in each.terms}
    return terms.union(telling_words(text))
