"""What a scene's confirmed episodes say about its scales and about which terms are common."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from casegraph.recall.grams import gram_pairs
from casegraph.recall.postings import Floats
from casegraph.recall.segment import condition_key
from casegraph.recall.teaching import Example
from casegraph.recall.terms import read


@dataclass(frozen=True)
class Rarity:
    """Inverse document frequency, by key."""

    keys: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    documents: int = 0

    def of(self, keys: ArrayLike) -> Floats:
        wanted = np.asarray(keys, np.int64)
        if not len(self.keys):
            return np.ones(len(wanted))
        at = self.keys.searchsorted(wanted).clip(max=len(self.keys) - 1)
        counts = np.where(self.keys[at] == wanted, self.counts[at], 0)
        rarity: Floats = np.log((self.documents + 2) / (counts + 1))
        return rarity


@dataclass(frozen=True)
class SceneStatistics:
    scales: Mapping[str, float] = field(default_factory=dict)
    grams: Rarity = field(default_factory=Rarity)
    terms: Rarity = field(default_factory=Rarity)


def fit_statistics(examples: Sequence[Example]) -> SceneStatistics:
    numbers: dict[str, list[float]] = defaultdict(list)
    terms: Counter[int] = Counter()
    for example in examples:
        for name, value in example.conditions.items():
            reading = read(value)
            terms.update(condition_key(name, term) for term in reading.terms)
            if reading.number is not None:
                numbers[name].append(reading.number)
    grams, _ = gram_pairs([example.text for example in examples])
    term_keys, term_counts = np.array(sorted(terms.items()), np.int64).reshape(-1, 2).T.copy()
    return SceneStatistics(
        scales={name: scale for name, values in numbers.items() if (scale := _spread(values)) > 0},
        grams=Rarity(*np.unique(grams, return_counts=True), len(examples)),
        terms=Rarity(term_keys, term_counts, len(examples)),
    )


def _spread(values: list[float]) -> float:
    low, high = np.percentile(values, [25, 75])
    return float(high - low) / 1.35 or (float(np.std(values)) if min(values) < max(values) else 0.0)
