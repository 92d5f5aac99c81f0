"""The conditions and words that speak for and against each cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.terms import read, term
from casegraph.diagnosis.results import Clue
from casegraph.graph_model.models import Episode
from casegraph.learning.model.features import (
    Encoded,
    Features,
    Matrix,
    Situation,
    term_keys,
    words_of,
)
from casegraph.learning.model.profile import Profile

_SHOWN = 3
_WORTH_SAYING = 0.3
Sides = tuple[tuple[Clue, ...], tuple[Clue, ...]]


@dataclass(frozen=True)
class Clues:
    """For each term and word, the log of how much more often each cause has it than the scene as a whole does."""

    rows: dict[str, int]
    lift: Matrix

    def weigh(
        self,
        situation: Situation,
        encoded: Encoded,
        features: Features,
        profile: Profile,
        log_prior: Floats,
        causes: Sequence[int],
    ) -> list[Sides]:
        numbers = encoded.numbers[0]
        density = profile.by_cause.log_density(numbers)
        density -= density.max(axis=1, keepdims=True)
        by_number = density - np.log(np.exp(density) @ np.exp(log_prior))[:, None]
        known = [
            name
            for name, scaled in zip(features.scales, numbers.tolist(), strict=True)
            if scaled == scaled
        ]
        labels: list[tuple[str | None, Any]] = [
            (name, situation.conditions[name]) for name in known
        ]
        rows = []
        for name, value in situation.conditions.items():
            if encoded.readings[0][name].number is None:
                for each in dict.fromkeys(value) if isinstance(value, list) else [value]:
                    if (row := self.rows.get(term_keys(name, term(each))[0])) is not None:
                        labels.append((name, each))
                        rows.append(row)
        words = [word for word in dict.fromkeys(words_of(situation.text)) if word in self.rows]
        by_condition = _strongest(
            "condition", labels, np.vstack([by_number, self.lift[rows]])[:, causes]
        )
        by_word = _strongest(
            "word",
            [(None, word) for word in words],
            self.lift[[self.rows[w] for w in words]][:, causes],
        )
        return [(a[0] + b[0], a[1] + b[1]) for a, b in zip(by_condition, by_word, strict=True)]


def shared_clues(situation: Situation, precedent: Episode, weight: float) -> tuple[Clue, ...]:
    """For a cause that the model has yet to learn: what the incident shares with its nearest precedent."""
    held, said = precedent.conditions_when_confirmed, set(words_of(precedent.text))
    same = [
        name
        for name, value in situation.conditions.items()
        if name in held and read(held[name]) == read(value)
    ]
    words = sorted(said.intersection(words_of(situation.text)), key=lambda word: (-len(word), word))
    conditions = [
        Clue("condition", name, situation.conditions[name], weight) for name in same[:_SHOWN]
    ]
    return (*conditions, *(Clue("word", None, word, weight) for word in words[:_SHOWN]))


def _strongest(
    kind: Literal["condition", "word"], labels: list[tuple[str | None, Any]], weights: Any
) -> list[Sides]:
    order = np.argsort(-weights, axis=0, kind="stable")
    sides = []
    for sign, picks in ((1, order[:_SHOWN]), (-1, order[::-1][:_SHOWN])):
        chosen = np.take_along_axis(weights, picks, axis=0).T.tolist()
        sides.append(
            [
                tuple(
                    Clue(kind, labels[at][0], labels[at][1], weight)
                    for at, weight in zip(ats, row, strict=True)
                    if sign * weight > _WORTH_SAYING
                )
                for ats, row in zip(picks.T.tolist(), chosen, strict=True)
            ]
        )
    return list(zip(*sides, strict=True))
