"""All that a scene has learned about its causes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.softmax import softmax
from casegraph.learning.model.carrying_over import Standing, carried_over
from casegraph.learning.model.check_results import forecasts_of, with_results
from casegraph.learning.model.checks import Checks
from casegraph.learning.model.clues import Clues, Sides, Weighed, number_clues, strongest
from casegraph.learning.model.completeness import Completeness
from casegraph.learning.model.features import Encoded, Features, Matrix, Readings, Situation
from casegraph.learning.model.finding_words import FindingWords
from casegraph.learning.model.forecast import Forecast
from casegraph.learning.model.member import Finish, Logits, PartialPicture
from casegraph.learning.model.members.stages import Stages
from casegraph.learning.model.novelty import UsualSigns, signs_of_doubt
from casegraph.learning.model.profile import ProfileMatch
from casegraph.learning.model.stack import Sharpness, Stack, Weights, of_incident
from casegraph.learning.model.suppositions import Present, Suppositions
from casegraph.learning.model.suspects import SuspectModel
from casegraph.learning.results import NextCheck


class Begun(NamedTuple):
    """All that the model can make of one incident without its vector."""

    encoded: Encoded
    completeness: float
    opinions: Finish
    match: ProfileMatch | None
    """None if nothing is left to find out."""


class WeighedClues(NamedTuple):
    conditions: Weighed
    words: Weighed


class Belief(NamedTuple):
    """What the model makes of one incident."""

    probabilities: Floats
    """Given that the cause is one of the model's."""
    completeness: float
    opinions: Logits
    """As a batch of one."""
    shares: Floats | None
    """Of the profile's components. None if nothing is left to find out."""
    numbers: Floats
    readings: Readings
    row: Matrix
    """The incident as the members read it."""


@dataclass(frozen=True)
class Calibration:
    """What cross-validation found."""

    opinion_weights: Weights
    evidence_weights: Weights
    sharpness: Sharpness
    """Of the opinions' total."""
    held_out: int
    """How many examples it asked about. With none, the weights are cautious starting ones."""
    usual_signs: UsualSigns | None
    list_outcomes: dict[str, Matrix]
    """For each list of tags, the chances of a sample of its values, by cause."""


@dataclass(frozen=True)
class Ranges:
    """Of each scaled number among the examples. One that matters little has no bounds."""

    lowest: Floats
    highest: Floats


