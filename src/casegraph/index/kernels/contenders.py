"""Finds the rows of a block whose upper bounds leave them a chance of being among the best."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from casegraph.index.kernels.arguments import AskedText, Candidates, Episodes, Texts
from casegraph.index.kernels.compiling import inlined
from casegraph.index.kernels.cosines import bytes_to_read, cosine_bound
from casegraph.index.kernels.instructions import LINE, at_least, prefetch

ROUNDING = 1e-5
"""Added to a bound. It is about a hundred times a float32's rounding of a number near 1."""
_ROWS_AHEAD = 32
"""How early a row's codes are sent for, to hide the wait for memory. By judgement."""


class _Shares(NamedTuple):
    """What each part of a match is worth in the score."""

    conditions: float
    cosine: float
    keyword_sum: float


@inlined
def find_contenders(
    episodes: Episodes,
    texts: Texts,
    asked: AskedText,
    candidates: Candidates,
    keyword_bounds: Any,
    floors: Any,
    start: int,
    end: int,
    rows: Any,
    bounds: Any,
) -> Any:
    """Fills `rows` and `bounds` with those that may reach their cause's floor, and counts them."""
    shares = _Shares(
        1 - asked.share,
        asked.share * asked.embedding_share,
        asked.share * (1 - asked.embedding_share) / asked.gram_weight,
    )
    count = _sift_without_vectors(
        episodes, candidates, keyword_bounds, shares, floors, start, end, rows, bounds
    )
    has_later_rows = len(episodes.first_row) < len(episodes.of_row)
    lowest_floor, floors_differ = _lowest(floors)
    width = bytes_to_read(texts, asked)
    cosine_share = shares.cosine if width else 0.0

    def text_bound(row: Any) -> Any:
        cosine = cosine_bound(texts, asked, width, row)
        return cosine_share * cosine + shares.keyword_sum * keyword_bounds[np.uint64(row)]

    # All in one loop, so that the arithmetic is done while the next codes are on their way.
    for at in range(min(_ROWS_AHEAD, count)):
        _send_for(texts, width, rows[at])
    kept = np.uint64(0)
    for at in range(count):
        _send_for(texts, width, rows[np.uint64(min(at + _ROWS_AHEAD, count - 1))])
        row = rows[at]
        text = text_bound(row)
        if has_later_rows:
            opening = np.int64(episodes.first_row[episodes.of_row[np.uint64(row)]])
            if opening != row:
                text = max(text, text_bound(opening))
        bound = text + shares.conditions * candidates.condition_bounds[np.uint64(row)] + ROUNDING
        if bound < lowest_floor:
            continue
        if not floors_differ or bound >= _floor_of(episodes, floors, np.uint64(row)):
            rows[kept] = row
            bounds[kept] = bound
            kept += np.uint64(1)
    return np.int64(kept)


@inlined
def _send_for(texts: Texts, width: int, row: int) -> None:
    """All that the bound on its cosine reads."""
    for line in range(0, width, LINE):
        prefetch(texts.coarse, row * width + line)
    prefetch(texts.scales, row)
    prefetch(texts.errors, row)


@inlined
def _sift_without_vectors(
    episodes: Episodes,
    candidates: Candidates,
    keyword_bounds: Any,
    shares: _Shares,
    floors: Any,
    start: int,
    end: int,
    rows: Any,
    scratch: Any,
) -> Any:
    """Fills `rows` with those that a perfect embedding would lift to their floor, and counts them.

    Each step is a loop of its own, so that it can be vectorised. `scratch` has whole lines.
    """
    first, size = np.uint64(start), np.uint64(end - start)
    of_conditions, of_keywords = np.float32(shares.conditions), np.float32(shares.keyword_sum)
    at: Any
    for at in range(size):
        row = first + at
        from_conditions = of_conditions * candidates.condition_bounds[row]
        bound = from_conditions + of_keywords * np.float32(keyword_bounds[row])
        scratch[at] = bound if candidates.passing[row] else np.float32(-np.inf)
    if len(episodes.first_row) < len(episodes.of_row):
        # A later row may take its opening's text.
        for at in range(size):
            opening = episodes.first_row[episodes.of_row[first + at]]
            gain = np.float64(keyword_bounds[opening]) - keyword_bounds[first + at]
            scratch[at] += shares.keyword_sum * max(gain, 0.0)
    lowest_floor, floors_differ = _lowest(floors)
    if floors_differ and len(episodes.first_row) == len(episodes.of_row):
        for at in range(size):
            scratch[at] -= floors[np.uint32(episodes.cause[first + at] + 1)] - lowest_floor
    elif floors_differ:
        for at in range(size):
            scratch[at] -= _floor_of(episodes, floors, first + at) - lowest_floor

    needed = lowest_floor - shares.cosine - ROUNDING
    for at in range(end - start, end - start + (start - end) % LINE):
        scratch[at] = -np.inf
    count = 0
    for at in range(0, end - start, LINE):
        reaching = at_least(scratch, at, needed)
        while reaching:
            rows[np.uint64(count)] = start + at + np.int64(trailing_zeros(reaching))
            count += 1
            reaching &= reaching - np.uint64(1)
    return count


@inlined
def _lowest(floors: Any) -> Any:
    """The lowest, and whether any is higher. An array's own `min` needs Numba's runtime."""
    lowest = highest = floors[0]
    for floor in floors:
        lowest = min(lowest, floor)
        highest = max(highest, floor)
    return lowest, lowest != highest


@inlined
def _floor_of(episodes: Episodes, floors: Any, row: Any) -> Any:
    cause = episodes.cause[np.uint32(episodes.of_row[row])]
    return floors[np.uint32(cause + 1)]
