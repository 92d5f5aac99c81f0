"""What a scene has learned about similarity. The defaults are for one that has learned nothing."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from casegraph.core.postings import Floats, Longs
from casegraph.index.query import Aspect as Aspect
from casegraph.index.query import Scale as Scale
from casegraph.recall.vocabulary import Vocabulary

FEWEST_QUESTIONS = 12
"""Examples that share a cause with another. By judgement: fewer would only teach weights noise."""
TEXT_SHARE = 0.3
EMBEDDING_SHARE = 0.6
"""Where learning starts, by judgement: conditions count most, and meaning more than spelling."""
SHARPNESS = 20.0
"""The sum of all weights before learning: the nats of evidence between scores of 0 and 1."""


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
class SceneStatistics:
    scales: dict[str, Scale] = field(default_factory=dict)
    grams: KeyWeights = field(default_factory=KeyWeights)
    terms: KeyWeights = field(default_factory=KeyWeights)
    conditions: dict[str, Aspect] = field(default_factory=dict)
    other: Aspect = field(default_factory=Aspect)
    """For a condition that the scene has not learned about."""
    text: Aspect | None = None
    """None until the scene has learned how text weighs against conditions."""
    embedding_share: float = EMBEDDING_SHARE
    vocabulary: Vocabulary | None = None
