"""The exact top k: filter, bound every row's score, then settle the few rows that the bounds leave in doubt."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from casegraph.recall.filters import Filter
from casegraph.recall.postings import Floats, Rows
from casegraph.recall.scene_index import Part
from casegraph.recall.scoring import Probe, condition_match, embedding_match, keyword_match
from casegraph.recall.segment import Segment

_FLOAT32_ERROR = 2.0**-23
"""Times the width, this bounds the error of a float32 dot product of unit vectors."""


class Recency(NamedTuple):
    """Both in microseconds."""

    now: int
    half_life: float


class Hit(NamedTuple):
    score: float
    id: str
    segment: Segment
    position: int
    row: int
    probe: Probe
    conditions: float
    text: float
    embedding: float
    keywords: float
    recency: float


def top_hits(parts: Iterable[tuple[Part, Probe]], wanted: Filter, k: int, recency: Recency | None) -> list[Hit]:
    hits = [hit for part, probe in parts for hit in _part_hits(part, probe, wanted, k, recency)]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))[:k]


def _part_hits(part: Part, probe: Probe, wanted: Filter, k: int, recency: Recency | None) -> list[Hit]:
    segment = part.segment
    rows = np.flatnonzero(wanted.passing(part)).astype(np.int32)
    if not len(rows):
        return []
    conditions = condition_match(probe, segment)
    keywords = keyword_match(probe, segment)

    def text_match(rows: Rows, exact: bool) -> tuple[Floats, Floats, Floats]:
        embedding = embedding_match(probe, segment, rows, exact=exact)
        share = probe.embedding_share
        return share * embedding + (1 - share) * keywords[rows], embedding, keywords[rows]

    def scored(rows: Rows, exact: bool) -> tuple[Floats, ...]:
        text = text_match(rows, exact)
        if segment.size > len(segment):
            # A later decision is still about the incident, so it takes the opening's text match if that is better.
            opening = text_match(segment.catalog.first_row[segment.episode_of[rows]], exact)
            text = tuple(np.where(opening[0] > text[0], opening, text))
        age = np.maximum(recency.now - segment.time[rows], 0) / recency.half_life if recency else np.zeros(len(rows))
        fresh = np.exp2(-age)
        score = ((1 - probe.text_share) * conditions[rows] + probe.text_share * text[0]) * fresh
        return score, conditions[rows], *text, fresh

    rough, *_, fresh = scored(rows, exact=False)
    slack = _FLOAT32_ERROR * (len(probe.vector) + 2) * fresh if probe.embedding_share else 0.0
    floors = np.maximum.reduceat(rough - slack, np.flatnonzero(np.diff(segment.episode_of[rows], prepend=-1)))
    if len(floors) > k:
        rows = rows[rough + slack >= np.partition(floors, -k)[-k]]

    values = scored(rows, exact=True)
    # Rows are in order of episode id and then of decision, so a stable sort breaks ties that way.
    order = np.argsort(-values[0], kind="stable")
    best = order[np.sort(np.unique(segment.episode_of[rows[order]], return_index=True)[1])[:k]]
    hits = []
    for row, (score, *parts) in zip(rows[best].tolist(), np.array(values)[:, best].T.tolist(), strict=True):
        position = int(segment.episode_of[row])
        hits.append(Hit(score, segment.catalog.ids[position], segment, position, row, probe, *parts))
    return hits
