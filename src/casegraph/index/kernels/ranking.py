"""The best episodes of one part.

A row is dropped only when a proven bound puts it below the k-th best score so far, its floor.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from casegraph.index.kernels.arguments import (
    ABSENT,
    FOUND,
    AskedConditions,
    AskedText,
    Bounds,
    Buckets,
    Candidates,
    Cells,
    Episodes,
    Grams,
    KeywordSums,
    Rows,
    Texts,
)
from casegraph.index.kernels.compiling import array, fields_of, inlined, kernel
from casegraph.index.kernels.conditions import condition_bounds, condition_match, term_spans
from casegraph.index.kernels.contenders import ROUNDING, find_contenders
from casegraph.index.kernels.cosines import exact_cosine
from casegraph.index.kernels.instructions import LINE, prefetch
from casegraph.index.kernels.keywords import exact_sum, keyword_bounds

_SMALLEST_BLOCK = 64
_LARGEST_BLOCK = 4096
"""Rows that are bounded against the same floors. By judgement: their scratch fits in a cache."""
_CONTENDERS_AHEAD = 4
"""How early a contender's data is sent for, to hide the wait for memory. By judgement."""


class _TextScore(NamedTuple):
    text: float
    embedding: float
    keywords: float


@inlined
def _text_score(texts: Texts, asked: AskedText, sums: KeywordSums, row: int) -> _TextScore:
    """As in `index.matching`."""
    cosine = exact_cosine(texts, asked, row)
    keywords = 0.0
    if asked.gram_count:
        size_ratio = asked.gram_count / max(texts.gram_counts[row], asked.gram_count)
        keywords = exact_sum(sums, row) / asked.gram_weight * math.sqrt(math.sqrt(size_ratio))
    text = asked.embedding_share * cosine + (1 - asked.embedding_share) * keywords
    return _TextScore(text, cosine, keywords)


@inlined
def _send_for(episodes: Episodes, texts: Texts, row: int) -> None:
    """What scoring it exactly reads first."""
    width = texts.fine.shape[1]
    for line in range(0, width, LINE):
        prefetch(texts.fine, row * width + line)
    prefetch(texts.gram_counts, row)
    prefetch(episodes.of_row, row)


@inlined
def _replace_least(heap: Any, score: float) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= score:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = score


@inlined
def _admit_to(heap: Any, ties: Any, group: int, score: float) -> Any:
    """Whether a score may be among a heap's best. If it is better, it enters the heap."""
    floor = heap[0]
    if score < floor:
        return False
    if score == floor:
        # Rows come in order of id, so of those that only equal the floor, the first k are enough.
        ties[group] += 1
        return ties[group] <= len(heap)
    _replace_least(heap, score)
    if heap[0] != floor:
        ties[group] = 0
    return True


@inlined
def _admit(overall: Any, heaps: Any, ties: Any, episode: Any) -> Any:
    """Whether an episode may be among the best of all, or of its group."""
    is_wanted = _admit_to(overall, ties, len(heaps), episode.score)
    if episode.group != ABSENT:
        is_wanted |= _admit_to(heaps[episode.group], ties, episode.group, episode.score)
    return is_wanted


@inlined
def _floor_for(overall: Any, heaps: Any, group: int) -> Any:
    return overall[0] if group == ABSENT else min(overall[0], heaps[group, 0])


@inlined
def _drop_overtaken(found: Any, count: int, overall: Any, heaps: Any) -> Any:
    """Moves those that still reach their floor to the front, and counts them."""
    kept = 0
    for at in range(count):
        if found[at].score >= _floor_for(overall, heaps, found[at].group):
            found[kept] = found[at]
            kept += 1
    return kept


