"""Chooses the columns that best separate the causes, as a one-way analysis of variance would."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Matrix

_SELECTED = 300
"""By judgement: more slow the trees, and blur the discriminant's covariance."""
_LEAST_VARIANCE = 1e-6
"""A column with less is constant, but for rounding."""
_DECIMALS = 5
"""Scores are rounded, so that columns which tie do so on every processor."""
_MOST_DENSE_CELLS = 32_000_000
"""128 MB. A larger table is made dense a block of columns at a time."""
_BLOCK = 1280
"""20 MB at the most examples."""


class Selection(NamedTuple):
    columns: Longs
    """The best first."""
    rows: Matrix
    """By example and selected column."""
    cause_means: Floats
    """By cause and selected column. A cause with no example has the overall means."""
    overall_means: Floats


def select_columns(rows: sparse.csr_array, targets: Floats) -> Selection:
    size, counts = len(targets), targets.sum(axis=0)
    by_column = rows.tocsc()
    sums, squares = _sums_and_squares(by_column, targets)
    means = sums / np.maximum(counts, 1)[:, None]
    overall = counts @ means / size

    between_causes = counts @ (means - overall) ** 2
    total = squares - size * overall**2
    varies = total > _LEAST_VARIANCE * size
    explained = np.full(len(total), -1.0)
    explained[varies] = (between_causes[varies] / total[varies]).round(_DECIMALS)

    wanted = np.clip(varies.sum(), 1, _SELECTED)
    columns = np.argsort(-explained, kind="stable")[:wanted]
    return Selection(
        columns=columns,
        rows=by_column[:, columns].toarray(order="C"),
        cause_means=np.where(counts[:, None] > 0, means[:, columns], overall[columns]),
        overall_means=overall[columns],
    )


def _sums_and_squares(rows: sparse.csc_array, targets: Floats) -> tuple[Matrix, Matrix]:
    """Each column's sum for each cause, and the sum of its squares."""
    size, width = rows.shape
    step = width if size * width <= _MOST_DENSE_CELLS else _BLOCK
    by_cause = targets.T.astype(np.float32)
    sums, squares = [], []
    for start in range(0, width, step):
        block = rows[:, start : start + step].toarray(order="C")
        sums.append(by_cause @ block)
        squares.append(np.einsum("ij,ij->j", block, block))
    return np.hstack(sums), np.hstack(squares)
