"""Evidence that names a cause, such as the alert `carts-1 cpu up` for the cause `carts-1`.

What a kind of mention means is shared by all causes, so it is learned from few cases of each.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.terms import Reading, fold
from casegraph.learning.model.features import Encoded, Matrix
from casegraph.learning.model.members import Forest

_PIECE = re.compile(r"[^\s>:/,;=|()\[\]]+")
_NAME_PART = re.compile(r"[^\W_]+(?:[.\-][^\W_]+)*")


class Finder:
    def __init__(self, causes: Sequence[str]) -> None:
        self._owners: dict[str, list[tuple[int, int]]] = {}
        parts = [_NAME_PART.findall(fold(cause))[:6] for cause in causes]
        shared = Counter(part for each in parts for part in set(each))
        for code, each in enumerate(parts):
            for place, part in enumerate(each):
                if len(part) > 2 and shared[part] <= max(len(causes) // 2, 1):
                    self._owners.setdefault(part, []).append((code, place))
        names = "|".join(map(re.escape, sorted(self._owners, key=lambda name: (-len(name), name))))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])" if names else "(?!)")
        self.kinds = lru_cache(maxsize=1 << 15)(self._kinds)

    def _kinds(self, name: str, term: str) -> tuple[tuple[int, str], ...]:
        """Each cause that the term mentions, with each way to describe that mention without the cause's name."""
        found = []
        pieces = _PIECE.findall(term)[:12]
        masked = [self._pattern.sub("*", piece) for piece in pieces]
        for at, piece in enumerate(pieces):
            for mentioned in dict.fromkeys(self._pattern.findall(piece)):
                for code, place in self._owners[mentioned]:
                    where = f"{name}\0{at}\0{place}"
                    kinds = [where, f"{where}\0{' '.join(masked)}"]
                    kinds += [
                        f"{where}\0{index}\0{other}"
                        for index, other in enumerate(masked)
                        if other != "*"
                    ]
                    found += [(code, kind) for kind in kinds]
        return tuple(found)


def signals(
    readings: Mapping[str, Reading], numbers: Mapping[str, float]
) -> Iterator[tuple[str, str, float]]:
    """Each term, and each number as a term such as `carts_cpu up` that is as strong as the number is unusual."""
    for name, reading in readings.items():
        yield from ((name, term, 1.0) for term in reading.terms)
    for name, scaled in numbers.items():
        if abs(scaled) > 0:
            yield "", f"{fold(name)} {'up' if scaled > 0 else 'down'}", abs(scaled)


@dataclass(frozen=True)
class Mentions:
    causes: Sequence[str]
    numbers: Sequence[str]
    kinds: dict[str, int]

    @cached_property
    def _cells(self) -> Callable[[str, str], list[int]]:
        finder, width = Finder(self.causes), len(self.kinds)

        @lru_cache(maxsize=1 << 15)
        def cells(name: str, term: str) -> list[int]:
            return [
                code * width + self.kinds[kind]
                for code, kind in finder.kinds(name, term)
                if kind in self.kinds
            ]

        return cells

    def counts(self, encoded: Encoded) -> Matrix:
        """By incident, cause and kind of mention."""
        table = np.zeros((len(encoded.rows), len(self.causes) * len(self.kinds)), np.float32)
        for row, readings, numbers in zip(table, encoded.readings, encoded.numbers, strict=True):
            cells: list[int] = []
            amounts: list[float] = []
            for name, term, amount in signals(
                readings, dict(zip(self.numbers, numbers.tolist(), strict=True))
            ):
                cells += (found := self._cells(name, term))
                amounts += [amount] * len(found)
            row[:] = np.log1p(np.bincount(np.array(cells, np.int64), amounts, len(row)))
        return table.reshape(len(table), len(self.causes), len(self.kinds))


@dataclass(frozen=True)
class MentionModel:
    weights: Floats
    intercept: Floats
    forest: Forest

    def predict(self, counts: Matrix) -> tuple[Floats, Floats]:
        """A linear score without its intercept, and the trees' chance that each cause is the one."""
        return counts @ self.weights, self.forest.predict(beside_the_rest(counts))[:, 1].reshape(
            counts.shape[:2]
        )


def beside_the_rest(counts: Matrix) -> Matrix:
    """One row for each incident and cause: its mentions, and how far they fall short of the most mentioned cause's."""
    return np.concatenate([counts, counts - counts.max(axis=1, keepdims=True)], axis=2).reshape(
        -1, 2 * counts.shape[2]
    )
