"""Ridge regression on all of a scene's terms, each weighed by its rarity.

Where incidents have hundreds of tags, as those read from logs do, the telling ones are rare, and
the members that read only the commonest or the best columns miss them.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from casegraph.core.postings import Floats
from casegraph.learning.model.features import Encoded, Features, Matrix
from casegraph.learning.model.member import Logits, Member
from casegraph.learning.model.members.kernel_ridge import logged


@dataclass(frozen=True)
class RareTerms(Member):
    name: ClassVar[str] = "rare_terms"

    rarity: Matrix
    """Each term's inverse document frequency."""
    weights: Matrix
    """By term and cause."""
    intercept: Floats

    def reads_the_embedding(self, features: Features) -> bool:
        return False

    def opinions(self, incidents: Encoded) -> Logits:
        features = incidents.features
        terms = incidents.rows[:, len(features.scales) : features.condition_count]
        outputs = weighed(terms, self.rarity) @ self.weights + self.intercept
        return {"rare terms": outputs, "log rare terms": logged(outputs)}


def weighed(terms: Matrix, rarity: Matrix) -> Matrix:
    """Whether an incident holds each term, times the term's rarity, scaled to a length of 1."""
    rows = (terms > 0) * rarity
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), np.float32)
