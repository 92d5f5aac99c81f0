"""The score of a decision point. It depends on the question, the row and the scene's statistics, and nothing else."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs, Rows
from casegraph.core.terms import read
from casegraph.core.values import Conditions
from casegraph.index.grams import legible_share, weighted_grams
from casegraph.index.table import Table, condition_key
from casegraph.recall.statistics import SHARPNESS, TEXT_SHARE, Aspect, Scale, SceneStatistics

_UNLEARNED_TEXT = Aspect(usual=0.1, near=0.5)
_NO_WEIGHTS = np.zeros(0)


class Wish(NamedTuple):
    """One of the question's conditions. Weights add up to 1, over wishes and over a wish's terms."""

    name: str
    weight: float
    unknown: float
    """The match of a row that lacks the condition: what any episode could be expected to score."""
    number: float | None
    scale: Scale
    keys: list[int]
    key_weights: Floats


@dataclass(frozen=True)
class Probe:
    """A question, prepared for one scene."""

    wishes: tuple[Wish, ...]
    text_share: float
    embedding_share: float
    vector: NDArray[np.float32]
    grams: Longs
    gram_weights: Floats
    whole: Aspect
    """The scores to expect, of any episode and of the nearest."""
    text_aspect: Aspect
    sharpness: float
    """How many nats of evidence lie between a score of 0 and one of 1."""


def prepare(
    text: str,
    vector: NDArray[np.float32],
    latin_only: bool,
    conditions: Conditions,
    statistics: SceneStatistics,
) -> Probe:
    aspects = {
        name: statistics.conditions.get(name, statistics.other) for name in sorted(conditions)
    }
    total = sum(aspect.weight for aspect in aspects.values())
    wishes = []
    for name, aspect in aspects.items():
        number, terms = read(conditions[name])
        keys = [condition_key(name, term) for term in terms]
        scale = statistics.scales.get(name) or Scale(number or 0, max(abs(number or 4) / 4, 1e-100))
        key_weights = (
            _shares(statistics.terms.of(keys))
            if len(keys) > 1
            else np.ones(1)
            if keys
            else _NO_WEIGHTS
        )
        wishes.append(
            Wish(name, aspect.weight / total, aspect.usual, number, scale, keys, key_weights)
        )

    learned = statistics.text
    share = (
        0.0
        if not text
        else 1.0
        if not wishes
        else learned.weight / (learned.weight + total)
        if learned
        else TEXT_SHARE
    )
    weighed = [((1 - share) * aspect.weight / total, aspect) for aspect in aspects.values()]
    weighed.append((share, learned or _UNLEARNED_TEXT))
    grams = weighted_grams(text)
    gram_keys = np.fromiter(grams, np.int64)
    return Probe(
        wishes=tuple(wishes),
        text_share=share,
        embedding_share=statistics.embedding_share * legible_share(text, latin_only)
        if len(vector)
        else 0.0,
        vector=vector,
        grams=gram_keys,
        gram_weights=_shares(
            np.fromiter(grams.values(), np.float64) * statistics.grams.of(gram_keys)
        ),
        whole=Aspect(
            1,
            sum(w * aspect.usual for w, aspect in weighed),
            sum(w * aspect.near for w, aspect in weighed),
        ),
        text_aspect=learned or _UNLEARNED_TEXT,
        sharpness=total + (learned.weight if learned and text else 0)
        if learned or statistics.conditions
        else SHARPNESS,
    )


def wish_match(wish: Wish, table: Table) -> Floats:
    """How well each row meets one condition, from 0 to 1."""
    match = np.full(table.size, wish.unknown)
    column = table.columns.get(wish.name)
    if column is None:
        return match
    if wish.number is not None:
        centre, spread = wish.scale.centre, wish.scale.spread
        gap = np.arcsinh((column.numbers - centre) / spread) - math.asinh(
            (wish.number - centre) / spread
        )
        # A word where a number was asked for is NaN here, and fmax makes it no match.
        match[column.rows] = np.fmax(1 / (1 + gap * gap / 4), 0)
    elif wish.keys:
        covered = table.terms.total(wish.keys, wish.key_weights, table.size)[column.rows]
        match[column.rows] = covered * np.sqrt(
            len(wish.keys) / np.maximum(column.sizes, len(wish.keys))
        )
    else:
        match[column.rows] = (column.sizes == 0) & np.isnan(column.numbers)
    return match


def condition_match(probe: Probe, table: Table) -> Floats:
    total = np.zeros(table.size)
    for wish in probe.wishes:
        total += wish.weight * wish_match(wish, table)
    return total


def keyword_match(probe: Probe, table: Table) -> Floats:
    """The share of the question's grams that each row holds, lessened a little where the row says much else."""
    if not len(probe.grams):
        return np.zeros(table.size)
    covered = table.text.grams.total(probe.grams, probe.gram_weights, table.size)
    brevity: Floats = np.sqrt(
        np.sqrt(len(probe.grams) / np.maximum(table.text.sizes, len(probe.grams)))
    )
    return covered * brevity


def embedding_match(probe: Probe, table: Table, rows: Rows, *, exact: bool) -> Floats:
    """Cosine, floored at 0. BLAS rounds a row by its place in the matrix, so the exact form sums each row alone."""
    if not probe.embedding_share or not table.text.vectors.shape[1]:
        return np.zeros(len(rows))
    vectors = table.text.vectors
    if exact:
        cosine = (vectors[rows].astype(np.float64) * probe.vector).sum(axis=1)
    else:
        cosine = (
            (vectors @ probe.vector)[rows]
            if 4 * len(rows) > len(vectors)
            else vectors[rows] @ probe.vector
        )
    clipped: Floats = cosine.astype(np.float64).clip(0, 1)
    return clipped


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum() if len(weights) else weights
