"""The score of a decision point. It depends on the question, the row and the scene's statistics, and nothing else."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.graph_model.values import Conditions
from casegraph.recall.grams import legible_share, weighted_grams
from casegraph.recall.postings import Floats, Rows
from casegraph.recall.segment import Segment, condition_key
from casegraph.recall.statistics import SceneStatistics
from casegraph.recall.terms import read

TEXT_SHARE = 0.3
EMBEDDING_SHARE = 0.6
UNKNOWN_MATCH = 0.3
"""A condition that the row lacks counts for more than a clear mismatch, and less than a near match."""


class Wish(NamedTuple):
    """One of the question's conditions. Weights add up to 1, over wishes and over a wish's terms."""

    name: str
    weight: float
    number: float | None
    scale: float
    keys: list[int]
    key_weights: Floats


@dataclass(frozen=True)
class Probe:
    """A question, prepared for one scene."""

    wishes: tuple[Wish, ...]
    text_share: float
    embedding_share: float
    vector: NDArray[np.float32]
    grams: NDArray[np.int64]
    gram_weights: Floats


def prepare(
    text: str, vector: NDArray[np.float32], latin_only: bool, conditions: Conditions, statistics: SceneStatistics
) -> Probe:
    wishes = []
    for name, value in sorted(conditions.items()):
        number, terms = read(value)
        keys = [condition_key(name, term) for term in terms]
        scale = statistics.scales.get(name) or abs(number or 0) / 4 or 1.0
        wishes.append(Wish(name, 1 / len(conditions), number, scale, keys, _shares(statistics.terms.of(keys))))
    grams = weighted_grams(text)
    keys_in_text = np.fromiter(grams, np.int64)
    return Probe(
        wishes=tuple(wishes),
        text_share=0.0 if not text else TEXT_SHARE if wishes else 1.0,
        embedding_share=EMBEDDING_SHARE * legible_share(text, latin_only) if len(vector) else 0.0,
        vector=vector,
        grams=keys_in_text,
        gram_weights=_shares(np.fromiter(grams.values(), np.float64) * statistics.grams.of(keys_in_text)),
    )


def wish_match(wish: Wish, segment: Segment) -> Floats:
    """How well each row meets one condition, from 0 to 1."""
    match = np.full(segment.size, UNKNOWN_MATCH)
    column = segment.columns.get(wish.name)
    if column is None:
        return match
    if wish.number is not None:
        with np.errstate(over="ignore"):
            match[column.rows] = np.nan_to_num(1 / (1 + np.abs(column.numbers - wish.number) / wish.scale))
    elif wish.keys:
        covered = segment.terms.total(wish.keys, wish.key_weights, segment.size)[column.rows]
        match[column.rows] = covered * np.sqrt(len(wish.keys) / np.maximum(column.sizes, len(wish.keys)))
    else:
        match[column.rows] = (column.sizes == 0) & np.isnan(column.numbers)
    return match


def condition_match(probe: Probe, segment: Segment) -> Floats:
    total = np.zeros(segment.size)
    for wish in probe.wishes:
        total += wish.weight * wish_match(wish, segment)
    return total


def keyword_match(probe: Probe, segment: Segment) -> Floats:
    """The share of the question's grams that each row holds, lessened a little where the row says much else."""
    if not len(probe.grams):
        return np.zeros(segment.size)
    covered = segment.text.grams.total(probe.grams, probe.gram_weights, segment.size)
    brevity: Floats = np.sqrt(np.sqrt(len(probe.grams) / np.maximum(segment.text.sizes, len(probe.grams))))
    return covered * brevity


def embedding_match(probe: Probe, segment: Segment, rows: Rows, *, exact: bool) -> Floats:
    """Cosine, floored at 0. BLAS rounds a row by its place in the matrix, so the exact form sums each row alone."""
    if not probe.embedding_share or not segment.text.vectors.shape[1]:
        return np.zeros(len(rows))
    vectors = segment.text.vectors
    if exact:
        cosine = (vectors[rows].astype(np.float64) * probe.vector).sum(axis=1)
    else:
        cosine = (vectors @ probe.vector)[rows] if 4 * len(rows) > len(vectors) else vectors[rows] @ probe.vector
    clipped: Floats = cosine.astype(np.float64).clip(0, 1)
    return clipped


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum() if len(weights) else weights
