"""Chooses a scene's columns."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from casegraph.index.grams import text_grams
from casegraph.learning.model.features import Features, absent_key, keys_of_terms, readings_of
from casegraph.learning.training_set import Example
from casegraph.recall.statistics import SceneStatistics

# The commonest of each are kept. The limits are by judgement, and bound a model's size.
_MOST_NUMBERS = 1000
_MOST_TERMS = 3000
_MOST_GRAMS = 16_000
_EMPTY_COLUMN = ""
"""For a scene with no terms, as the members cannot be fitted on no columns at all."""

Key = TypeVar("Key", str, int)


def fit_features(examples: Sequence[Example], statistics: SceneStatistics) -> Features:
    numbers: Counter[str] = Counter()
    terms: Counter[str] = Counter()
    grams: Counter[int] = Counter()
    for example in examples:
        numbers.update(example.conditions.keys() & statistics.scales.keys())
        terms.update(set(keys_of_terms(readings_of(example))))
        grams.update(text_grams(example.text))

    scales = {name: statistics.scales[name] for name in commonest(numbers, _MOST_NUMBERS)}
    for name in scales:
        if numbers[name] < len(examples):
            terms[absent_key(name)] = len(examples) - numbers[name]
    kept_terms = commonest(terms, _MOST_TERMS) or [_EMPTY_COLUMN]
    kept_grams = sorted(commonest(grams, _MOST_GRAMS))
    holders = np.array([grams[gram] for gram in kept_grams], np.float32)
    return Features(
        scales=scales,
        columns={key: column for column, key in enumerate(kept_terms, start=len(scales))},
        grams=np.array(kept_grams, np.int64),
        # The smoothed form that scikit-learn's TfidfTransformer uses.
        rarity=1 + np.log((len(examples) + 1) / (holders + 1)),
        embedding_width=max(len(example.vector) for example in examples),
    )


def commonest(counts: Counter[Key], most: int) -> list[Key]:
    """Ties break by key, because the order of a set of strings differs between processes."""
    return sorted(counts, key=lambda key: (-counts[key], key))[:most]
