"""The exact top k in NumPy: it scores every row that passes the filter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs, Rows
from casegraph.index.filtering import passing_rows
from casegraph.index.hits import Among
from casegraph.index.many_conditions import batched_condition_match
from casegraph.index.matching import embedding_match, keyword_match
from casegraph.index.part import Part
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.scanning import Scored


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
        return [row for scan in self._scans for row in scan.best(k, among)]

    def best_by_cause(self, causes: Sequence[str], each: int, overall: int) -> list[Scored]:
        return [row for scan in self._scans for row in scan.best_by_cause(causes, each, overall)]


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
        self._conditions = batched_condition_match(query, part.segment.table)
        self._keywords = keyword_match(query, part.segment.table)
        self._scored = self._scores(rows)
        episodes = part.segment.episode_of[rows]
        # Where each passing episode's rows start and end among `rows`.
        self._starts = np.flatnonzero(np.diff(episodes, prepend=-1))
        self._ends = np.append(self._starts[1:], len(rows))
        self._episodes = episodes[self._starts]
        self._episode_scores = np.maximum.reduceat(self._scored.score, self._starts)

    def best(self, k: int, among: Among) -> list[Scored]:
        group = np.flatnonzero(self.part.among[among][self._episodes])
        return self._best_rows(self._leaders(group, k)) if len(group) else []

    def best_by_cause(self, causes: Sequence[str], each: int, overall: int) -> list[Scored]:
        teaching = np.flatnonzero(self.part.teaching[self._episodes])
        held = self._segment.catalog.cause[self._episodes[teaching]]
        codes = [self.part.cause_codes[name] for name in causes if name in self.part.cause_codes]
        leaders = [self._leaders(teaching[held == code], each) for code in codes]
        leaders.append(self._leaders(teaching, overall) if overall else teaching[:0])
        episodes = np.array(sorted(set(np.concatenate(leaders).tolist())))
        return self._best_rows(episodes) if len(episodes) else []

    def _best_rows(self, episodes: Longs) -> list[Scored]:
        """The best row of each of these passing episodes."""
        sizes = self._ends[episodes] - self._starts[episodes]
        firsts = np.cumsum(sizes) - sizes
        episode_of_row = np.repeat(np.arange(len(episodes)), sizes)
        offsets = np.repeat(self._starts[episodes] - firsts, sizes)
        places = offsets + np.arange(len(episode_of_row))
        # An episode's rows are in order of decision, so a stable sort breaks ties that way.
        best = places[np.lexsort((-self._scored.score[places], episode_of_row))[firsts]]
        values = np.array([field[best] for field in self._scored]).T.tolist()
        found = zip(self._rows[best].tolist(), values, strict=True)
        return [Scored(self._number, row, *parts) for row, parts in found]

    def _leaders(self, group: Longs, k: int) -> Longs:
        """Episodes are in order of id, so a stable sort breaks ties that way."""
        if len(group) <= k:
            return group
        scores = self._episode_scores[group]
        close = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
        return group[close[np.argsort(-scores[close], kind="stable")[:k]]]

    def _scores(self, rows: Rows) -> _Scores:
        segment, share, recency = self._segment, self._query.text_share, self._recency
        match = self._text_match(rows)
        if segment.table.size > len(segment):
            # A later decision is still about the incident, so the opening's text counts for it too.
            opening = self._text_match(segment.catalog.first_row[segment.episode_of[rows]])
            match = _TextMatch(*np.where(opening.text > match.text, opening, match))
        fresh = np.ones(len(rows))
        if recency:
            age = np.maximum(recency.now - segment.row_time[rows], 0)
            fresh = np.exp2(-age / recency.half_life)
        conditions = self._conditions[rows]
        score = ((1 - share) * conditions + share * match.text) * fresh
        return _Scores(score, conditions, *match, fresh)

    def _text_match(self, rows: Rows) -> _TextMatch:
        share, keywords = self._query.embedding_share, self._keywords[rows]
        embedding = embedding_match(self._query, self._segment.table, rows)
        return _TextMatch(share * embedding + (1 - share) * keywords, embedding, keywords)
