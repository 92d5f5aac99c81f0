"""Chooses a scene's columns, and counts which causes each term and word goes with."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from casegraph.core.postings import Longs
from casegraph.core.terms import read
from casegraph.learning.model.clues import Clues
from casegraph.learning.model.features import (
    Encoded,
    Features,
    absent_key,
    term_keys,
    text_grams,
    words_of,
)
from casegraph.learning.training_set import Example
from casegraph.recall.statistics import SceneStatistics

_MOST_NUMBERS = 1000
_MOST_TERMS = 3000
_MOST_GRAMS = 16_000
_MOST_CLUES = 20_000
K = TypeVar("K", bound=Hashable)


def fit_features(examples: Sequence[Example], statistics: SceneStatistics) -> Features:
    terms: Counter[str] = Counter()
    grams: Counter[int] = Counter()
    numbers: Counter[str] = Counter()
    for example in examples:
        numbers.update(example.conditions.keys() & statistics.scales.keys())
        readings = {name: read(value) for name, value in example.conditions.items()}
        terms.update(
            {
                key
                for name, each in readings.items()
                for term in each.terms
                for key in term_keys(name, term)
            }
        )
        grams.update(text_grams(example.text))
    scales = {name: statistics.scales[name] for name in commonest(numbers, _MOST_NUMBERS)}
    terms.update({absent_key(name): len(examples) - numbers[name] for name in scales})
    kept = sorted(commonest(grams, _MOST_GRAMS))
    # A scene with no terms gets one empty column, as the members cannot be fitted on none.
    return Features(
        scales=scales,
        columns={
            key: column
            for column, key in enumerate(commonest(+terms, _MOST_TERMS) or [""], len(scales))
        },
        grams=np.array(kept, np.int64),
        rarity=1
        + np.log((len(examples) + 1) / (np.array([grams[gram] for gram in kept], np.float32) + 1)),
        width=max(len(example.vector) for example in examples),
    )


def fit_clues(examples: Sequence[Example], encoded: Encoded, labels: Longs, causes: int) -> Clues:
    held = [
        {
            *words_of(example.text),
            *(term_keys(name, term)[0] for name, each in readings.items() for term in each.terms),
        }
        for example, readings in zip(examples, encoded.readings, strict=True)
    ]
    rows = {
        key: row
        for row, key in enumerate(
            commonest(Counter(key for keys in held for key in keys), _MOST_CLUES)
        )
    }
    seen = np.zeros((len(rows), causes))
    for keys, label in zip(held, labels, strict=True):
        seen[[rows[key] for key in keys if key in rows], label] += 1
    expected = seen.sum(axis=1, keepdims=True) * np.bincount(labels, minlength=causes) / len(labels)
    return Clues(rows, np.log((seen + 0.5) / (expected + 0.5)).astype(np.float32))


def commonest(counts: Counter[K], most: int) -> list[K]:
    """Ties break by key, because the order of a set of strings differs between processes."""
    items: Any = counts.items()
    return [key for key, _ in sorted(items, key=lambda item: (-item[1], item[0]))[:most]]
