"""What a scene has learned about similarity. The defaults are those of a scene that has learned nothing."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from casegraph.core.postings import Floats, Longs

TEXT_SHARE = 0.3
EMBEDDING_SHARE = 0.6
SHARPNESS = 20.0
"""The sum of all weights before learning: how many nats of evidence lie between a score of 0 and one of 1."""


@dataclass(frozen=True)
class KeyWeights:
    """How much each gram or term counts. Keys are in order."""

    keys: Longs = field(default_factory=lambda: np.zeros(0, np.int64))
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    unseen: float = 1.0

    def of(self, keys: ArrayLike) -> Floats:
        wanted = np.asarray(keys, np.int64)
        if not len(self.keys):
            return np.full(len(wanted), self.unseen)
        at = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1)
        return np.where(self.keys[at] == wanted, self.weights[at], self.unseen)


@dataclass(frozen=True)
class Scale:
    """Numbers are compared as `arcsinh((number - centre) / spread)`, which tames outliers."""

    centre: float
    spread: float


@dataclass(frozen=True)
class Aspect:
    """A condition, or the text: its weight, its mean match with any episode, and that with the nearest."""

    weight: float = 1.0
    usual: float = 0.3
    near: float = 0.8

    def closeness(self, match: float) -> float:
        """1 for a match as good as the nearest episode's usually is, and 0 for one no better than any episode's."""
        gap = max(self.near - self.usual, 0.15)
        return 1 - (self.near - match) / gap


@dataclass(frozen=True)
class SceneStatistics:
    scales: dict[str, Scale] = field(default_factory=dict)
    grams: KeyWeights = field(default_factory=KeyWeights)
    terms: KeyWeights = field(default_factory=KeyWeights)
    conditions: dict[str, Aspect] = field(default_factory=dict)
    other: Aspect = Aspect()
    """For a condition that the scene has not learned about."""
    text: Aspect | None = None
    """None until the scene has learned how text weighs against conditions."""
    embedding_share: float = EMBEDDING_SHARE
