"""What each cause's conditions look like: a mixture with one component around each of its examples.

Conditions are independent within a component, so an unknown one is summed out exactly by leaving it out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import Reading
from casegraph.learning.model.features import Matrix

TAIL = 5
"""Degrees of freedom of each number's Student t."""


@dataclass(frozen=True)
class StudentT:
    """By number, then by cause or component."""

    centre: Matrix
    spread: Matrix
    log_spread: Matrix

    def log_density(self, numbers: Floats) -> Matrix:
        """For the numbers that are known."""
        known = np.flatnonzero(~np.isnan(numbers))
        gap = (numbers[known, None].astype(np.float32) - self.centre[known]) / self.spread[known]
        density: Matrix = -(TAIL + 1) / 2 * np.log1p(gap * gap / TAIL) - self.log_spread[known]
        return density


@dataclass(frozen=True)
class Choices:
    """A condition that is one word. `columns` has each known word's column in the chances; `other` is for the rest."""

    columns: dict[str, int]
    other: int


@dataclass(frozen=True)
class TagList:
    """A condition that is a list. Its log likelihood by cause is `none` plus the `odds` of each tag that it holds."""

    rows: dict[str, int]
    odds: Matrix
    none: Floats
    damping: float
    """Tags come in groups that say the same thing, so their evidence is not simply added up."""


@dataclass(frozen=True)
class Profile:
    starts: Longs
    """Where each cause's components start, and where the last end."""
    by_component: StudentT
    by_cause: StudentT
    words: dict[str, Choices]
    word_chances: Matrix
    """By word, then by component."""
    tags: dict[str, TagList]

    def components(self, numbers: Floats, readings: Mapping[str, Reading]) -> tuple[Floats, int]:
        """Each component's log likelihood of the known numbers and words, and how many those are."""
        density = self.by_component.log_density(numbers)
        columns = []
        for name, choices in self.words.items():
            reading = readings.get(name)
            if reading and reading.terms:
                columns.append(choices.columns.get(reading.terms[0], choices.other))
            elif reading and reading.number is not None:
                columns.append(choices.other)
        total = density.sum(axis=0, dtype=np.float64) + np.log(self.word_chances[columns]).sum(
            axis=0
        )
        return total, len(density) + len(columns)

    def mixed(self, components: Floats) -> tuple[Floats, Floats]:
        """Each cause's log likelihood, and each component's share of its cause's."""
        sizes = np.diff(self.starts)
        best = np.maximum.reduceat(components, self.starts[:-1])
        likelihood = np.exp(components - np.repeat(best, sizes))
        total = np.add.reduceat(likelihood, self.starts[:-1])
        return best + np.log(total / sizes), likelihood / np.repeat(total, sizes)

    def tag_evidence(self, readings: Mapping[str, Reading]) -> Floats:
        total = np.zeros(len(self.starts) - 1)
        for name, tags in self.tags.items():
            if name in readings:
                held = [row for row in map(tags.rows.get, readings[name].terms) if row is not None]
                total += tags.damping * (tags.none + tags.odds[held].sum(axis=0))
        return total
