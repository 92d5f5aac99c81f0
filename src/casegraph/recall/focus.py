"""Moves a query's weight to the evidence that is typical of the causes which it suggests.

Only weights change. So the index and its bounds hold, and an episode that has all of a question's
evidence matches it as fully as before. A lift is how much more typical a piece of evidence is of
those causes than of the scene.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats
from casegraph.index.matching import gap_match
from casegraph.index.query import Query, QueryCondition
from casegraph.recall.vocabulary import Vocabulary, scaled_number

# Weights are multiplied by these powers of the lifts. Chosen by cross-validation.
_GRAM_POWER = 2
_CONDITION_POWER = 4

# The share of the weight that moves. The rest stays, so that all that was asked still counts.
# Chosen by cross-validation: more ranks causes a little better, but then an episode is less often
# found first by a part of its own words or tags.
_MOVED_AMONG_GRAMS = 0.3
_MOVED_AMONG_TERMS = 0.5
_MOVED_AMONG_CONDITIONS = 0.7


def focusing(query: Query, vocabulary: Vocabulary | None) -> Callable[[NDArray[np.float32]], Query]:
    """Does what needs no vector. Given the vector, the result gives the query in focus."""
    if vocabulary is None:
        return lambda vector: replace(query, vector=vector)
    logits_of_keys = vocabulary.logits_of_keys(query)
    gram_lifts = vocabulary.lifts_of(query.grams)

    def with_vector(vector: NDArray[np.float32]) -> Query:
        whole = replace(query, vector=vector)
        chances = vocabulary.guess(whole, logits_of_keys)
        gram_gains = (gram_lifts @ chances) ** _GRAM_POWER
        return replace(
            whole,
            conditions=_focused_conditions(query.conditions, vocabulary, chances),
            gram_weights=_shifted(query.gram_weights, gram_gains, _MOVED_AMONG_GRAMS),
        )

    return with_vector


def _focused_conditions(
    conditions: tuple[QueryCondition, ...], vocabulary: Vocabulary, chances: Floats
) -> tuple[QueryCondition, ...]:
    if not conditions:
        return conditions
    gains = _number_lifts(conditions, vocabulary, chances) ** _CONDITION_POWER
    key_weights = [condition.key_weights for condition in conditions]
    for at, condition in enumerate(conditions):
        if condition.number is None and condition.keys:
            lifts = vocabulary.lifts_of(np.array(condition.keys, np.int64)) @ chances
            term_gains = lifts**_CONDITION_POWER
            gains[at] = condition.key_weights @ term_gains
            if len(condition.keys) > 1:
                key_weights[at] = _shifted(condition.key_weights, term_gains, _MOVED_AMONG_TERMS)
    plain = np.array([condition.weight for condition in conditions])
    weights = _shifted(plain, gains, _MOVED_AMONG_CONDITIONS)
    return tuple(
        condition._replace(weight=weight, key_weights=of_keys)
        for condition, weight, of_keys in zip(
            conditions, weights.tolist(), key_weights, strict=True
        )
    )


def _number_lifts(
    conditions: tuple[QueryCondition, ...], vocabulary: Vocabulary, chances: Floats
) -> Floats:
    """By condition: its match with the likely causes' medians, over that with any cause's."""
    lifts = np.ones(len(conditions))
    places = [
        at
        for at, condition in enumerate(conditions)
        if condition.number is not None and condition.name in vocabulary.number_rows
    ]
    numbers = np.array([scaled_number(conditions[at]) for at in places])
    rows = [vocabulary.number_rows[conditions[at].name] for at in places]
    matches = gap_match(numbers[:, None] - vocabulary.medians[rows])
    lifts[places] = (matches @ chances) / (matches @ vocabulary.prior)
    return lifts


def _shifted(weights: Floats, gains: Floats, moved: float) -> Floats:
    """The weights add up to 1, before and after."""
    gained = weights * gains
    shifted: Floats = (1 - moved) * weights + moved * gained / gained.sum()
    return shifted
