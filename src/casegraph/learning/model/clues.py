"""The conditions and words that speak for and against each cause.

A clue's weight is its pointwise mutual information with the cause (Church and Hanks, 1990): the
log of how much more often the cause has it than the scene as a whole does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import read, term
from casegraph.graph_model.models import Episode
from casegraph.learning.model.features import (
    Features,
    Matrix,
    Readings,
    Situation,
    whole_term_key,
)
from casegraph.learning.model.stack import Stack
from casegraph.learning.model.telling_words import telling_words
from casegraph.learning.results import Clue

_SHOWN = 3
"""Conditions, and as many words, on each side: what a reader takes in at a glance."""
_WORTH_SAYING = 0.3
"""A weight that makes a clue about a third commoner with the cause. By judgement."""

Finding = tuple[str | None, Any]
"""A condition's name and value, or None and a word."""


class Sides(NamedTuple):
    supporting: tuple[Clue, ...] = ()
    opposing: tuple[Clue, ...] = ()

    def followed_by(self, other: "Sides") -> "Sides":
        return Sides(self.supporting + other.supporting, self.opposing + other.opposing)


class Weighed(NamedTuple):
    findings: list[Finding]
    weights: NDArray[np.floating[Any]]
    """By finding and cause."""

    def followed_by(self, other: "Weighed") -> "Weighed":
        return Weighed(self.findings + other.findings, np.vstack([self.weights, other.weights]))


@dataclass(frozen=True)
class Clues:
    """The weights of a scene's words and terms."""

    keys: Longs
    """The `key_of` each, in order. A dict of thousands would be slow to load."""
    weights: Matrix
    """By key and cause."""

    def of_terms(self, situation: Situation, readings: Readings) -> Weighed:
        findings: list[Finding] = []
        keys = []
        for name, value in situation.conditions.items():
            if readings[name].number is None:
                for each in dict.fromkeys(value) if isinstance(value, list) else [value]:
                    findings.append((name, each))
                    keys.append(whole_term_key(name, term(each)))
        return self._known(findings, keys)

    def of_words(self, situation: Situation) -> Weighed:
        words = telling_words(situation.text)
        return self._known([(None, word) for word in words], words)

    def _known(self, findings: list[Finding], keys: list[str]) -> Weighed:
        wanted = np.fromiter(map(key_of, keys), np.int64, len(keys))
        rows = self.keys.searchsorted(wanted)
        known = np.flatnonzero(self.keys.searchsorted(wanted, "right") > rows)
        return Weighed([findings[at] for at in known.tolist()], self.weights[rows[known]])


def number_clues(
    situation: Situation, numbers: Floats, features: Features, stack: Stack
) -> Weighed:
    log_density = stack.profile.by_cause.log_density(numbers)
    log_density -= log_density.max(axis=1, keepdims=True)
    in_the_scene = np.log(np.exp(log_density) @ np.exp(stack.log_prior))
    findings: list[Finding] = [
        (name, situation.conditions[name])
        for name, scaled in zip(features.scales, numbers.tolist(), strict=True)
        if not math.isnan(scaled)
    ]
    return Weighed(findings, log_density - in_the_scene[:, None])


def strongest(
    kind: Literal["condition", "word"], weighed: Weighed, causes: Sequence[int]
) -> list[Sides]:
    """For each of the causes."""
    if not weighed.findings:
        return [Sides()] * len(causes)
    weights = weighed.weights.take(causes, axis=1)
    heaviest_first = (-weights).argsort(axis=0, kind="stable")
    columns = np.arange(len(causes))

    def side(shown: Longs, sign: int) -> list[tuple[Clue, ...]]:
        by_cause = zip(shown.T.tolist(), weights[shown, columns].T.tolist(), strict=True)
        sides = []
        for positions, of_cause in by_cause:
            clues = []
            for at, weight in zip(positions, of_cause, strict=True):
                if sign * weight > _WORTH_SAYING:
                    condition, value = weighed.findings[at]
                    clues.append(Clue(kind, condition, value, weight))
            sides.append(tuple(clues))
        return sides

    supporting = side(heaviest_first[:_SHOWN], sign=1)
    opposing = side(heaviest_first[::-1][:_SHOWN], sign=-1)
    return list(map(Sides, supporting, opposing))


def shared_clues(situation: Situation, precedent: Episode, weight: float) -> tuple[Clue, ...]:
    """For a cause that is not yet learned: what the incident shares with its nearest precedent."""
    held = precedent.conditions_when_confirmed
    conditions = [
        Clue("condition", name, value, weight)
        for name, value in situation.conditions.items()
        if name in held and read(held[name]) == read(value)
    ]
    shared_words = set(telling_words(precedent.text)).intersection(telling_words(situation.text))
    longest_first = sorted(shared_words, key=lambda word: (-len(word), word))
    words = [Clue("word", None, word, weight) for word in longest_first[:_SHOWN]]
    return (*conditions[:_SHOWN], *words)
