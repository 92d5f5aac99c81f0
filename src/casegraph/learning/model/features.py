"""Turns incidents into rows of numbers: conditions first, then grams, then the embedding."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs
from casegraph.core.terms import Reading, read
from casegraph.core.values import Conditions
from casegraph.index.grams import is_unspaced, text_grams, token_counts
from casegraph.index.query import Scale

Matrix = NDArray[np.float32]
Readings = Mapping[str, Reading]
"""An incident's conditions, by name."""

_WORD = re.compile(r"[\w.\-]+")
_MOST_WORDS_OF_A_TERM = 8
"""By judgement: an alert's name fits, and a sentence does not flood the columns."""


class Situation(Protocol):
    """What is known of an incident."""

    @property
    def text(self) -> str: ...
    @property
    def vector(self) -> Matrix: ...
    @property
    def conditions(self) -> Conditions: ...
    @property
    def empty(self) -> Collection[str]:
        """The conditions that were looked at, with nothing found."""


class Encoded(NamedTuple):
    """Incidents as the members read them, one to a row."""

    features: "Features"
    rows: Matrix
    numbers: Floats
    """Scaled, with NaN where a number is unknown. In `rows`, an unknown number is 0."""
    readings: Sequence[Readings]
    empty: Sequence[Collection[str]]
    texts: Sequence[str]
    distinct_texts: slice = slice(None)
    """The rows whose texts have to be read: all, or the first if the others repeat it."""

    @property
    def keywords(self) -> Matrix:
        return self.rows[:, self.features.keyword_columns]

    @property
    def embeddings(self) -> Matrix:
        return self.rows[:, self.features.embedding_columns]


@dataclass(frozen=True)
class Features:
    """What each column means."""

    scales: dict[str, Scale]
    """Of the numbers, which are the first columns, in this order."""
    columns: dict[str, int]
    """The columns of the keys that `term_keys` and `absent_key` give."""
    grams: Longs
    """In order."""
    rarity: Matrix
    """Each gram's inverse document frequency."""
    embedding_width: int

    @property
    def condition_count(self) -> int:
        return len(self.scales) + len(self.columns)

    @property
    def keyword_columns(self) -> slice:
        return slice(self.condition_count, self.condition_count + len(self.grams))

    @property
    def embedding_columns(self) -> slice:
        return slice(self.keyword_columns.stop, None)

    def is_any_of_the_embedding(self, columns: Longs) -> bool:
        return bool((columns >= self.embedding_columns.start).any())

    def encode(self, situations: Sequence[Situation]) -> Encoded:
        width = self.keyword_columns.stop + self.embedding_width
        rows = np.zeros((len(situations), width), np.float32)
        numbers = np.empty((len(situations), len(self.scales)))
        readings = [readings_of(situation) for situation in situations]
        for at, (situation, known) in enumerate(zip(situations, readings, strict=True)):
            numbers[at] = self.scaled(known)
            self._encode_terms(known, rows[at])
            if situation.text and len(self.grams):
                self._encode_text(situation.text, rows[at])
            self._encode_vector(situation, rows[at])
        rows[:, : len(self.scales)] = or_zero(numbers)
        empty = [situation.empty for situation in situations]
        return Encoded(self, rows, numbers, readings, empty, [each.text for each in situations])

    def with_vector(self, incident: Encoded, situation: Situation) -> Encoded:
        """For one incident that was encoded before its vector was known."""
        rows = incident.rows.copy()
        self._encode_vector(situation, rows[0])
        return incident._replace(rows=rows)

    def with_other_conditions(
        self, row: Matrix, readings: Sequence[Readings], numbers: Floats
    ) -> Matrix:
        """Rows that have the text of `row`, which is costly to encode, and other conditions."""
        rows = np.tile(row, (len(readings), 1))
        rows[:, : self.condition_count] = 0
        for known, each in zip(readings, rows, strict=True):
            self._encode_terms(known, each)
        rows[:, : len(self.scales)] = or_zero(numbers)
        return rows

    def each_scaled(self, readings: Sequence[Readings]) -> Floats:
        """As `scaled` does, for incidents of which little is known."""
        columns = {name: column for column, name in enumerate(self.scales)}
        numbers = np.full((len(readings), len(columns)), np.nan)
        for row, known in enumerate(readings):
            for name in known.keys() & columns.keys():
                numbers[row, columns[name]] = _scaled(known[name], self.scales[name])
        return numbers

    def scaled(self, known: Readings, most: int | None = None) -> list[float]:
        """The first `most` numbers, or all, with NaN where one is unknown."""
        scales = islice(self.scales.items(), most)
        return [_scaled(known.get(name), scale) for name, scale in scales]

    def _encode_terms(self, known: Readings, row: Matrix) -> None:
        keys = keys_of_terms(known)
        keys += [absent_key(name) for name in self.scales if name not in known]
        columns = [column for column in map(self.columns.get, keys) if column is not None]
        if columns:
            counts = np.bincount(columns)
            row[: len(counts)] = np.log1p(counts)

    def _encode_text(self, text: str, row: Matrix) -> None:
        """The grams are weighed by rarity, and scaled to a length of 1."""
        keys = np.fromiter(text_grams(text), np.int64)
        nearest = np.minimum(self.grams.searchsorted(keys), len(self.grams) - 1)
        held = np.sort(nearest[self.grams[nearest] == keys])
        rarity = self.rarity[held]
        row[self.condition_count + held] = rarity / (np.linalg.norm(rarity) or 1)

    def _encode_vector(self, situation: Situation, row: Matrix) -> None:
        if situation.text and len(self.grams) and len(situation.vector) == self.embedding_width:
            row[self.embedding_columns] = situation.vector


def or_zero(numbers: Floats) -> Floats:
    """An unknown number counts as the centre of its scale."""
    return np.where(np.isnan(numbers), 0, numbers)


def readings_of(situation: Situation) -> Readings:
    return {name: read(value) for name, value in situation.conditions.items()}


def keys_of_terms(readings: Readings) -> list[str]:
    return [
        key
        for name, reading in readings.items()
        for term in reading.terms
        for key in term_keys(name, term)
    ]


@lru_cache(maxsize=1 << 16)
def term_keys(name: str, term: str) -> tuple[str, ...]:
    """A term's own key and, where it has several words, one for each word in its place."""
    keys = [whole_term_key(name, term)]
    words = _WORD.findall(term)[:_MOST_WORDS_OF_A_TERM]
    if len(words) > 1:
        keys += [f"{name}\0{place}\0{word}" for place, word in enumerate(words)]
    return tuple(keys)


def whole_term_key(name: str, term: str) -> str:
    return f"{name}\0\0{term}"


def absent_key(name: str) -> str:
    """Stands for a number that an incident lacks."""
    return f"{name}\0"


def words_of(text: str) -> Iterator[str]:
    """A text's words. Where spaces do not mark words, pairs of characters stand in."""
    for token in token_counts(text):
        if is_unspaced(token):
            yield from (token[start : start + 2] for start in range(max(len(token) - 1, 1)))
        elif token[0].isalnum():
            yield token


def _scaled(reading: Reading | None, scale: Scale) -> float:
    """The arcsinh is linear near the centre and logarithmic far from it, which tames outliers."""
    if reading is None or reading.number is None:
        return math.nan
    return math.asinh((reading.number - scale.centre) / scale.spread)