@dataclass(frozen=True)
class SceneModel:
    causes: Sequence[str]
    features: Features
    stack: Stack
    calibration: Calibration
    completeness: Completeness
    checks: Checks
    clues: Clues
    finding_words: FindingWords
    ranges: Ranges
    may_be_empty: Sequence[str]
    """The conditions for which it knows what finding nothing means."""
    suspects: SuspectModel

    @cached_property
    def codes(self) -> dict[str, int]:
        return {cause: code for code, cause in enumerate(self.causes)}

    @property
    def validated(self) -> int:
        """How many held-out examples the probabilities were checked against."""
        return self.calibration.held_out

    def begin(self, situation: Situation) -> Begun:
        """The part of `believe` that can be done while the text is embedded."""
        encoded = self.features.encode([situation])
        (numbers,), (readings,) = encoded.numbers, encoded.readings
        completeness = self.completeness.of(bool(situation.text), readings, situation.empty)
        opinions = self.stack.begin(encoded, for_evidence=not completeness)
        match = None
        if completeness < 1 or self.completeness.lacks_a_condition(readings):
            match = self.stack.profile.match(numbers, readings)
        return Begun(encoded, completeness, opinions, match)

    def believe(self, situation: Situation, begun: Begun | None = None) -> Belief:
        """Blends the judgements for a full and a partial picture, by how complete this one is."""
        begun = begun or self.begin(situation)
        encoded = self.features.with_vector(begun.encoded, situation)
        (numbers,), (readings,) = encoded.numbers, encoded.readings
        completeness, opinions = begun.completeness, begun.opinions(encoded)
        picture = PartialPicture(
            bool(situation.text), numbers, readings, situation.empty, of_incident(opinions, 0)
        )
        probabilities = np.zeros(len(self.causes))
        if completeness:
            probabilities = self._of_a_full_picture(picture.opinions)
        shares = None
        if begun.match:
            evidence, shares = self.stack.evidence(picture, begun.match)
            probabilities = self._blended(probabilities, evidence, completeness)
        (row,) = encoded.rows
        return Belief(probabilities, completeness, opinions, shares, numbers, readings, row)

    def believe_after(self, suppositions: Suppositions) -> Floats:
        """By outcome and cause, what `believe` would give once that outcome is recorded."""
        completeness = suppositions.completeness[:, None]
        full = np.zeros((len(completeness), len(self.causes)))
        counted = np.flatnonzero(completeness)
        if len(counted):
            encoded = suppositions.encoded(counted.tolist())
            full[counted] = self._of_a_full_picture(self.stack.opinions(encoded))
        if completeness.min() == 1:
            return full
        return self._blended(full, suppositions.evidence(self.stack), completeness)

    def _of_a_full_picture(self, opinions: Logits) -> Floats:
        total = self.calibration.opinion_weights.total(opinions)
        return self.calibration.sharpness.probabilities(total)

    def _blended(self, full: Floats, evidence: Logits, completeness: float | Floats) -> Floats:
        logits = self.stack.log_prior + self.calibration.evidence_weights.total(evidence)
        return completeness * full + (1 - completeness) * softmax(logits)

    def doubt(self, belief: Belief) -> float:
        """How much less sure it is than it was of the held-out examples. 0 if there were none.

        They were full pictures, so it says nothing of a wholly partial one.
        """
        if self.calibration.usual_signs is None or not belief.completeness:
            return 0.0
        signs = signs_of_doubt(self.stack, self.calibration.opinion_weights, belief.opinions)
        return self.calibration.usual_signs.doubt(signs)

    def beyond_range(self, belief: Belief) -> float:
        """How far the wildest number lies outside all that the scene has seen."""
        below = self.ranges.lowest - belief.numbers
        above = belief.numbers - self.ranges.highest
        return float(np.fmax.reduce(np.maximum(below, above), initial=0))

    def clues_in(self, situation: Situation, begun: Begun) -> WeighedClues:
        (numbers,), (readings,) = begun.encoded.numbers, begun.encoded.readings
        of_numbers = number_clues(situation, numbers, self.features, self.stack)
        conditions = of_numbers.followed_by(self.clues.of_terms(situation, readings))
        return WeighedClues(conditions, self.clues.of_words(situation))

    def explain(self, clues: WeighedClues, causes: Sequence[str]) -> list[Sides]:
        """For each cause, the clues for and against it. One that was not learned has none."""
        learned = [cause for cause in causes if cause in self.codes]
        codes = [self.codes[cause] for cause in learned]
        by_condition = strongest("condition", clues.conditions, codes)
        by_word = strongest("word", clues.words, codes)
        sides = {
            cause: first.followed_by(second)
            for cause, first, second in zip(learned, by_condition, by_word, strict=True)
        }
        return [sides.get(cause, Sides()) for cause in causes]

    def results_of_checks(
        self, belief: Belief, causes: Sequence[str], weights: Floats
    ) -> Matrix | None:
        """The chance of each result under each of the causes, and in a last row under any other.

        `weights` follow those rows. None if no check could tell two of the causes apart.
        """
        learned = [row for row, cause in enumerate(causes) if cause in self.codes]
        if belief.shares is None or not self.checks.checks or len(learned) < 2:
            return None
        codes = np.array([self.codes[causes[row]] for row in learned])
        chances = self.forecast.chances(codes, belief.shares, belief.numbers)
        overall = (weights[learned] / weights[learned].sum()).astype(np.float32) @ chances
        evidence = self.calibration.evidence_weights
        by_name = dict(zip(evidence.names, evidence.values.tolist(), strict=True))
        if Stages.name not in self.stack.members:
            del by_name[Stages.name]
        results = np.tile(overall, (len(weights), 1))
        results[learned] = self.forecast.tempered(chances, overall, by_name, len(belief.readings))
        return results

    @cached_property
    def forecast(self) -> Forecast:
        lists = self.calibration.list_outcomes
        return Forecast.of(self.checks, lists, self.stack.profile, self.features)

    def next_checks(
        self,
        situation: Situation,
        belief: Belief,
        standing: Standing,
        costs: Mapping[str, float],
        first: str | None = None,
    ) -> tuple[NextCheck, ...]:
        """The check of the condition `first` is offered first, however little it tells."""
        chances = standing.chances
        if belief.shares is None or not self.checks.checks:
            return ()
        learned = np.array([chances.get(cause, 0) for cause in self.causes]) / sum(chances.values())
        outlook = self.checks.outlook(
            self.causes, learned, self.stack.profile.starts, belief.shares
        )
        if outlook is None:
            return ()
        offers = self.checks.best(outlook, {*situation.conditions, *situation.empty}, costs, first)
        if not offers:
            return ()
        picture = PartialPicture(
            has_text=bool(situation.text),
            numbers=belief.numbers,
            readings=belief.readings,
            empty=situation.empty,
            opinions=of_incident(belief.opinions, 0),
        )
        present = Present(self.features, self.completeness, picture, situation.text, belief.row)
        candidates = present.candidates(offers, self.stack)
        outcomes = [outcome for each in candidates for outcome in each.outcomes]
        forecasts = []
        if outcomes:
            believed = self.believe_after(Suppositions(present, outcomes))
            causes = [*self.causes, *(cause for cause in chances if cause not in self.codes)]
            after = carried_over(causes, belief.probabilities, standing, believed)
            forecasts = forecasts_of(candidates, causes, after)
        return with_results(offers, candidates, forecasts)
