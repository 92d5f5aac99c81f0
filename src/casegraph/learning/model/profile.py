"""What each cause's conditions look like: a mixture with a component around each of its examples.

This is a kernel density estimate (Parzen, 1962). Conditions are independent within a component,
so an unknown one is summed out exactly by leaving it out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Matrix, Readings
from casegraph.learning.model.member import Logits

DEGREES_OF_FREEDOM = 5
"""Of each number's Student t. By judgement: one wild reading must not rule a cause out."""


@dataclass(frozen=True)
class StudentT:
    """By number, then by cause or component."""

    centre: Matrix
    spread: Matrix
    log_spread: Matrix

    def log_density(self, numbers: Floats) -> Matrix:
        """For the numbers that are known, and up to a constant."""
        known = np.flatnonzero(~np.isnan(numbers))
        gap = (numbers[known, None].astype(np.float32) - self.centre[known]) / self.spread[known]
        falloff = -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(gap * gap / DEGREES_OF_FREEDOM)
        density: Matrix = falloff - self.log_spread[known]
        return density


@dataclass(frozen=True)
class Choices:
    """A condition that is one word. It points into `Profile.word_chances`."""

    rows: dict[str, int]
    other: int
    """The row of every word that has none of its own."""


@dataclass(frozen=True)
class TagList:
    """A condition that is a list, as Bernoulli naive Bayes (McCallum and Nigam, 1998)."""

    rows: dict[str, int]
    log_odds: Matrix
    """By tag and cause."""
    log_chance_of_none: Floats
    """By cause."""
    damping: float
    """Tags come in groups that say the same thing, so their evidence is not simply added up."""

    def log_likelihood(self, tags: tuple[str, ...]) -> Floats:
        held = [row for row in map(self.rows.get, tags) if row is not None]
        total: Floats = self.log_chance_of_none + self.log_odds[held].sum(axis=0)
        return self.damping * total


class ProfileMatch(NamedTuple):
    evidence: Logits
    shares: Floats
    """Each component's share of its cause's likelihood."""


@dataclass(frozen=True)
class Profile:
    """Not a member that could be left out: the next checks and the clues rest on it too."""

    starts: Longs
    """Where each cause's components start, and where the last end."""
    by_component: StudentT
    by_cause: StudentT
    words: dict[str, Choices]
    word_chances: Matrix
    """By word, then by component."""
    tags: dict[str, TagList]

    def match(self, numbers: Floats, readings: Readings) -> ProfileMatch:
        of_numbers = self.by_component.log_density(numbers)
        of_words = np.log(self.word_chances[self._word_rows(readings)])
        of_components = of_numbers.sum(axis=0, dtype=np.float64) + of_words.sum(axis=0)
        of_causes, shares = self._mixed(of_components)
        # Conditions are not really independent, so their sum overstates what they say. Each scene
        # learns by how much, from these three ways to count them.
        count = max(len(of_numbers) + len(of_words), 1)
        evidence: Logits = {
            "sum": of_causes,
            "root mean": of_causes / count**0.5,
            "mean": of_causes / count,
            "tags": self._tag_evidence(readings),
        }
        return ProfileMatch(evidence, shares)

    def _word_rows(self, readings: Readings) -> list[int]:
        rows = []
        for name, choices in self.words.items():
            reading = readings.get(name)
            if reading and reading.terms:
                rows.append(choices.rows.get(reading.terms[0], choices.other))
            elif reading and reading.number is not None:
                rows.append(choices.other)
        return rows

    def _mixed(self, log_likelihoods: Floats) -> tuple[Floats, Floats]:
        """From the components' log likelihoods: each cause's, and each component's share in it."""
        firsts, sizes = self.starts[:-1], np.diff(self.starts)
        best = np.maximum.reduceat(log_likelihoods, firsts)
        beside_best = np.exp(log_likelihoods - np.repeat(best, sizes))
        total = np.add.reduceat(beside_best, firsts)
        return best + np.log(total / sizes), beside_best / np.repeat(total, sizes)

    def _tag_evidence(self, readings: Readings) -> Floats:
        total = np.zeros(len(self.starts) - 1)
        for name, tags in self.tags.items():
            if name in readings:
                total += tags.log_likelihood(readings[name].terms)
        return total
