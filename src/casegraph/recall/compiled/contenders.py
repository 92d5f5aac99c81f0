"""The rows whose upper bounds leave them a chance. The arguments are those of `ranking.best_rows`."""

from typing import Any

import numpy as np

from casegraph.recall.compiled.types import kernel, prefetch

ROUNDING = 1e-5
_AHEAD = 16


@kernel()
def _cosine_bounds(texts: Any, asked: Any, rows: Any, bounds: Any) -> None:
    """By Cauchy and Schwarz, rounding a vector moves its product with a unit one by at most the error's length."""
    small, errors, coarse = texts[1], texts[2], asked[1]
    step, own_error, half = asked[2][4], asked[2][5], len(coarse) // 2
    low, high, middle = coarse[:half], coarse[half:], 7.5 * asked[2][7]
    for n in range(len(rows)):
        row, total = np.uint64(rows[n]), np.int32(0)
        coming = rows[min(n + _AHEAD, len(rows) - 1)] * half
        for line in range(0, half, 64):
            prefetch(small, coming + line)
        for at in range(half):
            # The casts keep the arithmetic narrow, so that one instruction does many products.
            both = np.int16(small[row, at])
            products = np.int16(np.int16(both & 15) * low[at]) + np.int16(np.int16(both >> 4) * high[at])
            total = np.int32(total + np.int32(np.int16(products)))
        bound = (total - middle) * step + errors[row] + (1 + errors[row]) * own_error + ROUNDING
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
    row: Any
    for row in range(np.uint64(block[0]), np.uint64(block[1])):
        held = sums[row] if simple else max(sums[row], sums[first_row[episode_of[row]]])
        floor = lowest if alike else floors[np.uint32(cause[np.uint32(episode_of[row])] + 1)]
        rows[chosen] = row
        chosen += np.uint64(
            passing[row] & (of_conditions * bounds[row] + of_sums * held + of_cosine + ROUNDING >= floor)
        )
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
