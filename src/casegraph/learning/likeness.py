"""How alike episodes are, judged without any confirmed cause."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from casegraph.learning.model.features import (
    Matrix,
    Readings,
    Situation,
    readings_of,
    text_grams,
    whole_term_key,
)

_SHARE_OF_THE_EMBEDDING = 0.4
"""Of the text's. By cross-validation on repair notes, where 0.25 to 0.5 differ little."""
_MOST_SHARE_OF_THE_TEXT = 0.9
_VARIED = 0.5
"""By judgement. The text has its full share once this part of the episodes differ in it, and none
where all raise the same alarm."""


def likeness(episodes: Sequence[Situation]) -> Matrix:
    """Of each to each: about 1 for twins, and about 0 for strangers."""
    readings = [readings_of(each) for each in episodes]
    texts = {each.text for each in episodes}
    of_text = _mean_of(
        (_of_sets([text_grams(each.text) for each in episodes]), 1 - _SHARE_OF_THE_EMBEDDING),
        (_of_vectors([each.vector for each in episodes]), _SHARE_OF_THE_EMBEDDING),
    )
    terms = [
        {whole_term_key(name, term) for name, each in known.items() for term in each.terms}
        for known in readings
    ]
    numbers = _scaled_numbers(readings)
    of_conditions = _mean_of(
        (_of_sets(terms), float(np.mean([len(each) for each in terms]))),
        (_of_numbers(numbers), float((~np.isnan(numbers)).sum(axis=1).mean())),
    )
    variety = min(len(texts) / len(episodes) / _VARIED, 1.0)
    share = _MOST_SHARE_OF_THE_TEXT * variety
    joined = _mean_of((of_text, share), (of_conditions, 1 - share))
    return np.eye(len(episodes), dtype=np.float32) if joined is None else joined


def _mean_of(*weighted: tuple[Matrix | None, float]) -> Matrix | None:
    present = [(each, weight) for each, weight in weighted if each is not None and weight]
    if not present:
        return None
    total = sum(weight for _, weight in present)
    mean: Matrix = np.sum([each * np.float32(weight / total) for each, weight in present], axis=0)
    return mean


def _of_sets(sets: Sequence[Collection[Any]]) -> Matrix | None:
    """The cosine, with each member weighed by its rarity."""
    codes: dict[Hashable, int] = {}
    # The order of a set of strings differs between processes, and with it a sum's last bit.
    columns = [codes.setdefault(each, len(codes)) for held in sets for each in sorted(held)]
    if not columns:
        return None
    rows = np.repeat(np.arange(len(sets)), [len(held) for held in sets])
    rarity = 1 + np.log((len(sets) + 1) / (np.bincount(columns) + 1))
    weights = rarity[columns]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    table = csr_matrix((weights.astype(np.float32), (rows, columns)), (len(sets), len(codes)))
    cosines: Matrix = (table @ table.T).toarray()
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
    distances = np.maximum(lengths[:, None] + lengths - 2 * rows @ rows.T, 0)
    kernel: Matrix = np.exp(-2 * distances / max(distances.mean(), np.finfo(np.float32).tiny))
    return kernel
