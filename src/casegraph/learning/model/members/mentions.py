"""Learned meanings of evidence that names a cause.

A conditional logit (McFadden, 1974) and a forest each score a cause by its own mentions. All
causes share them, so they are learned from few cases of each.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from casegraph.core.postings import Floats
from casegraph.learning.model.features import Encoded, Features, Matrix
from casegraph.learning.model.forest import Forest
from casegraph.learning.model.member import Logits, Member, PartialPicture
from casegraph.learning.model.mention_counter import MentionCounter

_IS_THE_CAUSE = 1
"""Of the forest's two classes."""


@dataclass(frozen=True)
class Mentions(Member):
    name: ClassVar[str] = "mentions"
    weighs_conditions: ClassVar[bool] = True

    counter: MentionCounter
    weights: Floats
    """By kind of mention."""
    intercept: Floats
    """By cause."""
    forest: Forest

    def reads_the_embedding(self, features: Features) -> bool:
        return False

    def opinions(self, incidents: Encoded) -> Logits:
        counts = self.counter.counts(incidents.readings, incidents.numbers)
        return {"mentions": self._logit(counts), "mention trees": self._log_votes(counts)}

    def _log_votes(self, counts: Matrix) -> Floats:
        """The forest is asked once for equal counts, which most outcomes of a check have."""
        first_with: dict[bytes, int] = {}
        firsts = [first_with.setdefault(each.tobytes(), at) for at, each in enumerate(counts)]
        distinct = list(first_with.values())
        votes = self.forest.log_votes(beside_the_rest(counts[distinct]))[:, _IS_THE_CAUSE]
        by_incident = votes.reshape(len(distinct), len(self.intercept))
        return by_incident.take(np.searchsorted(distinct, firsts), axis=0)

    def evidence(self, picture: PartialPicture, log_prior: Floats) -> Logits:
        """Without the intercept, which stands for the prior."""
        logit = picture.opinions.get("mentions")
        if logit is None or picture.hides_conditions:
            (counts,) = self.counter.counts([picture.readings], picture.numbers[None])
            logit = self._logit(counts)
        return {"mentions": logit - self.intercept}

    def _logit(self, counts: Matrix) -> Floats:
        return counts @ self.weights + self.intercept


def beside_the_rest(counts: Matrix) -> Matrix:
    """A row for each incident and cause: its mentions, and how far each is behind the leader's."""
    behind = counts - counts.max(axis=1, keepdims=True)
    rows = np.concatenate([counts, behind], axis=2)
    return rows.reshape(-1, rows.shape[2])
