"""How alike episodes are, judged without any confirmed cause."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.sparse import csc_array

from casegraph.core.postings import Postings
from casegraph.index.grams import gram_postings
from casegraph.learning.model.features import Matrix, Readings, Situation, readings_of

_SHARE_OF_THE_EMBEDDING = 0.4
"""Of the text's. By cross-validation on repair notes, where 0.25 to 0.5 differ little."""
_MOST_SHARE_OF_THE_TEXT = 0.9
_VARIED = 0.5
"""By judgement. The text has its full share once this part of the episodes differ in it, and none
where all raise the same alarm."""
_LONGEST_COMPARED = 10_000
"""Characters. By judgement: a postmortem fits, and a pasted log does not hold up the rest."""
_COMMON = 1 / 16
"""The share of sets that must hold a member for a dense product to be quicker than a sparse one."""


def likeness(episodes: Sequence[Situation]) -> Matrix:
    """Of each to each: about 1 for twins, and about 0 for strangers."""
    count = len(episodes)
    readings = [readings_of(each) for each in episodes]
    grams = gram_postings([each.text[:_LONGEST_COMPARED] for each in episodes])
    of_text = _mean_of(
        (_of_sets(grams, count), 1 - _SHARE_OF_THE_EMBEDDING),
        (_of_vectors([each.vector for each in episodes]), _SHARE_OF_THE_EMBEDDING),
    )
    terms = _term_postings(readings)
    numbers = _scaled_numbers(readings)
    of_conditions = _mean_of(
        (_of_sets(terms, count), len(terms.rows) / count),
        (_of_numbers(numbers), float((~np.isnan(numbers)).sum(axis=1).mean())),
    )
    variety = min(len({each.text for each in episodes}) / count / _VARIED, 1.0)
    share = _MOST_SHARE_OF_THE_TEXT * variety
    joined = _mean_of((of_text, share), (of_conditions, 1 - share))
    return np.eye(count, dtype=np.float32) if joined is None else joined


def _mean_of(*weighted: tuple[Matrix | None, float]) -> Matrix | None:
    """The matrices are large, so it is worked out in them."""
    present = [(each, weight) for each, weight in weighted if each is not None and weight]
    if not present:
        return None
    total = sum(weight for _, weight in present)
    for each, weight in present:
        each *= np.float32(weight / total)
    mean: Matrix = reduce(operator.iadd, (each for each, _ in present))
    return mean


def _term_postings(readings: Sequence[Readings]) -> Postings:
    codes: dict[tuple[str, str], int] = {}
    keys, rows = [], []
    for row, known in enumerate(readings):
        for name, reading in known.items():
            for term in reading.terms:
                keys.append(codes.setdefault((name, term), len(codes)))
                rows.append(row)
    return Postings.from_pairs(keys, rows)


def _of_sets(members: Postings, count: int) -> Matrix | None:
    """The cosine of each two of `count` sets, with each member weighed by its rarity."""
    if not len(members.rows):
        return None
    holders = np.diff(members.starts)
    weights = np.repeat(1 + np.log((count + 1) / (holders + 1)), holders)
    weights /= np.sqrt(np.bincount(members.rows, weights**2))[members.rows]
    table = csc_array(
        (weights.astype(np.float32), members.rows, members.starts), (count, len(holders))
    )
    is_common = holders >= _COMMON * count
    common, rare = table[:, is_common].toarray(), table[:, ~is_common]
    cosines: Matrix = common @ common.T
    cosines += (rare.tocsr() @ rare.T).toarray()
    return cosines


def _of_vectors(vectors: Sequence[Matrix]) -> Matrix | None:
    """The cosine, once what all have in common is taken away."""
    width = max(map(len, vectors))
    if not width:
        return None
    is_present = np.array([len(vector) == width for vector in vectors])
    rows = np.zeros((len(vectors), width), np.float32)
    rows[is_present] = [vector for vector in vectors if len(vector) == width]
    if is_present.all() and (rows == rows[0]).all():
        return None
    rows[is_present] -= rows[is_present].mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + np.finfo(np.float32).resolution
    return rows @ rows.T


def _scaled_numbers(readings: Sequence[Readings]) -> Matrix:
    """By episode, in spreads from the median, and logarithmic far from it. Unknown is NaN."""
    names = sorted({name for known in readings for name in known if known[name].number is not None})
    numbers = np.array(
        [[known[name].number if name in known else None for name in names] for known in readings],
        float,
    )
    if not names:
        return numbers.astype(np.float32)
    centred = numbers - np.nanmedian(numbers, axis=0)
    spread = np.nanmean(abs(centred), axis=0)
    scaled: Matrix = np.arcsinh(centred / np.where(spread > 0, spread, 1)).astype(np.float32)
    return scaled


def _of_numbers(numbers: Matrix) -> Matrix | None:
    """A Gaussian kernel, in which two episodes at the usual distance have a likeness of 0.14."""
    rows = np.nan_to_num(numbers)
    lengths = (rows * rows).sum(axis=1)
    if not lengths.any():
        return None
    distances = -2 * rows @ rows.T
    distances += lengths
    distances += lengths[:, None]
    np.maximum(distances, 0, out=distances)
    distances *= -2 / max(distances.mean(), np.finfo(np.float32).tiny)
    kernel: Matrix = np.exp(distances, out=distances)
    return kernel
