"""The best episodes of one part. A row is dropped only when a proven bound puts it below the k-th best so far."""

import math
from typing import Any

import numpy as np
from numba import types

from casegraph.recall.compiled.passes import CELLS, WISHES, number_match, place_of
from casegraph.recall.compiled.types import FLAGS, FLOATS, INTS, LONGS, POSTINGS, array, kernel, prefetch

_BLOCK = 2048
_AHEAD = 16
_ROUNDING = 1e-5
_EPISODES = types.Tuple((INTS, INTS, INTS, LONGS))
"""Each row's episode; each episode's first row and cause; each row's time."""
_TEXTS = types.Tuple((array(types.float32, 2), array(types.uint8, 2), array(types.float32), INTS))
"""The vectors; their 4-bit copies; each copy's error; each row's count of grams."""
_ASKED = types.Tuple((array(types.float32), array(types.int16), FLOATS, types.int64))
"""The vector; its 11-bit copy; the numbers that `search` lists; and now."""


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
        bound = (total - middle) * step + errors[row] + (1 + errors[row]) * own_error + _ROUNDING
        bounds[n] = max(bound, 0.0) if half else 0.0


@kernel()
def _keywords(texts: Any, asked: Any, sums: Any, row: int) -> Any:
    grams = asked[2][2]
    return sums[row] / asked[2][3] * math.sqrt(math.sqrt(grams / max(texts[3][row], grams))) if grams else 0.0


@kernel()
def _text_match(texts: Any, asked: Any, sums: Any, row: int) -> Any:
    vector, share, cosine = asked[0], asked[2][1], 0.0
    for at in range(len(vector)):
        cosine += np.float64(texts[0][row, at]) * np.float64(vector[at])
    cosine, keywords = min(max(cosine, 0.0), 1.0), _keywords(texts, asked, sums, row)
    return share * cosine + (1 - share) * keywords, cosine, keywords


@kernel()
def _condition_match(cells: Any, terms: Any, wishes: Any, columns: Any, spans: Any, row: int, size: int) -> Any:
    starts, rows, numbers, sizes = cells
    about, firsts, _, weights = wishes
    total = 0.0
    for number in range(len(about)):
        match, column, count = about[number, 1], columns[number], firsts[number + 1] - firsts[number]
        if column >= 0:
            start, end = starts[column], starts[column + 1]
            at = row if end - start == size else place_of(rows[start:end], row)
            if at >= 0 and not np.isnan(about[number, 2]):
                match = number_match(about[number], numbers[start + at])
            elif at >= 0 and count:
                covered = 0.0
                for term in range(firsts[number], firsts[number + 1]):
                    if place_of(terms[2][spans[term, 0] : spans[term, 1]], row) >= 0:
                        covered += weights[term]
                match = covered * math.sqrt(count / max(sizes[start + at], count))
            elif at >= 0:
                match = 1.0 if sizes[start + at] == 0 and np.isnan(numbers[start + at]) else 0.0
        total += about[number, 0] * match
    return total


@kernel()
def _admit(heap: Any, ties: Any, group: int, score: float) -> Any:
    """Rows come in order of id, so of those that only equal the k-th best, k from each part are enough."""
    if score <= heap[0]:
        ties[group] += score == heap[0]
        return score == heap[0] and ties[group] <= len(heap)
    at, before = 0, heap[0]
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= score:
            break
        heap[at], at = heap[child], child
    heap[at] = score
    if heap[0] != before:
        ties[group] = 0
    return True


@kernel()
def _contenders(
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
            passing[row] & (of_conditions * bounds[row] + of_sums * held + of_cosine + _ROUNDING >= floor)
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
        rows[kept], reach[kept] = row, reach[n] + of_conditions * bounds[row] + _ROUNDING
        kept += np.uint64(reach[kept] >= floor)
    return np.int64(kept)


@kernel(
    *(_EPISODES, _TEXTS, CELLS, POSTINGS, _ASKED, WISHES, LONGS),
    *(FLAGS, array(types.uint32), array(types.float32), LONGS, types.float64[:, ::1]),
)
def best_rows(
    episodes: Any,
    texts: Any,
    cells: Any,
    terms: Any,
    asked: Any,
    wishes: Any,
    columns: Any,
    passing: Any,
    sums: Any,
    bounds: Any,
    groups: Any,
    heaps: Any,
) -> Any:
    """`groups` maps a cause's code plus one to its row of `heaps`, which hold the k best scores of all parts so far.

    Returns, for each episode that may be among them: its score, best row, group, and the five parts of the score.
    """
    episode_of, first_row, cause, times = episodes
    share, half_life, size = asked[2][0], asked[2][6], len(passing)
    spans = np.zeros((len(wishes[2]), 2), np.int64)
    for term in range(len(spans)):
        at = place_of(terms[0], wishes[2][term])
        if at >= 0:
            spans[term, 0], spans[term, 1] = terms[1][at], terms[1][at + 1]
    found, count, ties = np.empty((len(first_row) + 1, 8)), 0, np.zeros(len(heaps), np.int64)
    picked, floors = np.empty(_BLOCK, np.int64), np.full(len(groups), np.inf)
    reaches = np.empty(_BLOCK)
    current = -1

    end = 0
    while end < size:
        # The floors rise fastest at first, so the first blocks are small.
        start, end = end, min(end + min(max(end // 2, 64), _BLOCK), size)
        for code in range(len(groups)):
            if groups[code] >= 0:
                floors[code] = heaps[groups[code], 0]
        chosen = _contenders(episodes, texts, asked, passing, sums, bounds, floors, (start, end), picked, reaches)
        for n in range(chosen):
            row, reach = picked[n], reaches[n]
            episode = episode_of[row]
            opening, fresh = np.int64(first_row[episode]), 1.0
            if half_life:
                fresh = 2.0 ** (-max(asked[3] - times[row], 0) / half_life)
            group = groups[cause[episode] + 1]
            if group < 0 or reach * fresh < heaps[group, 0]:
                continue
            # A later decision is still about the incident, so it takes the opening's text match if that is better.
            text = _text_match(texts, asked, sums, row)
            if opening != row:
                other_text = _text_match(texts, asked, sums, opening)
                text = other_text if other_text[0] > text[0] else text
            if ((1 - share) * bounds[row] + share * text[0] + _ROUNDING) * fresh < heaps[group, 0]:
                continue
            conditions = _condition_match(cells, terms, wishes, columns, spans, row, size)
            score = ((1 - share) * conditions + share * text[0]) * fresh
            if episode != current and current >= 0:
                count += _admit(heaps[int(found[count, 2])], ties, int(found[count, 2]), found[count, 0])
            if episode != current or score > found[count, 0]:
                for place, value in enumerate((score, float(row), float(group), conditions, *text, fresh)):
                    found[count, place] = value
            current = episode
    if current >= 0:
        count += _admit(heaps[int(found[count, 2])], ties, int(found[count, 2]), found[count, 0])
    return found[:count].copy()