@kernel(
    fields_of(Episodes),
    fields_of(Texts),
    fields_of(Grams),
    fields_of(Cells),
    fields_of(Buckets),
    fields_of(AskedText),
    fields_of(AskedConditions),
    fields_of(Rows),
    fields_of(Bounds),
    array(types.int64),
    types.int64,
    types.float64,
    array(types.int64),
    types.float64[::1],
    types.float64[:, ::1],
)
def best_rows(
    episode_fields: Any,
    text_fields: Any,
    gram_fields: Any,
    cell_fields: Any,
    bucket_fields: Any,
    asked_text_fields: Any,
    asked_condition_fields: Any,
    row_fields: Any,
    bound_fields: Any,
    columns: Any,
    now: int,
    half_life: float,
    group_of_cause: Any,
    overall: Any,
    heaps: Any,
) -> Any:
    """A `FOUND` for each episode that may be among the best of all, or of its group.

    With them come the part's `Bounds`. It is all one call, because between calls a thread must
    wait for the GIL. `overall` is a min-heap of the best scores of all parts so far, and `heaps`
    has one for each group. Both are updated. A `half_life` of 0 means that age does not count.
    """
    episodes = Episodes(*episode_fields)
    texts = Texts(*text_fields)
    cells = Cells(*cell_fields)
    asked = AskedText(*asked_text_fields)
    asked_conditions = AskedConditions(*asked_condition_fields)
    grams = Grams(*gram_fields)
    wanted = Rows(*row_fields)
    size = len(episodes.of_row)

    of_keywords, bitmap_starts, excess, of_conditions = bound_fields
    if len(of_conditions) == 0:
        of_keywords, bitmap_starts, excess = keyword_bounds(
            grams, asked.gram_keys, asked.gram_weights, wanted.needed
        )
        buckets = Buckets(*bucket_fields)
        of_conditions = condition_bounds(cells, buckets, asked_conditions, columns, size)
    sums = KeywordSums(of_keywords, grams.bitmaps, bitmap_starts, excess)
    candidates = Candidates(wanted.passing, of_conditions)

    spans = term_spans(cells, asked_conditions)
    floors = np.full(len(group_of_cause), np.inf)
    ties = np.zeros(len(heaps) + 1, np.int64)
    rows = np.empty(_LARGEST_BLOCK, np.int64)
    bounds = np.empty(_LARGEST_BLOCK, np.float32)
    # `found[count]` is the best row so far of the episode `pending`, whose rows may not be over.
    found = np.empty(len(episodes.first_row) + 1, FOUND)
    count = 0
    pending = ABSENT

    # The floors rise fastest at first, so the first blocks of a scan's first part are small.
    smallest = _LARGEST_BLOCK if 0 <= overall[0] < np.inf else _SMALLEST_BLOCK
    end = 0
    while end < size:
        start = end
        end = min(start + min(max(start // 2, smallest), _LARGEST_BLOCK), size)
        for cause in range(len(group_of_cause)):
            floors[cause] = _floor_for(overall, heaps, group_of_cause[cause])
        contenders = find_contenders(
            episodes, texts, asked, candidates, sums.bounds, floors, start, end, rows, bounds
        )
        for at in range(min(_CONTENDERS_AHEAD, contenders)):
            _send_for(episodes, texts, rows[at])
        for at in range(contenders):
            _send_for(episodes, texts, rows[min(at + _CONTENDERS_AHEAD, contenders - 1)])
            row = rows[at]
            episode = episodes.of_row[row]
            group = group_of_cause[episodes.cause[episode] + 1] if len(heaps) else ABSENT
            floor = _floor_for(overall, heaps, group)
            recency = 1.0
            if half_life:
                recency = 2.0 ** (-max(now - episodes.row_time[row], 0) / half_life)
            if bounds[at] * recency < floor:
                continue

            match = _text_score(texts, asked, sums, row)
            opening = np.int64(episodes.first_row[episode])
            if opening != row:
                # A later decision is still about the incident, so the opening's text counts too.
                of_opening = _text_score(texts, asked, sums, opening)
                if of_opening.text > match.text:
                    match = of_opening
            from_text = asked.share * match.text
            bound = (1 - asked.share) * candidates.condition_bounds[row] + from_text + ROUNDING
            if bound * recency < floor:
                continue

            conditions = condition_match(cells, asked_conditions, columns, spans, row, size)
            score = ((1 - asked.share) * conditions + from_text) * recency
            if episode == pending and score <= found[count].score:
                continue
            follows_another = episode != pending and pending != ABSENT
            if follows_another and _admit(overall, heaps, ties, found[count]):
                count += 1
            pending = episode
            best = found[count]
            best.group = group
            best.row = row
            best.score = score
            best.conditions = conditions
            best.text = match.text
            best.embedding = match.embedding
            best.keywords = match.keywords
            best.recency = recency
    if pending != ABSENT and _admit(overall, heaps, ties, found[count]):
        count += 1
    count = _drop_overtaken(found, count, overall, heaps)
    return found[:count].copy(), (of_keywords, bitmap_starts, excess, of_conditions)
