"""Weighs a scene's aspects, so that the nearest episodes tend to share the question's cause.

An aspect is a condition, the embedding or the keywords. Examples are asked as questions of the
others, and the weights are fitted by neighbourhood components analysis (Goldberger, Roweis, Hinton
and Salakhutdinov, 2004), with one weight for each aspect. Every constant here is by judgement.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.index.matching import embedding_match, keyword_match, number_matches, single_match
from casegraph.index.query import Aspect, QueryCondition
from casegraph.index.table import Table
from casegraph.learning.training_set import Example
from casegraph.recall.scoring import query_of
from casegraph.recall.statistics import (
    EMBEDDING_SHARE,
    FEWEST_QUESTIONS,
    SHARPNESS,
    TEXT_SHARE,
    SceneStatistics,
)

_MOST_QUESTIONS = 400
_MOST_CONDITIONS = 500
_MOST_MATCHES = 30_000_000
"""Of aspects by questions by examples: 120 MB. A wider scene asks fewer questions."""
_MOST_ITERATIONS = 30

_EQUAL_SHARE = 0.25
"""Of the conditions' starting weight. The rest goes by what each is worth alone."""
_ABOVE_ANY_MATCH = 1.05
"""Stands for a perfect match of 1, so that a condition on which all agree is not divided by 0."""
_LEAST_WORTH = 1e-3
_PULL_TO_START = 0.1
_LEAST_WEIGHT = 0.05
"""As a share of its start, so that no aspect stops counting."""
_LEAST_CHANCE = 1e-3
"""Added to the chance of a right neighbour, so that a hopeless question does not dominate."""
_CLEAR_TEXT_MATCH = Aspect(usual=0.2, near=0.55)
"""Templated reports match each other almost exactly, which a fair paraphrase cannot be held to."""

# The aspects, in order.
_CONDITIONS = slice(None, -2)
_TEXT = slice(-2, None)
_EMBEDDING = -2
_KEYWORDS = -1
_TEXT_ASPECTS = 2

_Matches = NDArray[np.float32]


class _Trial(NamedTuple):
    """Examples asked as questions of all the examples."""

    matches: _Matches
    """By aspect, question and example."""
    given: Mask
    """By aspect and question."""
    usual: Floats
    """Each aspect's mean match, which stands in where an example lacks it."""
    is_itself: Mask
    is_right: Mask
    """By question and example: whether it is another of the same cause."""

    def mean_where_given(self, totals: NDArray[np.float32]) -> Floats:
        """By aspect. A question that did not give one adds nothing to its total."""
        mean: Floats = totals / np.maximum(self.given.sum(axis=1), 1)
        return mean


def with_aspect_weights(
    statistics: SceneStatistics,
    examples: Sequence[Example],
    table: Table,
    labels: Longs,
    askable: Longs,
    latin_only: bool,
) -> SceneStatistics:
    """`table` holds the examples, and `askable` are those that share their cause with another."""
    commonest_first = sorted(table.columns, key=lambda name: -len(table.columns[name].rows))
    names = commonest_first[:_MOST_CONDITIONS]
    room = _MOST_MATCHES // ((len(names) + _TEXT_ASPECTS) * table.size)
    count = min(max(room, FEWEST_QUESTIONS), _MOST_QUESTIONS)
    asked = np.random.default_rng(0).permutation(askable)[:count]

    matches, given = _matches([examples[at] for at in asked], names, table, statistics, latin_only)
    usual = _fill_unknown(matches, given)
    is_itself = asked[:, None] == np.arange(table.size)
    is_right = (labels[asked, None] == labels) & ~is_itself
    trial = _Trial(matches, given, usual, is_itself, is_right)

    weights = _fit_weights(trial, _starting_weights(trial))
    near = _matches_of_the_nearest(trial, weights)
    conditions = {
        name: Aspect(float(weights[at]), float(usual[at]), float(near[at]))
        for at, name in enumerate(names)
        if given[at].any()
    }
    other_weight = float(weights[_CONDITIONS].mean()) if names else (1 - TEXT_SHARE) * SHARPNESS
    text_weight = weights[_TEXT].sum()
    text_mix = weights[_TEXT] / text_weight
    text = Aspect(
        weight=float(text_weight),
        usual=min(float(text_mix @ usual[_TEXT]), _CLEAR_TEXT_MATCH.usual),
        near=min(float(text_mix @ near[_TEXT]), _CLEAR_TEXT_MATCH.near),
    )
    return replace(
        statistics,
        conditions=conditions,
        other=Aspect(other_weight),
        text=text if given[_KEYWORDS].any() else None,
        embedding_share=float(weights[_EMBEDDING] / text_weight),
    )


