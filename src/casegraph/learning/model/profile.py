"""What each cause's conditions look like: a mixture with a component around each of its examples.

This is a kernel density estimate (Parzen, 1962). Conditions are independent within a component,
so an unknown one is summed out exactly by leaving it out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Matrix, Readings
from casegraph.learning.model.joint_numbers import JointNumbers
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
        return self.log_density_of(known, numbers[known])

    def log_density_of(self, which: Longs, values: Floats) -> Matrix:
        """A row for each of the values, of which `which` says what number it is."""
        gap = (values[:, None].astype(np.float32) - self.centre[which]) / self.spread[which]
        falloff = -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(gap * gap / DEGREES_OF_FREEDOM)
        density: Matrix = falloff - self.log_spread[which]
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
    joint: JointNumbers
    words: dict[str, Choices]
    word_chances: Matrix
    """By word, then by component."""
    tags: dict[str, TagList]

    def match(self, numbers: Floats, readings: Readings) -> ProfileMatch:
        of_numbers, of_words, count = self._of_components(numbers, readings)
        of_causes, shares = self._mixed(of_numbers + of_words)
        joint = self.joint.log_density(numbers) + self._of_words_alone(of_words)
        evidence = _counted(of_causes, joint, count)
        return ProfileMatch({**evidence, "tags": self._tag_evidence(readings)}, shares)

    def evidence_after(
        self, numbers: Floats, readings: Readings, more_numbers: Floats, more: Sequence[Readings]
    ) -> Logits:
        """What `match` would give with one condition more, by row of `more_numbers` and `more`."""
        known_numbers, known_words, count = self._of_components(numbers, readings)
        of_numbers = np.tile(known_numbers.astype(np.float32), (len(more), 1))
        of_words = np.tile(known_words, (len(more), 1))
        joint = np.tile(self.joint.log_density(numbers), (len(more), 1))
        counts = np.full((len(more), 1), count)
        rows, which = np.nonzero(~np.isnan(more_numbers))
        if len(rows):
            readings_more = more_numbers[rows, which]
            of_numbers[rows] += self.by_component.log_density_of(which, readings_more)
            joint[rows] += self.joint.log_density_of(which, readings_more, given=numbers)
            counts[rows] += 1
        tags = np.tile(self._tag_evidence(readings), (len(more), 1))
        for row, added in enumerate(more):
            if added.keys() & self.words.keys():
                words = self._word_rows(added)
                of_words[row] += np.log(self.word_chances[words]).sum(axis=0)
                counts[row] += len(words)
            elif added.keys() & self.tags.keys():
                tags[row] += self._tag_evidence(added)
        of_causes, _ = self._mixed(of_numbers + of_words)
        return {**_counted(of_causes, joint + self._of_words_alone(of_words), counts), "tags": tags}

    def _of_components(self, numbers: Floats, readings: Readings) -> tuple[Floats, Matrix, int]:
        """Their log likelihoods of the numbers and of the words, and how many conditions count."""
        of_numbers = self.by_component.log_density(numbers)
        of_words = np.log(self.word_chances[self._word_rows(readings)])
        count = len(of_numbers) + len(of_words)
        return of_numbers.sum(axis=0, dtype=np.float64), of_words.sum(axis=0), count

    def _of_words_alone(self, of_components: Matrix) -> Floats | float:
        return self._mixed(of_components)[0] if of_components.any() else 0.0

    def _word_rows(self, readings: Readings) -> list[int]:
        rows = []
        for name, choices in self.words.items():
            reading = readings.get(name)
            if reading and reading.terms:
                rows.append(choices.rows.get(reading.terms[0], choices.other))
            elif reading and reading.number is not None:
                rows.append(choices.other)
        return rows

    def _mixed(self, log_likelihoods: Floats | Matrix) -> tuple[Floats, Floats]:
        """From the components' log likelihoods: each cause's, and each component's share in it."""
        firsts, sizes = self.starts[:-1], np.diff(self.starts)
        best = np.maximum.reduceat(log_likelihoods, firsts, axis=-1)
        beside_best = np.exp(log_likelihoods - np.repeat(best, sizes, axis=-1))
        total = np.add.reduceat(beside_best, firsts, axis=-1)
        return best + np.log(total / sizes), beside_best / np.repeat(total, sizes, axis=-1)

    def _tag_evidence(self, readings: Readings) -> Floats:
        total = np.zeros(len(self.starts) - 1)
        for name, tags in self.tags.items():
            if name in readings:
                total += tags.log_likelihood(readings[name].terms)
        return total


def weight_of_a_condition(weights: Mapping[str, float], count: int) -> float:
    """What one of so many conditions counts for, under these weights of the kinds of evidence."""
    one = np.ones(1)
    return sum(weights[name] * each.item() for name, each in _counted(one, one, count).items())


def _counted(mixture: Floats, joint: Floats, conditions: int | Longs) -> Logits:
    """No density knows all that conditions share, so their sum overstates what they say.

    Each scene learns by how much, from these ways to count them.
    """
    count = np.maximum(conditions, 1)
    return {
        "sum": mixture,
        "root mean": mixture / count**0.5,
        "mean": mixture / count,
        "joint sum": joint,
        "joint root mean": joint / count**0.5,
    }
