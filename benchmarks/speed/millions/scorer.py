"""Scores every case from the arrays that made it, with no store, index or bound.

It is `speed.brute_force` for millions, and a test holds the two to the same scores.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, product
from string import digits
from zlib import crc32

import numba
import numpy as np
import workload

from casegraph.core.byte_vectors import codes_of, scales_of
from casegraph.index.grams import grams_of, tokens
from casegraph.index.matching import gap_match
from casegraph.index.query import Query, QueryCondition
from casegraph.index.vocabulary import term_keys
from speed.brute_force import Leaders
from speed.job import K
from speed.millions import blocks
from speed.millions.blocks import Cases, Lists

_ENDING = ". Ticket"
"""Every text has it, between its words and its number."""
_CHARACTERS = f"{digits} "
_TRIGRAMS = ["".join(each) for each in product(_CHARACTERS, repeat=3)]
"""All that a number between spaces may hold."""


def true_tops(queries: Sequence[Query], count: int) -> list[list[str]]:
    """The ids, for each question, among the first `count` cases."""
    scorer = Scorer(queries)

    def best_of(cases: Cases) -> list[tuple[np.ndarray, np.ndarray]]:
        best = []
        for scores in scorer.scores(cases):
            rows = np.flatnonzero(scores >= np.sort(scores)[-K:].min())
            best.append((np.array([f"case-{n:08}" for n in cases.numbers[rows]]), scores[rows]))
        return best

    leaders = [Leaders() for _ in queries]
    for best in blocks.for_each_block(best_of, 0, count):
        for leader, (ids, scores) in zip(leaders, best, strict=True):
            leader.offer(ids, scores)
    return [each.ids for each in leaders]


class Scorer:
    def __init__(self, queries: Sequence[Query]) -> None:
        self._queries = queries
        self._keywords = _Keywords(queries)
        # A float32 holds each sum of products of codes exactly.
        self._codes = np.array([query.codes for query in queries], np.float32)

    def scores(self, cases: Cases) -> list[np.ndarray]:
        """For each question."""
        codes = codes_of(cases.vectors())
        scaled = (self._codes @ codes.astype(np.float32).T) * scales_of(codes)
        found = []
        matches = zip(self._queries, scaled, self._keywords.matches(cases), strict=True)
        for query, products, keywords in matches:
            embedding = np.clip(products * query.scale, 0, 1)
            text = query.embedding_share * embedding + (1 - query.embedding_share) * keywords
            conditions = sum(each.weight * _match(each, cases) for each in query.conditions)
            found.append(query.text_share * text + (1 - query.text_share) * conditions)
        return found


def _match(condition: QueryCondition, cases: Cases) -> np.ndarray:
    if condition.number is not None:
        centre, spread = condition.scale.centre, condition.scale.spread
        aim = math.asinh((condition.number - centre) / spread)
        return gap_match(np.arcsinh((cases.measured[condition.name] - centre) / spread) - aim)
    if condition.name == "site":
        return _weights(condition, blocks.SITES)[cases.site]
    if condition.name == "version":
        return _weights(condition, blocks.VERSIONS)[cases.version]
    alerts = cases.alerts
    covered = np.add.reduceat(_weights(condition, blocks.ALERTS)[alerts.items], alerts.starts[:-1])
    asked = len(condition.keys)
    return covered * np.sqrt(asked / np.maximum(np.diff(alerts.starts), asked))


def _weights(condition: QueryCondition, values: Sequence[str]) -> np.ndarray:
    asked = dict(zip(condition.keys, condition.key_weights, strict=True))
    return np.array([asked.get(_key(condition.name, value), 0.0) for value in values])


@cache
def _key(name: str, value: str) -> int:
    (key,) = term_keys(name, value)
    return key


class _Keywords:
    """Each gram of a word, a trigram of digits or a question has a column. One more is spare."""

    def __init__(self, queries: Sequence[Query]) -> None:
        self._asked = np.array([len(query.grams) for query in queries])[:, None]
        of_words = [grams_of(word) for word in workload.world().words]
        of_ending = [gram for token in tokens(_ENDING) for gram in grams_of(token)]
        of_digits = [crc32(trigram.encode()) for trigram in _TRIGRAMS]
        of_queries = [query.grams for query in queries]
        self._keys = np.unique(list(chain(*of_words, of_ending, of_digits, *of_queries)))
        starts = np.cumsum([0, *map(len, of_words)])
        self._of_words = Lists(self._columns(chain(*of_words)), starts)
        self._of_ending = self._columns(of_ending)
        self._of_digits = self._columns(of_digits)
        self._weights = np.zeros((len(self._keys) + 1, len(queries)))
        for position, query in enumerate(queries):
            self._weights[self._columns(query.grams), position] = query.gram_weights

    def matches(self, cases: Cases) -> np.ndarray:
        """By question and case."""
        rest = self._after_the_words(cases.numbers)
        covered, sizes = _distinct_totals(cases.words, self._of_words, rest, self._weights)
        return covered.T * np.sqrt(np.sqrt(self._asked / np.maximum(sizes, self._asked)))

    def _after_the_words(self, numbers: np.ndarray) -> np.ndarray:
        """The columns of each text's ending and number. A short number's whole is repeated."""
        padded = [b" %d " % number for number in numbers.tolist()]
        whole = self._columns(map(crc32, padded))[:, None]
        characters = np.array(padded).view(np.uint8).reshape(len(padded), -1)
        place_of = np.zeros(256, int)
        place_of[list(_CHARACTERS.encode())] = range(len(_CHARACTERS))
        places = place_of[characters]
        threes = places[:, :-2], places[:, 1:-1], places[:, 2:]
        trigrams = self._of_digits[np.ravel_multi_index(threes, [len(_CHARACTERS)] * 3)]
        is_past_the_end = characters[:, 2:] == 0
        ending = np.tile(self._of_ending, (len(numbers), 1))
        return np.hstack([ending, whole, np.where(is_past_the_end, whole, trigrams)])

    def _columns(self, keys: Iterable[int]) -> np.ndarray:
        """Only a text's whole number can be an unknown gram, so the spare column serves for it."""
        wanted = np.fromiter(keys, np.int64)
        places = self._keys.searchsorted(wanted)
        is_known = self._keys.take(places, mode="clip") == wanted
        return np.where(is_known, places, len(self._keys)).astype(np.int32)


@numba.njit(nogil=True)
def _distinct_totals(
    words: Lists, of_words: Lists, rest: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each text, the sums of its distinct grams' weights, and how many those grams are."""
    covered = np.zeros((len(rest), weights.shape[1]))
    sizes = np.zeros(len(rest), np.int64)
    last_holder = np.full(len(weights), -1, np.int32)
    is_asked = weights.sum(axis=1) > 0
    held = np.empty(len(weights) + 1, np.int32)
    for row in range(len(rest)):
        size = 0
        for word in words.items[words.starts[row] : words.starts[row + 1]]:
            for at in range(of_words.starts[word], of_words.starts[word + 1]):
                size = _hold(of_words.items[at], row, last_holder, held, size)
        for column in rest[row]:
            size = _hold(column, row, last_holder, held, size)
        sizes[row] = size
        for column in held[:size]:
            if is_asked[column]:
                for question in range(weights.shape[1]):
                    covered[row, question] += weights[column, question]
    return covered, sizes


@numba.njit(inline="always")
def _hold(column: int, row: int, last_holder: np.ndarray, held: np.ndarray, size: int) -> int:
    """Appends a column to `held[:size]` unless the row has it already, and gives the new size."""
    held[size] = column
    is_new = last_holder[column] != row
    last_holder[column] = row
    return size + is_new
