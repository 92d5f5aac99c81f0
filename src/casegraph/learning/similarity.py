"""Learns a scene's scales and weights, so that the nearest episodes tend to share the question's cause."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from casegraph.core.postings import Floats, Longs, Mask, Postings
from casegraph.index.grams import legible_share
from casegraph.index.matching import embedding_match, keyword_match, single_match
from casegraph.index.query import Aspect, Scale
from casegraph.index.table import Table, TableBuilder
from casegraph.learning.training_set import Example
from casegraph.recall.scoring import query_of
from casegraph.recall.statistics import (
    EMBEDDING_SHARE,
    FEWEST_QUESTIONS,
    SHARPNESS,
    TEXT_SHARE,
    KeyWeights,
    SceneStatistics,
)

_MOST_QUESTIONS = 400
_MOST_CONDITIONS = 500
_MOST_MATCHES = 30_000_000
_PULL_TO_DEFAULTS = 0.1
_LEAST_WEIGHT = 0.05
"""As a share of its default, so that no condition stops counting."""
_CLEAR_TEXT_MATCH = Aspect(usual=0.2, near=0.55)
"""Templated reports match each other almost exactly, which a fair paraphrase cannot be held to."""


def fit_statistics(examples: Sequence[Example], latin_only: bool) -> SceneStatistics:
    if not examples:
        return SceneStatistics()
    builder = TableBuilder()
    for example in examples:
        builder.add(example.text, example.conditions)
    table = builder.build([example.vector.tobytes() for example in examples])
    labels = np.unique([example.cause for example in examples], return_inverse=True)[1]
    scales = {
        name: scale for name, column in table.columns.items() if (scale := _scale(column.numbers))
    }
    plain = SceneStatistics(
        scales, _key_weights(table.text.grams, labels), _key_weights(table.terms, labels)
    )
    with_company = np.flatnonzero(np.bincount(labels)[labels] > 1)
    if len(with_company) < FEWEST_QUESTIONS or labels.max() == 0:
        return plain

    names = sorted(table.columns, key=lambda name: -len(table.columns[name].rows))[
        :_MOST_CONDITIONS
    ]
    count = min(
        _MOST_QUESTIONS, max(FEWEST_QUESTIONS, _MOST_MATCHES // ((len(names) + 2) * table.size))
    )
    asked = np.random.default_rng(0).permutation(with_company)[:count]
    matches, given, usual = _matches(
        [examples[row] for row in asked], names, table, plain, latin_only
    )
    itself = asked[:, None] == np.arange(table.size)
    same = (labels[asked, None] == labels) & ~itself
    # Once the causes are well apart the loss stops caring, so each condition starts from what it is worth alone.
    alike = np.einsum(
        "aqr,qr->a", matches, (same / same.sum(axis=1, keepdims=True)).astype(np.float32)
    )
    worth = (np.maximum(alike / np.maximum(given.sum(axis=1), 1) - usual, 0) / (1.05 - usual))[
        :-2
    ] + 1e-3
    shares = 0.25 / max(len(names), 1) + 0.75 * worth / worth.sum()
    text_parts = [TEXT_SHARE * EMBEDDING_SHARE, TEXT_SHARE * (1 - EMBEDDING_SHARE)]
    start = SHARPNESS * np.array([*(1 - TEXT_SHARE) * shares, *text_parts])
    start *= SHARPNESS / (given.any(axis=1) @ start)
    weights = _neighbour_weights(matches, same, itself, start)

    nearest = np.where(
        itself, -np.inf, np.tensordot(weights.astype(np.float32), matches, 1)
    ).argmax(axis=1)
    near = matches[:, np.arange(len(asked)), nearest].sum(axis=1) / np.maximum(given.sum(axis=1), 1)
    aspects = [
        Aspect(*values)
        for values in zip(weights.tolist(), usual.tolist(), near.tolist(), strict=True)
    ]
    mix = weights[-2:] / weights[-2:].sum()
    text = Aspect(
        weight=float(weights[-2:].sum()),
        usual=min(float(mix @ usual[-2:]), _CLEAR_TEXT_MATCH.usual),
        near=min(float(mix @ near[-2:]), _CLEAR_TEXT_MATCH.near),
    )
    return replace(
        plain,
        conditions={name: aspects[at] for at, name in enumerate(names) if given[at].any()},
        other=Aspect(float(weights[:-2].mean()) if names else (1 - TEXT_SHARE) * SHARPNESS),
        text=text if given[-1].any() else None,
        embedding_share=float(mix[0]),
    )


def _scale(numbers: Floats) -> Scale | None:
    known = numbers[~np.isnan(numbers)]
    if not len(known) or known.min() == known.max():
        return None
    low, centre, high = np.percentile(known, [25, 50, 75]).tolist()
    return Scale(centre, max((high - low) / 1.35 or float(known.std()), 1e-100))


def _key_weights(postings: Postings, labels: Longs) -> KeyWeights:
    """Rarity, times what holding the key says about the cause of an episode that is left out."""
    holders = np.diff(postings.starts)
    owner = np.repeat(np.arange(len(holders)), holders)
    pairs = sparse.coo_array(
        (np.ones(len(owner)), (owner, labels[postings.rows])), (len(holders), labels.max() + 1)
    )
    pairs.sum_duplicates()
    prior = (np.bincount(labels) / len(labels))[pairs.col]
    lift = pairs.data * np.log((pairs.data - 1 + 5 * prior) / (holders[pairs.row] - 1 + 5) / prior)
    gain = np.maximum(np.bincount(pairs.row, lift, len(holders)) / (holders + 1), 0)
    rarity = np.log((len(labels) + 2) / (holders + 1))
    # A key that was never seen is taken to say half as much as a typical one.
    unseen = np.log(len(labels) + 2) * (gain @ holders / max(holders.sum(), 1) / 2 + 0.1)
    return KeyWeights(postings.keys, rarity * (gain + 0.1), float(unseen))


def _matches(
    questions: Sequence[Example],
    names: list[str],
    table: Table,
    statistics: SceneStatistics,
    latin_only: bool,
) -> tuple[NDArray[np.float32], Mask, Floats]:
    """By aspect (conditions, embedding, keywords): each question's match with each row; who gave it; its mean."""
    slots = {name: slot for slot, name in enumerate(names)}
    matches = np.zeros((len(names) + 2, len(questions), table.size), np.float32)
    given = np.zeros(matches.shape[:2], bool)
    everything = np.arange(table.size, dtype=np.int32)
    for at, question in enumerate(questions):
        probe = query_of(
            question.text, question.vector, latin_only, question.conditions, statistics
        )
        for wish in probe.conditions:
            if wish.name in slots:
                given[slots[wish.name], at] = True
                matches[slots[wish.name], at] = single_match(wish._replace(unknown=np.nan), table)
        if question.text:
            legible = legible_share(question.text, latin_only) if len(question.vector) else 0
            keywords, embedding = (
                keyword_match(probe, table),
                embedding_match(probe, table, everything, exact=False),
            )
            given[-2:, at] = True
            matches[-2:, at] = legible * embedding + (1 - legible) * keywords, keywords
    usual = np.zeros(len(matches))
    for slot in np.flatnonzero(given.any(axis=1)):
        usual[slot] = np.nanmean(matches[slot, given[slot]])
        matches[slot][np.isnan(matches[slot])] = usual[slot]
    return matches, given, usual


def _neighbour_weights(
    matches: NDArray[np.float32], same: Mask, itself: Mask, start: Floats
) -> Floats:
    """Neighbourhood components analysis, with one weight for each aspect, pulled towards the defaults."""
    flat = matches.reshape(len(matches), -1)

    def loss(weights: Floats) -> tuple[Floats, Floats]:
        scores = (weights.astype(np.float32) @ flat).reshape(same.shape)
        scores[itself] = -np.inf
        chosen = softmax(scores, axis=1)
        right = (chosen * same).sum(axis=1, keepdims=True)
        # The constant keeps a hopeless question from dominating.
        slope = chosen * (right - same) / (right + 1e-3)
        drift = (weights - start) / start
        penalty = _PULL_TO_DEFAULTS * drift @ (weights - start)
        return penalty - float(
            np.log(right + 1e-3).sum()
        ), flat @ slope.ravel() + 2 * _PULL_TO_DEFAULTS * drift

    bounds = [(_LEAST_WEIGHT * each, None) for each in start]
    weights: Floats = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 30}
    ).x
    return weights
