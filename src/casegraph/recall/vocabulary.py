"""What a scene's grams, terms, numbers and vectors say about the cause."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats, Longs, Mask
from casegraph.index.query import Query, QueryCondition

_FARTHEST_NUMBER = 8.0
"""Scaled, so about 1,500 spreads. By judgement: one wild reading must not settle the guess."""
_BOLDNESS = 2
"""Multiplies the logits, as half-hearted guesses focus on nothing. Chosen by cross-validation."""


class QueryFeatures(NamedTuple):
    """A question as the regression reads it."""

    keys: Longs
    values: Floats
    vector: Floats


@dataclass(frozen=True)
class Vocabulary:
    """A softmax regression that guesses a question's cause, and what is typical of each cause.

    The last axis of every table is the cause. The rarest causes share one place on it.
    """

    prior: Floats
    intercept: Floats
    keys: Longs
    """In order: grams, terms, and each number's being high or low."""
    key_coefficients: NDArray[np.float16]
    vector_coefficients: NDArray[np.float32]
    lifts: NDArray[np.float16]
    """How many times as often a cause's episodes hold each key as the scene's do."""
    number_rows: dict[str, int]
    medians: Floats
    """Of each scaled number."""

    def logits_of_keys(self, query: Query) -> Floats:
        """What all but the query's vector says of each cause."""
        features = features_of(query)
        rows, known = rows_in(self.keys, features.keys)
        logits: Floats = self.intercept + features.values[known] @ self.key_coefficients[rows]
        return logits

    def guess(self, query: Query, logits_of_keys: Floats | None = None) -> Floats:
        """The chance of each cause. It is only good for weighing, as it is not calibrated."""
        logits = self.logits_of_keys(query) if logits_of_keys is None else logits_of_keys
        if len(query.vector) == len(self.vector_coefficients):
            logits = logits + _vector_feature(query) @ self.vector_coefficients
        odds = np.exp(_BOLDNESS * (logits - logits.max()))
        chances: Floats = odds / odds.sum()
        return chances

    def lifts_of(self, keys: Longs) -> Floats:
        """By key and cause. A key that is not in the vocabulary has a lift of 1."""
        rows, known = rows_in(self.keys, keys)
        lifts = np.ones((len(keys), len(self.intercept)))
        lifts[known] = self.lifts[rows]
        return lifts


def features_of(query: Query) -> QueryFeatures:
    """Grams, the vector and the conditions each have a length of about 1, before their shares."""
    keys: list[int] = []
    values: list[float] = []
    for condition in query.conditions:
        if condition.number is not None:
            number = scaled_number(condition)
            keys.append(number_key(condition.name, "up" if number > 0 else "down"))
            values.append(min(abs(number), _FARTHEST_NUMBER))
        elif condition.keys:
            keys += condition.keys
            values += [1 / math.sqrt(len(condition.keys))] * len(condition.keys)
    condition_share = (1 - query.text_share) / max(len(query.conditions), 1)
    of_conditions = math.sqrt(condition_share) * np.array(values)
    of_grams = np.sqrt(query.text_share * query.gram_weights)
    return QueryFeatures(
        keys=np.concatenate([np.array(keys, np.int64), query.grams]),
        values=np.concatenate([of_conditions, of_grams]),
        vector=_vector_feature(query),
    )


def _vector_feature(query: Query) -> Floats:
    return math.sqrt(query.text_share) * query.vector.astype(np.float64)


def scaled_number(condition: QueryCondition) -> float:
    """NaN for a condition that is no number."""
    if condition.number is None:
        return math.nan
    return math.asinh((condition.number - condition.scale.centre) / condition.scale.spread)


def number_key(name: str, direction: str) -> int:
    return key_of("number", name, direction)


def rows_in(vocabulary: Longs, keys: Longs) -> tuple[Longs, Mask]:
    """The rows of the keys that are in a vocabulary, and which keys those are."""
    rows = np.minimum(vocabulary.searchsorted(keys), len(vocabulary) - 1)
    known = vocabulary[rows] == keys
    return rows[known], known
