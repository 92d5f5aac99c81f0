"""One query in one scene. It chooses a scanner, and makes hits of the rows that win."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from casegraph.core.background import Background
from casegraph.core.keys import id_key
from casegraph.index import kernel_loading
from casegraph.index.filtering import passing_rows
from casegraph.index.hits import Among, Hit, Place, Teacher, best_first, rank
from casegraph.index.numpy_scanner import NumpyScanner
from casegraph.index.part import Part
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.scanning import GRAM_WEIGHT_UNITS, Scanner, Scored

LARGE_SCENE = 10_000
"""Episodes. Below this the kernels save too little to be worth loading."""
_ELEVEN_DIGITS = "%.11g "
"""The two scanners agree to about 15. A large scene may use either, so it shows only these."""


class TopTeachers(NamedTuple):
    overall: list[Hit]
    by_cause: dict[str, list[Hit]]


class Search:
    """Hits come best first, and ties break by id."""

    def __init__(
        self,
        parts: Sequence[Part],
        query: Query,
        wanted: Filter,
        recency: Recency | None,
        background: Background,
    ) -> None:
        self.query = query
        self._parts = parts
        self._wanted = wanted
        self._hits: dict[Scored, Hit] = {}
        episodes = sum(part.count for part in parts)
        self._is_large = episodes >= LARGE_SCENE
        scanner: kernel_loading.ScannerClass = NumpyScanner
        if self._is_large:
            scanner = kernel_loading.scanner_for(episodes, background) or NumpyScanner
        self._scanner: Scanner = scanner(parts, _with_whole_gram_weights(query), wanted, recency)

    def top(self, k: int, among: Among = None) -> list[Hit]:
        if among and not any(part.counts_among[among] for part in self._parts):
            return []
        return self._best_of(self._scanner.best(k, among), k)

    def top_by_cause(self, causes: Sequence[str], k: int) -> dict[str, list[Hit]]:
        """The best `k` of each cause, among the episodes that teach."""
        return self.top_teachers(0, causes, k).by_cause

    def top_teachers(self, k: int, causes: Sequence[str], each: int) -> TopTeachers:
        """`top(k, "teaching")` and `top_by_cause(causes, each)`, from one scan."""
        found = self._scanner.best_by_cause(causes, each, overall=k)
        by_cause: dict[str | None, list[Scored]] = defaultdict(list)
        for scored in found:
            part = self._parts[scored.part]
            by_cause[part.cause_at(part.segment.episode_of.item(scored.row))].append(scored)
        return TopTeachers(
            overall=self._best_of(found, k) if k else [],
            by_cause={cause: self._best_of(by_cause[cause], each) for cause in causes},
        )

    def cause_counts(self) -> dict[str, int]:
        """How many episodes of each cause teach, and pass the filter."""
        total: Counter[str] = Counter()
        for_all = replace(self._wanted, exclude=None)
        is_usual = for_all.is_usual
        excluded = [id_key(self._wanted.exclude)] if self._wanted.exclude else []
        for part in self._parts:
            if is_usual and not len(part.positions(excluded)):
                key = "cause counts", for_all
                total.update(part.remembered(key, partial(_cause_counts, for_all, part)))
            else:
                total.update(_cause_counts(self._wanted, part))
        return total

    def _best_of(self, rows: list[Scored], k: int) -> list[Hit]:
        if len(rows) > k:
            kth_score = sorted(scored.score for scored in rows)[-k]
            rows = [scored for scored in rows if scored.score >= kth_score]
        if len(rows) > k:
            # Copies of an episode tie, and only their ids need be read to choose among them.
            rows = sorted(rows, key=self._rank)[:k]
        return best_first(map(self._hit, rows))

    def _rank(self, scored: Scored) -> tuple[float, str]:
        segment = self._parts[scored.part].segment
        score = float(_ELEVEN_DIGITS % scored.score) if self._is_large else scored.score
        return rank(score, segment.catalog.ids.text_at(segment.episode_of.item(scored.row)))

    def _hit(self, scored: Scored) -> Hit:
        """A diagnosis asks for some rows more than once."""
        hit = self._hits.get(scored)
        if hit is None:
            hit = self._hits[scored] = self._new_hit(scored)
        return hit

    def _new_hit(self, scored: Scored) -> Hit:
        if self._is_large:
            scored = _rounded(scored)
        part = self._parts[scored.part]
        catalog = part.segment.catalog
        position = part.segment.episode_of.item(scored.row)
        return Hit(
            id=catalog.ids.text_at(position),
            scene=part.segment.scene,
            cause=part.cause_at(position),
            tier=part.tier,
            place=Place(scored.part, position),
            revision=catalog.revision.item(position),
            teacher=Teacher(
                confirmed_at=catalog.confirmed_at.item(position),
                key=catalog.key.item(position),
                content=catalog.teaches.item(position),
            ),
            decision=part.segment.decision_at(scored.row),
            score=scored.score,
            closeness=self.query.whole.closeness(scored.score),
            conditions=scored.conditions,
            text=scored.text,
            text_weight=self.query.text_share,
            embedding=scored.embedding,
            keywords=scored.keywords,
            recency=scored.recency,
        )


def _cause_counts(wanted: Filter, part: Part) -> Counter[str]:
    passes = np.logical_or.reduceat(passing_rows(wanted, part), part.segment.catalog.first_row)
    return part.cause_counts(passes & part.teaching)


def _rounded(scored: Scored) -> Scored:
    part, row, *scores = scored
    written = _ELEVEN_DIGITS * len(scores) % tuple(scores)
    return Scored(part, row, *map(float, written.split()))


def _with_whole_gram_weights(query: Query) -> Query:
    """Their sums are then exact, in whatever order a part adds them."""
    units = np.rint(query.gram_weights * GRAM_WEIGHT_UNITS)
    return replace(query, gram_weights=units / GRAM_WEIGHT_UNITS)