def _matches(
    questions: Sequence[Example],
    names: list[str],
    table: Table,
    statistics: SceneStatistics,
    latin_only: bool,
) -> tuple[_Matches, Mask]:
    """As in `_Trial`, but with NaN where an example lacks a condition."""
    matches = np.zeros((len(names) + _TEXT_ASPECTS, len(questions), table.size), np.float32)
    given = np.zeros(matches.shape[:2], bool)
    all_rows = np.arange(table.size, dtype=np.int32)
    asked_by_name: dict[str, dict[int, QueryCondition]] = defaultdict(dict)
    # So that a query's embedding share is just how much of its text the embedder can read.
    statistics = replace(statistics, embedding_share=1.0)
    for at, (text, vector, conditions, *_) in enumerate(questions):
        query = query_of(text, vector, latin_only, conditions, statistics)
        for condition in query.conditions:
            asked_by_name[condition.name][at] = condition
        if text:
            legible = query.embedding_share
            keywords = keyword_match(query, table)
            embedding = embedding_match(query, table, all_rows)
            given[_TEXT, at] = True
            matches[_EMBEDDING, at] = legible * embedding + (1 - legible) * keywords
            matches[_KEYWORDS, at] = keywords
    for aspect, name in enumerate(names):
        given[aspect, list(asked_by_name[name])] = True
        _match_condition(matches[aspect], name, asked_by_name[name], table)
    return matches, given


def _match_condition(
    matches: _Matches, name: str, asked: dict[int, QueryCondition], table: Table
) -> None:
    """Fills the rows of the questions that ask it: numbers all at once, and each word once."""
    with_number = []
    by_terms: dict[tuple[int, ...], Floats] = {}
    for question, condition in asked.items():
        if condition.number is not None:
            with_number.append(question)
            continue
        terms = tuple(condition.keys)
        if terms not in by_terms:
            by_terms[terms] = single_match(condition._replace(unknown=np.nan), table)
        matches[question] = by_terms[terms]
    if with_number:
        column = table.columns[name]
        block = np.full((len(with_number), table.size), np.nan)
        block[:, column.rows] = number_matches([asked[at] for at in with_number], column)
        matches[with_number] = block


def _fill_unknown(matches: _Matches, given: Mask) -> Floats:
    """Puts each aspect's mean match in place of its NaNs, and returns those means."""
    usual = np.zeros(len(matches))
    for aspect in np.flatnonzero(given.any(axis=1)):
        usual[aspect] = np.nanmean(matches[aspect, given[aspect]])
        matches[aspect, np.isnan(matches[aspect])] = usual[aspect]
    return usual


def _starting_weights(trial: _Trial) -> Floats:
    """Once the causes are well apart the loss stops caring, so the start must be sensible too.

    A condition starts from how much better it matches within a cause than at large.
    """
    share_of_right = (trial.is_right / trial.is_right.sum(axis=1, keepdims=True)).astype(np.float32)
    within_a_cause = trial.mean_where_given(np.einsum("aqe,qe->a", trial.matches, share_of_right))
    lift = np.maximum(within_a_cause - trial.usual, 0) / (_ABOVE_ANY_MATCH - trial.usual)
    worth = lift[_CONDITIONS] + _LEAST_WORTH
    shares = _EQUAL_SHARE / max(len(worth), 1) + (1 - _EQUAL_SHARE) * worth / worth.sum()

    start = np.empty(len(lift))
    start[_CONDITIONS] = (1 - TEXT_SHARE) * shares
    start[_EMBEDDING] = TEXT_SHARE * EMBEDDING_SHARE
    start[_KEYWORDS] = TEXT_SHARE * (1 - EMBEDDING_SHARE)
    start *= SHARPNESS
    # The aspects that this scene has make up for those that it lacks.
    start *= SHARPNESS / (trial.given.any(axis=1) @ start)
    return start


def _fit_weights(trial: _Trial, start: Floats) -> Floats:
    """Those under which a neighbour drawn by the softmax of the scores is most often right."""
    by_aspect = trial.matches.reshape(len(start), -1)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        scores = (weights.astype(np.float32) @ by_aspect).reshape(trial.is_right.shape)
        scores[trial.is_itself] = -np.inf
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        right = (chances * trial.is_right).sum(axis=1, keepdims=True)
        by_score = chances * (right - trial.is_right) / (right + _LEAST_CHANCE)
        drift = (weights - start) / start
        penalty = _PULL_TO_START * drift @ (weights - start)
        loss = penalty - float(np.log(right + _LEAST_CHANCE).sum())
        return float(loss), by_aspect @ by_score.ravel() + 2 * _PULL_TO_START * drift

    weights: Floats = minimize(
        loss_and_gradient,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(_LEAST_WEIGHT * start, np.inf),
        options={"maxiter": _MOST_ITERATIONS},
    ).x
    return weights


def _matches_of_the_nearest(trial: _Trial, weights: Floats) -> Floats:
    """Each aspect's mean match between a question and its nearest other example."""
    scores = np.tensordot(weights.astype(np.float32), trial.matches, 1)
    nearest = np.where(trial.is_itself, -np.inf, scores).argmax(axis=1)
    return trial.mean_where_given(trial.matches[:, np.arange(len(nearest)), nearest].sum(axis=1))
