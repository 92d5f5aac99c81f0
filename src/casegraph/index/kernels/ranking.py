"""The best episodes of one part. A row is dropped only when a proven bound puts it below the k-th best so far."""

import math
from typing import Any

import numpy as np
from numba import types

from casegraph.index.kernels.conditions import CELLS, WISHES, number_match, place_of
from casegraph.index.kernels.contenders import ROUNDING, contenders
from casegraph.index.kernels.keywords import ROUNDED, exact_sum
from casegraph.index.kernels.types import FLAGS, FLOATS, INTS, LONGS, POSTINGS, array, kernel

_BLOCK = 2048
_EPISODES = types.Tuple((INTS, INTS, INTS, LONGS))
"""Each row's episode; each episode's first row and cause; each row's time."""
_TEXTS = types.Tuple((array(types.float32, 2), array(types.uint8, 2), array(types.float32), INTS))
"""The vectors; their 4-bit copies; each copy's error; each row's count of grams."""
_ASKED = types.Tuple((array(types.float32), array(types.int8), FLOATS, types.int64))
"""The vector; its 8-bit copy, laid out for `nibble_product`; the numbers that `search` lists; and now."""


@kernel()
def _keywords(texts: Any, asked: Any, held: int, row: int) -> Any:
    grams = asked[2][2]
    return (
        held / asked[2][3] * math.sqrt(math.sqrt(grams / max(texts[3][row], grams)))
        if grams
        else 0.0
    )


@kernel()
def _text_match(texts: Any, asked: Any, sums: Any, rounded: Any, row: int) -> Any:
    vector, share, cosine = asked[0], asked[2][1], 0.0
    for at in range(len(vector)):
        cosine += np.float64(texts[0][row, at]) * np.float64(vector[at])
    cosine, keywords = (
        min(max(cosine, 0.0), 1.0),
        _keywords(texts, asked, exact_sum(sums, rounded, row), row),
    )
    return share * cosine + (1 - share) * keywords, cosine, keywords


@kernel()
def _condition_match(
    cells: Any, terms: Any, wishes: Any, columns: Any, spans: Any, row: int, size: int
) -> Any:
    starts, rows, numbers, sizes = cells
    about, firsts, _, weights = wishes
    total = 0.0
    for number in range(len(about)):
        match, column, count = (
            about[number, 1],
            columns[number],
            firsts[number + 1] - firsts[number],
        )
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


@kernel(
    *(_EPISODES, _TEXTS, CELLS, POSTINGS, _ASKED, WISHES, LONGS),
    *(FLAGS, array(types.uint32), ROUNDED, array(types.float32), LONGS, types.float64[:, ::1]),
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
    rounded: Any,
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
        chosen = contenders(
            episodes, texts, asked, passing, sums, bounds, floors, (start, end), picked, reaches
        )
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
            text = _text_match(texts, asked, sums, rounded, row)
            if opening != row:
                other_text = _text_match(texts, asked, sums, rounded, opening)
                text = other_text if other_text[0] > text[0] else text
            if ((1 - share) * bounds[row] + share * text[0] + ROUNDING) * fresh < heaps[group, 0]:
                continue
            conditions = _condition_match(cells, terms, wishes, columns, spans, row, size)
            score = ((1 - share) * conditions + share * text[0]) * fresh
            if episode != current and current >= 0:
                count += _admit(
                    heaps[int(found[count, 2])], ties, int(found[count, 2]), found[count, 0]
                )
            if episode != current or score > found[count, 0]:
                for place, value in enumerate(
                    (score, float(row), float(group), conditions, *text, fresh)
                ):
                    found[count, place] = value
            current = episode
    if current >= 0:
        count += _admit(heaps[int(found[count, 2])], ties, int(found[count, 2]), found[count, 0])
    return found[:count].copy()
