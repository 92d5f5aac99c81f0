"""The rows whose upper bounds leave them a chance. The arguments are those of `ranking.best_rows`."""

from typing import Any

import numpy as np

from casegraph.recall.compiled.instructions import LINE, nibble_product, prefetch
from casegraph.recall.compiled.types import kernel

ROUNDING = 1e-5
_AHEAD = 32
_STRIDE = 3 * LINE
"""384 dimensions, of which most models have a multiple."""


@kernel()
def _cosine_bounds(texts: Any, asked: Any, rows: Any, bounds: Any) -> None:
    """By Cauchy and Schwarz, rounding a vector moves its product with a unit one by at most the error's length."""
    small, errors, coarse = texts[1], texts[2], asked[1]
    step, own_error, middle = asked[2][4], asked[2][5], 7.5 * asked[2][7]
    half = small.shape[1] if len(coarse) else 0
    strides, lines, last = half - half % _STRIDE, half - half % LINE, len(rows) - 1
    # One plain loop for each size of step, so that the processor can work on many rows at once.
    totals = np.zeros(len(rows), np.int32)
    for at in range(0, strides, _STRIDE):
        for n in range(len(rows)):
            coming = rows[np.uint64(min(n + _AHEAD, last))] * half + at
            for line in range(0, _STRIDE, LINE):
                prefetch(small, coming + line)
            totals[n] += nibble_product(small, rows[n] * half + at, coarse, 2 * at, _STRIDE)
    for at in range(strides, lines, LINE):
        for n in range(len(rows)):
            prefetch(small, rows[np.uint64(min(n + _AHEAD, last))] * half + at)
            totals[n] += nibble_product(small, rows[n] * half + at, coarse, 2 * at, LINE)
    for at in range(lines, half):
        for n in range(len(rows)):
            both = np.int64(small[rows[n], at])
            totals[n] += (both & 15) * coarse[lines + at] + (both >> 4) * coarse[lines + at + LINE]
    for n in range(len(rows)):
        error = errors[np.uint64(rows[n])]
        bound = (totals[n] - middle) * step + error + (1 + error) * own_error + ROUNDING
        bounds[n] = max(bound, 0.0) if half else 0.0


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
    of_conditions, of_cosine, of_sums = 1 - share, share * embedded, share * (1 - embedded) / asked[2][3]
    lowest, chosen, alike = floors.min(), np.uint64(0), floors.min() == floors.max()
    # First with the embedding taken as a perfect match, which reads no vector. No step here branches on the data.
    first, count = np.uint64(block[0]), np.uint64(block[1] - block[0])
    at: Any
    for at in range(count):
        reach[at] = of_conditions * bounds[first + at] + of_sums * sums[first + at] if passing[first + at] else -np.inf
    if not simple:
        for at in range(count):
            reach[at] += of_sums * max(np.float64(sums[first_row[episode_of[first + at]]]) - sums[first + at], 0.0)
    if not alike:
        for at in range(count):
            reach[at] -= floors[np.uint32(cause[np.uint32(episode_of[first + at])] + 1)] - lowest
    needed = lowest - of_cosine - ROUNDING
    for at in range(count):
        rows[chosen] = first + at
        chosen += np.uint64(reach[at] >= needed)
    _cosine_bounds(texts, asked, rows[:chosen], reach)
    for n in range(chosen):
        reach[n] = of_cosine * reach[n] + of_sums * sums[np.uint64(rows[n])]
    if not simple:
        openings, cosines = first_row[episode_of[rows[:chosen]]].astype(np.int64), np.empty(chosen)
        _cosine_bounds(texts, asked, openings, cosines)
        for n in range(chosen):
            reach[n] = max(reach[n], of_cosine * cosines[n] + of_sums * sums[openings[n]])
    kept = np.uint64(0)
    for n in range(chosen):
        row = np.uint64(rows[n])
        floor = lowest if alike else floors[np.uint32(cause[np.uint32(episode_of[row])] + 1)]
        rows[kept], reach[kept] = row, reach[n] + of_conditions * bounds[row] + ROUNDING
        kept += np.uint64(reach[kept] >= floor)
    return np.int64(kept)
