"""The exact top k in NumPy: bound every row's score, then settle the rows left in doubt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask, Rows
from casegraph.index.filtering import passing_rows
from casegraph.index.hits import Among
from casegraph.index.matching import condition_match, embedding_match, keyword_match
from casegraph.index.part import Part
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.scanning import Scored, episodes_among
from casegraph.index.segment import NO_CAUSE

_FLOAT32_ERROR = 2.0**-23
"""Times the width, this bounds the error of a float32 dot product of unit vectors."""


class _Scores(NamedTuple):
    """The last fields of `Scored`, for many rows."""

    score: Floats
    conditions: Floats
    text: Floats
    embedding: Floats
    keywords: Floats
    recency: Floats


class _TextMatch(NamedTuple):
    text: Floats
    embedding: Floats
    keywords: Floats


class NumpyScanner:
    def __init__(
        self, parts: Sequence[Part], query: Query, wanted: Filter, recency: Recency | None
    ) -> None:
        self._scans = []
        for number, part in enumerate(parts):
            rows = np.flatnonzero(passing_rows(wanted, part)).astype(np.int32)
            if len(rows):
                self._scans.append(_Scan(number, part, rows, query, recency))

    def best(self, k: int, among: Among) -> list[Scored]:
        return [
            row for scan in self._scans for row in scan.best(k, episodes_among(scan.part, among))
        ]

    def best_by_cause(self, causes: Sequence[str], k: int) -> list[Scored]:
        return [row for scan in self._scans for row in scan.best_by_cause(causes, k)]


class _Scan:
    """One query's pass over the rows of one part that pass its filter."""

    def __init__(
        self, number: int, part: Part, rows: Rows, query: Query, recency: Recency | None
    ) -> None:
        self.part = part
        self._number = number
        self._segment = part.segment
        self._rows = rows
        self._query = query
        self._recency = recency
        self._conditions = condition_match(query, part.segment.table)
        self._keywords = keyword_match(query, part.segment.table)
        rough = self._scores(rows, exact=False)
        error = _FLOAT32_ERROR * (len(query.vector) + 2) if query.embedding_share else 0.0
        episodes = part.segment.episode_of[rows]
        # Where each passing episode's rows start and end among `rows`.
        self._starts = np.flatnonzero(np.diff(episodes, prepend=-1))
        self._ends = np.append(self._starts[1:], len(rows))
        self._episodes = episodes[self._starts]
        self._floor = np.maximum.reduceat(rough.score - error * rough.recency, self._starts)
        self._ceiling = np.maximum.reduceat(rough.score + error * rough.recency, self._starts)

    def best(self, k: int, among: Mask | None) -> list[Scored]:
        if among is None:
            return self._settled([np.arange(len(self._episodes))], k)
        group = np.flatnonzero(among[self._episodes])
        return self._settled([group], k) if len(group) else []

    def best_by_cause(self, causes: Sequence[str], k: int) -> list[Scored]:
        codes = [self.part.cause_codes[each] for each in causes if each in self.part.cause_codes]
        if not codes:
            return []
        held = np.where(self.part.teaching, self._segment.catalog.cause, NO_CAUSE)[self._episodes]
        return self._settled([np.flatnonzero(held == code) for code in codes], k)

    def _settled(self, groups: Sequence[Longs], k: int) -> list[Scored]:
        """The best `k` of each group of passing episodes."""
        doubts = [self._in_doubt(group, k) for group in groups]
        episodes = np.concatenate(doubts)
        sizes = self._ends[episodes] - self._starts[episodes]
        firsts = np.cumsum(sizes) - sizes
        episode_of_row = np.repeat(np.arange(len(episodes)), sizes)
        offsets = np.repeat(self._starts[episodes] - firsts, sizes)
        rows = self._rows[offsets + np.arange(len(episode_of_row))]
        scores = self._scores(rows, exact=True)
        # Rows are in order of episode id and then of decision, so stable sorts break ties that way.
        best = np.lexsort((-scores.score, episode_of_row))[firsts]
        group_of = np.repeat(np.arange(len(doubts)), [len(each) for each in doubts])
        best = best[np.lexsort((-scores.score[best], group_of))]
        rank_in_group = np.arange(len(best)) - group_of.searchsorted(group_of)
        best = best[rank_in_group < k]
        values = np.array(scores)[:, best].T.tolist()
        found = zip(rows[best].tolist(), values, strict=True)
        return [Scored(self._number, row, *parts) for row, parts in found]

    def _in_doubt(self, group: Longs, k: int) -> Longs:
        """An episode whose ceiling is under the k-th best floor cannot be among the best."""
        if len(group) <= k:
            return group
        kth_floor = np.partition(self._floor[group], -k)[-k]
        doubtful: Longs = group[self._ceiling[group] >= kth_floor]
        return doubtful

    def _scores(self, rows: Rows, *, exact: bool) -> _Scores:
        segment, share, recency = self._segment, self._query.text_share, self._recency
        match = self._text_match(rows, exact)
        if segment.table.size > len(segment):
            # A later decision is still about the incident, so the opening's text counts for it too.
            opening = self._text_match(segment.catalog.first_row[segment.episode_of[rows]], exact)
            match = _TextMatch(*np.where(opening.text > match.text, opening, match))
        fresh = np.ones(len(rows))
        if recency:
            age = np.maximum(recency.now - segment.row_time[rows], 0)
            fresh = np.exp2(-age / recency.half_life)
        conditions = self._conditions[rows]
        score = ((1 - share) * conditions + share * match.text) * fresh
        return _Scores(score, conditions, *match, fresh)

    def _text_match(self, rows: Rows, exact: bool) -> _TextMatch:
        share, keywords = self._query.embedding_share, self._keywords[rows]
        embedding = embedding_match(self._query, self._segment.table, rows, exact=exact)
        return _TextMatch(share * embedding + (1 - share) * keywords, embedding, keywords)
