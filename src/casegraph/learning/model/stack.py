"""Joins the members' opinions into one belief, for a full picture of an incident or a partial one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.terms import Reading
from casegraph.learning.model.features import Encoded, Features, Matrix
from casegraph.learning.model.members import Ridge, Selected
from casegraph.learning.model.mentions import MentionModel
from casegraph.learning.model.profile import Profile

FULL = {
    "text": 1.6,
    "name": 4.0,
    "mentions": 0.5,
    "both": 1.2,
    "trees": 0.4,
    "linear": 0.05,
    "mention trees": 0.4,
    "log both": 0.4,
}
"""The members, and the weights that each scene starts from. The first three also serve a partial picture."""
PARTIAL = {
    "text": 2.0,
    "log text": 0.9,
    "name": 4.0,
    "mentions": 0.4,
    "sum": 0.3,
    "root mean": 0.6,
    "mean": 0.1,
    "tags": 0.3,
}
_SMOOTHING = 0.01


@dataclass(frozen=True)
class Members:
    log_prior: Floats
    ridge: Ridge
    selected: Selected
    mentions: MentionModel | None
    profile: Profile

    def opinions(
        self,
        encoded: Encoded,
        features: Features,
        kernels: tuple[Matrix, Matrix],
        names: Matrix,
        counts: Matrix | None,
    ) -> Floats:
        """By incident, member (as in `FULL`) and cause."""
        rows = encoded.rows
        text, both = self.ridge.predict(rows[:, features.keyword_columns], *kernels)
        votes, linear = self.selected.predict(rows)
        mentioned = mention_votes = np.zeros_like(text)
        if self.mentions and counts is not None:
            mentioned, mention_votes = self.mentions.predict(counts)
            mentioned = mentioned + self.mentions.intercept
        by_name = features.embeddings(rows) @ names.T
        voted = np.log(votes + _SMOOTHING), np.log(mention_votes + _SMOOTHING)
        return np.stack(
            [text, by_name, mentioned, both, voted[0], linear, voted[1], _logged(both)], axis=1
        )

    def evidence(
        self, opinions: Floats, has_text: bool, numbers: Floats, readings: Mapping[str, Reading]
    ) -> tuple[Floats, Floats]:
        """By kind (as in `PARTIAL`) and cause, what the known parts say; and each component's share of its cause."""
        components, count = self.profile.components(numbers, readings)
        scalars, shares = self.profile.mixed(components)
        count = max(count, 1)
        prior = np.exp(self.log_prior)
        text = [opinions[0] - prior, _logged(opinions[0]) - _logged(prior), opinions[1]]
        mentioned = opinions[2] - self.mentions.intercept if self.mentions else opinions[2]
        tags = self.profile.tag_evidence(readings)
        kinds = [
            *(each * has_text for each in text),
            mentioned,
            scalars,
            scalars / count**0.5,
            scalars / count,
            tags,
        ]
        return np.array(kinds), shares


@dataclass(frozen=True)
class Completeness:
    """How complete a picture is, beside those that the scene was taught with."""

    importance: dict[str, float]
    text: float
    usual: float

    def known(self, has_text: bool, readings: Mapping[str, Reading]) -> float:
        return has_text * self.text + sum(
            weight for name, weight in self.importance.items() if name in readings
        )

    def completeness(self, has_text: bool, readings: Mapping[str, Reading]) -> float:
        """1 for a picture like the examples', falling to 0 as what is missing comes to matter."""
        ratio = self.known(has_text, readings) / self.usual if self.usual else 0.0
        return min(max((ratio - 0.8) / 0.199, 0.0), 1.0)


def _logged(ridge: Floats) -> Floats:
    """Ridge outputs are rough probabilities: their log tells small ones apart without inflating large ones."""
    logged: Floats = np.log(np.maximum(ridge, 0) + 3 * _SMOOTHING)
    return logged


def softmax(logits: Floats) -> Floats:
    shifted = np.exp(logits - logits.max(axis=-1, keepdims=True))
    normalised: Floats = shifted / shifted.sum(axis=-1, keepdims=True)
    return normalised
