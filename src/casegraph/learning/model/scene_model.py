"""All that a scene has learned about its causes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.diagnosis.results import NextCheck
from casegraph.learning.model.checks import Checks
from casegraph.learning.model.clues import Clues, Sides
from casegraph.learning.model.features import Encoded, Features, Matrix, Situation
from casegraph.learning.model.members import Kernels
from casegraph.learning.model.mentions import Mentions
from casegraph.learning.model.novelty import signs_of
from casegraph.learning.model.stack import Completeness, Members, softmax


class Belief(NamedTuple):
    probabilities: Floats
    """Given that the cause is one of the model's."""
    completeness: float
    opinions: Floats
    shares: Floats
    encoded: Encoded


@dataclass(frozen=True)
class SceneModel:
    causes: Sequence[str]
    features: Features
    kernels: Kernels
    names: Matrix
    """The embeddings of the causes' own names."""
    mentions: Mentions | None
    members: Members
    full_weights: Floats
    partial_weights: Floats
    coverage: Completeness
    checks: Checks
    clues: Clues
    ranges: Floats
    """The lowest and highest of each scaled number that matters, and infinite for the others."""
    validated: int
    """How many held-out examples the weights were fitted on."""
    usual_signs: Floats
    """The mean and spread, among those, of the signs that `novelty` reads."""

    def believe(self, situation: Situation) -> Belief:
        encoded = self.features.encode([situation])
        kernels = self.kernels.of(encoded.rows, self.features)
        counts = self.mentions.counts(encoded) if self.mentions else None
        opinions = self.members.opinions(encoded, self.features, kernels, self.names, counts)[0]
        has_text, readings = bool(situation.text), encoded.readings[0]
        completeness = self.coverage.completeness(has_text, readings)
        probabilities, shares = softmax(self.full_weights @ opinions), np.zeros(0)
        if completeness < 1 or not readings.keys() >= self.coverage.importance.keys():
            evidence, shares = self.members.evidence(
                opinions, has_text, encoded.numbers[0], readings
            )
            partial = softmax(self.members.log_prior + self.partial_weights @ evidence)
            probabilities = completeness * probabilities + (1 - completeness) * partial
        return Belief(probabilities, completeness, opinions, shares, encoded)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {cause: code for code, cause in enumerate(self.causes)}

    def doubt(self, belief: Belief) -> float:
        mean, spread = self.usual_signs
        return float(
            ((signs_of(self.full_weights, belief.opinions[None])[0] - mean) / spread).sum()
        )

    def beyond_range(self, belief: Belief) -> float:
        """How far the wildest number lies outside all that the scene has seen."""
        numbers = belief.encoded.numbers[0]
        return float(
            np.fmax.reduce(
                np.maximum(self.ranges[0] - numbers, numbers - self.ranges[1]), initial=0
            )
        )

    def explain(self, situation: Situation, belief: Belief, causes: Sequence[str]) -> list[Sides]:
        """For each cause, the clues for it and those against. One that the model has not learned has none."""
        codes, members = [self.codes.get(cause, 0) for cause in causes], self.members
        sides = self.clues.weigh(
            situation, belief.encoded, self.features, members.profile, members.log_prior, codes
        )
        return [
            found if cause in self.codes else ((), ())
            for cause, found in zip(causes, sides, strict=True)
        ]

    def next_checks(
        self,
        situation: Situation,
        belief: Belief,
        chances: Mapping[str, float],
        costs: Mapping[str, float],
    ) -> tuple[NextCheck, ...]:
        if not len(belief.shares) or not self.checks.tests:
            return ()
        held = np.array([chances.get(cause, 0) for cause in self.causes]) / sum(chances.values())
        components = self.members.profile.starts, belief.shares
        return self.checks.best(self.causes, held, components, situation.conditions, costs)
