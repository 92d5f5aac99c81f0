"""The exact top k of a small scene, in NumPy: bound every row's score, then settle the rows left in doubt."""

from collections.abc import Sequence

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask, Rows
from casegraph.index.filtering import Filter
from casegraph.index.hits import Among, Hit, Recency, best_first, cause_counts, episodes_among
from casegraph.index.scene import Part
from casegraph.index.scoring import Probe, condition_match, embedding_match, keyword_match

_FLOAT32_ERROR = 2.0**-23
"""Times the width, this bounds the error of a float32 dot product of unit vectors."""


class PlainSearch:
    def __init__(
        self, parts: Sequence[Part], probe: Probe, wanted: Filter, recency: Recency | None
    ) -> None:
        self._wanted, self._scans = wanted, [Scan(part, probe, wanted, recency) for part in parts]

    def top(self, k: int, among: Among = None) -> list[Hit]:
        hits = (
            hit for scan in self._scans for hit in scan.top(k, episodes_among(scan.part, among))
        )
        return best_first(hits)[:k]

    def top_by_cause(self, causes: Sequence[str], k: int) -> list[Hit]:
        return best_first(hit for scan in self._scans for hit in scan.top_by_cause(causes, k))

    def cause_counts(self) -> dict[str, int]:
        return cause_counts((scan.part, self._wanted.passing(scan.part)) for scan in self._scans)


class Scan:
    """One question's pass over one part."""

    def __init__(self, part: Part, probe: Probe, wanted: Filter, recency: Recency | None) -> None:
        self.part, self._probe, self._recency = part, probe, recency
        self._segment = segment = part.segment
        self._rows = np.flatnonzero(wanted.passing(part)).astype(np.int32)
        if not len(self._rows):
            return
        self._conditions = condition_match(probe, segment.table)
        self._keywords = keyword_match(probe, segment.table)
        rough, *_, fresh = self._scored(self._rows, exact=False)
        slack = _FLOAT32_ERROR * (len(probe.vector) + 2) * fresh if probe.embedding_share else 0.0
        episodes = segment.episode_of[self._rows]
        self._starts = np.flatnonzero(np.diff(episodes, prepend=-1))
        self._episodes = episodes[self._starts]
        self._floor = np.maximum.reduceat(rough - slack, self._starts)
        self._ceiling = np.maximum.reduceat(rough + slack, self._starts)

    def top(self, k: int, among: Mask | None = None) -> list[Hit]:
        """`among` picks from the segment's episodes."""
        if not len(self._rows):
            return []
        group = (
            np.arange(len(self._episodes))
            if among is None
            else np.flatnonzero(among[self._episodes])
        )
        return self._settled([group], k) if len(group) else []

    def top_by_cause(self, causes: Sequence[str], k: int) -> list[Hit]:
        """The best `k` of each cause."""
        codes = [self.part.cause_codes[cause] for cause in causes if cause in self.part.cause_codes]
        if not len(self._rows) or not codes:
            return []
        held = np.where(self.part.teaching, self._segment.catalog.cause, -1)[self._episodes]
        return self._settled([np.flatnonzero(held == code) for code in codes], k)

    def _settled(self, groups: Sequence[Longs], k: int) -> list[Hit]:
        """The best `k` of each group of passing episodes."""
        doubts = [
            group
            if len(group) <= k
            else group[self._ceiling[group] >= np.partition(self._floor[group], -k)[-k]]
            for group in groups
        ]
        doubtful = np.concatenate(doubts)
        starts = self._starts[doubtful]
        sizes = np.append(self._starts, len(self._rows))[doubtful + 1] - starts
        owner = np.repeat(np.arange(len(doubtful)), sizes)
        rows = self._rows[
            np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(len(owner))
        ]
        values = np.array(self._scored(rows, exact=True))

        # Rows are in order of episode id and then of decision, so stable sorts break ties that way.
        best = np.lexsort((-values[0], owner))[np.cumsum(sizes) - sizes]
        group_of = np.repeat(np.arange(len(doubts)), [len(each) for each in doubts])
        best = best[np.lexsort((-values[0, best], group_of))]
        best = best[np.arange(len(best)) - group_of.searchsorted(group_of) < k]

        catalog, hits = self._segment.catalog, []
        positions = self._segment.episode_of[rows[best]]
        found = zip(
            rows[best].tolist(), positions.tolist(), catalog.cause[positions].tolist(), strict=True
        )
        for (row, position, code), (score, *parts) in zip(
            found, values[:, best].T.tolist(), strict=True
        ):
            cause = catalog.causes[code] if code >= 0 else None
            hits.append(
                Hit(
                    score,
                    catalog.ids[position],
                    cause,
                    self.part,
                    position,
                    row,
                    self._probe,
                    *parts,
                )
            )
        return hits

    def _scored(self, rows: Rows, *, exact: bool) -> tuple[Floats, ...]:
        segment, share, recency = self._segment, self._probe.text_share, self._recency
        text = self._text_match(rows, exact)
        if segment.table.size > len(segment):
            # A later decision is still about the incident, so it takes the opening's text match if that is better.
            opening = self._text_match(segment.catalog.first_row[segment.episode_of[rows]], exact)
            text = tuple(np.where(opening[0] > text[0], opening, text))
        fresh = np.ones(len(rows))
        if recency:
            fresh = np.exp2(
                -np.maximum(recency.now - segment.row_time[rows], 0) / recency.half_life
            )
        conditions = self._conditions[rows]
        return ((1 - share) * conditions + share * text[0]) * fresh, conditions, *text, fresh

    def _text_match(self, rows: Rows, exact: bool) -> tuple[Floats, ...]:
        share, keywords = self._probe.embedding_share, self._keywords[rows]
        embedding = embedding_match(self._probe, self._segment.table, rows, exact=exact)
        return share * embedding + (1 - share) * keywords, embedding, keywords
