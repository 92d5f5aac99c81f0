"""The rows whose upper bounds leave them a chance. The arguments are those of `ranking.best_rows`."""

from typing import Any

import numpy as np

from casegraph.index.kernels.instructions import LINE, nibble_product, prefetch
from casegraph.index.kernels.types import kernel

ROUNDING = 1e-5
_AHEAD = 32
_STRIDE = 3 * LINE
"""384 dimensions, of which most models have a multiple."""


@kernel()
def _product(small: Any, coarse: Any, half: int, row: int) -> Any:
    total, at = 0, 0
    while at + _STRIDE <= half:
        total += nibble_product(small, row * half + at, coarse, 2 * at, _STRIDE)
        at += _STRIDE
    while at + LINE <= half:
        total += nibble_product(small, row * half + at, coarse, 2 * at, LINE)
        at += LINE
    lines = at
    while at < half:
        both = np.int64(small[row, at])
        total += (both & 15) * coarse[lines + at] + (both >> 4) * coarse[lines + at + LINE]
        at += 1
    return total


@kernel()
def _cosine_bound(product: float, error: float, own_error: float) -> Any:
    """By Cauchy and Schwarz, rounding a vector moves its product with a unit one by at most the error's length."""
    return max(product + error + (1 + error) * own_error + ROUNDING, 0.0)


@kernel()
def contenders(
    episodes: Any,
    texts: Any,
    asked: Any,
    passing: Any,
    sums: Any,
    bounds: Any,
    floors: Any,
    block: Any,
    rows: Any,
    reach: Any,
) -> Any:
    """Fills `rows` with those of a block that may reach their cause's floor, and `reach` with their bounds."""
    episode_of, first_row, cause, _ = episodes
    share, embedded, simple = asked[2][0], asked[2][1], len(first_row) == len(passing)
    of_conditions, of_cosine, of_sums = (
        1 - share,
        share * embedded,
        share * (1 - embedded) / asked[2][3],
    )
    lowest, chosen, alike = floors.min(), np.uint64(0), floors.min() == floors.max()
    # First with the embedding taken as a perfect match, which reads no vector. No step here branches on the data.
    first, count = np.uint64(block[0]), np.uint64(block[1] - block[0])
    at: Any
    for at in range(count):
        reach[at] = (
            of_conditions * bounds[first + at] + of_sums * sums[first + at]
            if passing[first + at]
            else -np.inf
        )
    if not simple:
        for at in range(count):
            reach[at] += of_sums * max(
                np.float64(sums[first_row[episode_of[first + at]]]) - sums[first + at], 0.0
            )
    if not alike:
        for at in range(count):
            reach[at] -= floors[np.uint32(cause[np.uint32(episode_of[first + at])] + 1)] - lowest
    needed = lowest - of_cosine - ROUNDING
    for at in range(count):
        rows[chosen] = first + at
        chosen += np.uint64(reach[at] >= needed)
    small, errors, coarse = texts[1], texts[2], asked[1]
    step, own_error, middle = asked[2][4], asked[2][5], 7.5 * asked[2][7]
    half, kept = small.shape[1] if len(coarse) else 0, np.uint64(0)
    last: Any = np.int64(chosen) - 1
    of_cosine *= half > 0
    # All in one loop, so that the arithmetic is done while the next vectors are on their way.
    for n in range(last + 1):
        row, coming = np.uint64(rows[n]), rows[np.uint64(min(n + _AHEAD, last))] * half
        for line in range(0, half, LINE):
            prefetch(small, coming + line)
        product = (_product(small, coarse, half, rows[n]) - middle) * step
        text = of_cosine * _cosine_bound(product, errors[row], own_error) + of_sums * sums[row]
        opening = rows[n] if simple else np.int64(first_row[episode_of[row]])
        if opening != rows[n]:
            product = (_product(small, coarse, half, opening) - middle) * step
            text = max(
                text,
                of_cosine * _cosine_bound(product, errors[opening], own_error)
                + of_sums * sums[opening],
            )
        floor = lowest if alike else floors[np.uint32(cause[np.uint32(episode_of[row])] + 1)]
        best = text + of_conditions * bounds[row] + ROUNDING
        if best >= floor:
            rows[kept], reach[kept] = row, best
            kept += np.uint64(1)
    return np.int64(kept)
