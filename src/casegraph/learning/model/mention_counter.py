"""Finds evidence that names a cause, such as the alert `carts-1 cpu up` for the cause `carts-1`.

A mention's kind describes it without the name, as `* cpu up` does, so all causes share the kinds.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.terms import fold
from casegraph.learning.model.features import Matrix, Readings

_PIECE = re.compile(r"[^\s>:/,;=|()\[\]]+")
_NAME_PART = re.compile(r"[^\W_]+(?:[.\-][^\W_]+)*")
_MATCHES_NOTHING = "(?!)"
_MASK = "*"

# By judgement: a name or an alert fits within these, and prose is cut short.
_MOST_NAME_PARTS = 6
_MOST_PIECES = 12
_SHORTEST_NAME_PART = 3
"""Shorter ones, such as "of" and "1", would be found everywhere."""
_REMEMBERED_TERMS = 1 << 15
"""For all the scenes of a process together."""


class Mention(NamedTuple):
    cause: int
    kind: str


class MentionFinder:
    def __init__(self, causes: Sequence[str]) -> None:
        parts_by_cause = [_NAME_PART.findall(fold(cause))[:_MOST_NAME_PARTS] for cause in causes]
        users = Counter(part for parts in parts_by_cause for part in set(parts))
        # A part that most causes share, such as "failure", names none of them.
        most_users = max(len(causes) // 2, 1)
        self._owners: dict[str, list[tuple[int, int]]] = {}
        for cause, parts in enumerate(parts_by_cause):
            for place_in_name, part in enumerate(parts):
                if len(part) >= _SHORTEST_NAME_PART and users[part] <= most_users:
                    self._owners.setdefault(part, []).append((cause, place_in_name))
        longest_first = sorted(self._owners, key=lambda part: (-len(part), part))
        any_part = "|".join(map(re.escape, longest_first)) or _MATCHES_NOTHING
        self._pattern = re.compile(rf"(?<![^\W_])(?:{any_part})(?![^\W_])")

    def mentions(self, name: str, term: str) -> list[Mention]:
        """In one term of the condition `name`."""
        found = []
        pieces = _PIECE.findall(term)[:_MOST_PIECES]
        masked = [self._pattern.sub(_MASK, piece) for piece in pieces]
        for place_in_term, piece in enumerate(pieces):
            for part in dict.fromkeys(self._pattern.findall(piece)):
                for cause, place_in_name in self._owners[part]:
                    where = f"{name}\0{place_in_term}\0{place_in_name}"
                    found += [Mention(cause, kind) for kind in _kinds(where, masked)]
        return found


def _kinds(where: str, masked: list[str]) -> Iterator[str]:
    """Where the name stands: alone, with the whole term, and with each other piece of it."""
    yield where
    yield f"{where}\0{' '.join(masked)}"
    for place, piece in enumerate(masked):
        if piece != _MASK:
            yield f"{where}\0{place}\0{piece}"


def signals(
    readings: Readings, number_names: Iterable[str], numbers: Floats
) -> Iterator[tuple[str, str, float]]:
    """Each condition's name, term and strength.

    A number becomes a term such as `carts_cpu up`, which is as strong as the number is unusual.
    """
    for name, reading in readings.items():
        for term in reading.terms:
            yield name, term, 1.0
    for name, scaled in zip(number_names, numbers.tolist(), strict=True):
        if scaled > 0:
            yield "", f"{fold(name)} up", scaled
        elif scaled < 0:
            yield "", f"{fold(name)} down", -scaled


@dataclass(frozen=True, eq=False)
class MentionCounter:
    causes: Sequence[str]
    number_names: Sequence[str]
    kinds: dict[str, int]
    """The column of each kind that is counted."""

    @cached_property
    def finder(self) -> MentionFinder:
        return MentionFinder(self.causes)

    def counts(self, readings: Sequence[Readings], numbers: Floats) -> Matrix:
        """By incident, cause and kind, the log of one more than the mentions' total strength."""
        table = np.zeros((len(readings), len(self.causes) * len(self.kinds)), np.float32)
        for row, known, scaled in zip(table, readings, numbers, strict=True):
            cells: list[int] = []
            strengths: list[float] = []
            for name, term, strength in signals(known, self.number_names, scaled):
                mentioned = _cells(self, name, term)
                cells += mentioned
                strengths += [strength] * len(mentioned)
            row[:] = np.log1p(np.bincount(np.array(cells, np.int64), strengths, len(row)))
        return table.reshape(len(table), len(self.causes), len(self.kinds))


@lru_cache(maxsize=_REMEMBERED_TERMS)
def _cells(counter: MentionCounter, name: str, term: str) -> tuple[int, ...]:
    """Where a term's mentions fall in a flat table of causes by kinds."""
    return tuple(
        cause * len(counter.kinds) + counter.kinds[kind]
        for cause, kind in counter.finder.mentions(name, term)
        if kind in counter.kinds
    )
