"""Turns incidents into rows of numbers: conditions first, then grams, then the embedding."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import Reading, read
from casegraph.core.values import Conditions
from casegraph.index.grams import grams_of, is_unspaced, tokens
from casegraph.recall.statistics import Scale

Matrix = NDArray[np.float32]
WORD = re.compile(r"[\w.\-]+")


class Situation(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def vector(self) -> Matrix: ...
    @property
    def conditions(self) -> Conditions: ...


class Encoded(NamedTuple):
    rows: Matrix
    numbers: Floats
    """Scaled, with NaN where a number is unknown."""
    readings: Sequence[dict[str, Reading]]

    def take(self, rows: Longs) -> "Encoded":
        return Encoded(self.rows[rows], self.numbers[rows], [self.readings[row] for row in rows])


@dataclass(frozen=True)
class Features:
    scales: dict[str, Scale]
    """In the order of the first columns."""
    columns: dict[str, int]
    """The columns of the keys that `term_keys` and `absent_key` give."""
    grams: Longs
    rarity: Matrix
    width: int

    @property
    def condition_count(self) -> int:
        return len(self.scales) + len(self.columns)

    @property
    def keyword_columns(self) -> slice:
        return slice(self.condition_count, self.condition_count + len(self.grams))

    def embeddings(self, rows: Matrix) -> Matrix:
        return rows[:, self.keyword_columns.stop :]

    def encode(self, situations: Sequence[Situation]) -> Encoded:
        rows = np.zeros((len(situations), self.keyword_columns.stop + self.width), np.float32)
        numbers = np.empty((len(situations), len(self.scales)))
        readings = [
            {name: read(value) for name, value in each.conditions.items()} for each in situations
        ]
        for row, scaled, situation, known in zip(rows, numbers, situations, readings, strict=True):
            scaled[:] = [_scaled(known.get(name), scale) for name, scale in self.scales.items()]
            keys = [
                key
                for name, reading in known.items()
                for term in reading.terms
                for key in term_keys(name, term)
            ]
            keys += [absent_key(name) for name in self.scales if name not in known]
            if held := [column for column in map(self.columns.get, keys) if column is not None]:
                counts = np.bincount(held)
                row[: len(counts)] = np.log1p(counts)
            if situation.text and len(self.grams):
                self._encode_text(situation, row)
        rows[:, : len(self.scales)] = np.where(np.isnan(numbers), 0, numbers)
        return Encoded(rows, numbers, readings)

    def _encode_text(self, situation: Situation, row: Matrix) -> None:
        keys = np.fromiter(text_grams(situation.text), np.int64)
        at = np.minimum(self.grams.searchsorted(keys), len(self.grams) - 1)
        at = np.sort(at[self.grams[at] == keys])
        row[self.condition_count + at] = self.rarity[at] / (np.linalg.norm(self.rarity[at]) or 1)
        if len(situation.vector) == self.width:
            row[self.keyword_columns.stop :] = situation.vector


@lru_cache(maxsize=1 << 16)
def term_keys(name: str, term: str) -> tuple[str, ...]:
    """A term's own key and, where it has several words, one for each word in its place."""
    words = WORD.findall(term)
    inner = (
        [f"{name}\0{place}\0{word}" for place, word in enumerate(words[:8])]
        if len(words) > 1
        else []
    )
    return (f"{name}\0\0{term}", *inner)


def absent_key(name: str) -> str:
    return f"{name}\0"


def text_grams(text: str) -> set[int]:
    return {gram for token in set(tokens(text)) for gram in grams_of(token)}


def words_of(text: str) -> Iterator[str]:
    """The distinct words of a text. Where spaces do not mark words, pairs of characters stand in."""
    for token in dict.fromkeys(tokens(text)):
        if is_unspaced(token):
            yield from (token[start : start + 2] for start in range(max(len(token) - 1, 1)))
        elif token[0].isalnum():
            yield token


def _scaled(reading: Reading | None, scale: Scale) -> float:
    if reading is None or reading.number is None:
        return math.nan
    return math.asinh((reading.number - scale.centre) / scale.spread)
