"""One query's scan of a large scene. It hands each part to the kernels, on several cores."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Floats, Longs
from casegraph.index.filtering import passing_rows
from casegraph.index.hits import Among
from casegraph.index.kernels.arguments import ABSENT, Bounds, Rows
from casegraph.index.kernels.encoding import arrays_of, asked_conditions, asked_text, without_vector
from casegraph.index.kernels.ranking import best_rows
from casegraph.index.part import Part
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.scanning import Scored

_ROWS_FOR_A_THREAD = 40_000
"""By judgement: fewer are scanned in little more than the time that it takes to wake a thread."""
_FILTERED_ROWS_FOR_A_THREAD = 100_000
"""By judgement: a filter leaves less to scan, and the threads take turns to apply it."""
_MOST_THREADS = 8
"""By judgement: a scan waits mostly for memory, which more threads would only share."""
_BELOW_ANY_SCORE = -1.0
_AGELESS = Recency(now=0, half_life=0)
_NO_BOUNDS = tuple(
    Bounds(
        keywords=np.zeros(0, np.uint32),
        bitmap_starts=np.zeros(0, np.int64),
        excess=np.zeros(0, np.int64),
        conditions=np.zeros(0, np.float32),
    )
)
_SCANNED_LATER: tuple[Among, ...] = ("not teaching", "confirmed lessons", "unconfirmed lessons")
"""A diagnosis comes back to a part that has any of these, so only such a part's bounds are kept."""

Found = NDArray[Any]
"""Of `FOUND`."""
_BoundFields = tuple[NDArray[Any], ...]
"""Of `Bounds`."""


class _Goal(NamedTuple):
    """The best `k` episodes of all, and the best `each` of some causes."""

    k: int
    among: Among
    groups: Mapping[str, int]
    """A number for each of those causes."""
    each: int


class _Scanned(NamedTuple):
    """What a query has worked out of a part, whatever its goal."""

    rows: Rows
    bound_fields: _BoundFields


class _Share(NamedTuple):
    """One thread's work."""

    overall: Floats
    heaps: Floats
    found_by_part: dict[int, Found]


class CompiledScanner:
    def __init__(
        self, parts: Sequence[Part], query: Query, wanted: Filter, recency: Recency | None
    ) -> None:
        self._parts = parts
        self._query = query
        self._wanted = wanted
        # Each NumPy call lets go of the GIL, which the threads then wait for. So the rows under
        # the few filters that name nothing are kept.
        self._is_usual = wanted.is_usual
        self._usual_key = "rows", wanted.confirmed, wanted.late_steps
        self._recency = recency or _AGELESS
        self._names = [each.name for each in query.conditions]
        self._conditions = tuple(asked_conditions(query))
        self._text = asked_text(query)
        self._scanned: dict[int, _Scanned] = {}

    def best(self, k: int, among: Among) -> list[Scored]:
        return self._best(_Goal(k, among, groups={}, each=1))

    def best_by_cause(self, causes: Sequence[str], each: int, overall: int) -> list[Scored]:
        groups = {cause: group for group, cause in enumerate(dict.fromkeys(causes))}
        return self._best(_Goal(overall, "teaching", groups, each))

    def _best(self, goal: _Goal) -> list[Scored]:
        rows = sum(part.segment.table.size for part in self._parts)
        rows_for_a_thread = _ROWS_FOR_A_THREAD if self._is_usual else _FILTERED_ROWS_FOR_A_THREAD
        threads = min(rows // rows_for_a_thread, _cores())
        # The threads share this, each taking the next part when it is free.
        waiting = iter(range(len(self._parts)))
        others = [_pool(os.getpid()).submit(self._work, goal, waiting) for _ in range(threads - 1)]
        shares = [self._work(goal, waiting)]
        shares += [other.result() for other in others if not other.cancel()]

        overall = _kth_best([share.overall for share in shares]) if goal.k else math.inf
        floors = {ABSENT: overall}
        for group in goal.groups.values():
            floors[group] = min(overall, _kth_best([share.heaps[group] for share in shares]))
        return [
            Scored(number, row, score, *others)
            for share in shares
            for number, found in share.found_by_part.items()
            for group, row, score, *others in found.tolist()
            if score >= floors[group]
        ]

    def _work(self, goal: _Goal, waiting: Iterator[int]) -> _Share:
        overall = np.full(goal.k, _BELOW_ANY_SCORE) if goal.k else np.array([np.inf])
        share = _Share(overall, np.full((len(goal.groups), goal.each), _BELOW_ANY_SCORE), {})
        for number in waiting:
            found = self._scan(number, goal, share)
            if found is not None and len(found):
                share.found_by_part[number] = found
        return share

    def _scan(self, number: int, goal: _Goal, share: _Share) -> Found | None:
        part = self._parts[number]
        count = part.counts_among[goal.among]
        if not count:
            return None
        rows, bound_fields = self._scanned.get(number) or (self._rows(part), _NO_BOUNDS)
        passing, table = rows.passing, part.segment.table
        if not len(rows.needed):
            return None
        if count < part.count:
            passing = passing & part.segment.by_row(part.among[goal.among])
        text = self._text
        if table.text.vectors.width != len(self._query.vector):
            text = without_vector(text)
        result: tuple[Found, _BoundFields] = best_rows(
            *arrays_of(part),
            tuple(text),
            self._conditions,
            (passing, rows.needed),
            bound_fields,
            np.array([table.places.get(name, ABSENT) for name in self._names], np.int64),
            self._recency.now,
            self._recency.half_life,
            _group_of_cause(part, goal),
            share.overall,
            share.heaps,
        )
        found, bound_fields = result
        if goal.among and any(part.counts_among[among] for among in _SCANNED_LATER):
            self._scanned[number] = _Scanned(rows, bound_fields)
        return found

    def _rows(self, part: Part) -> Rows:
        if self._is_usual:
            return part.remembered(self._usual_key, lambda: _rows_of(part, self._wanted))
        return _rows_of(part, self._wanted)


def _kth_best(heaps: Sequence[Floats]) -> float:
    """Of all their scores together. Each heap holds k."""
    scores: list[float] = sorted(score for heap in heaps for score in heap.tolist())
    return scores[-len(heaps[0])]


def _group_of_cause(part: Part, goal: _Goal) -> Longs:
    """By a cause's code plus one."""
    groups = np.full(len(part.cause_codes) + 1, ABSENT)
    for cause, group in goal.groups.items():
        if cause in part.cause_codes:
            groups[part.cause_codes[cause] + 1] = group
    return groups


def _rows_of(part: Part, wanted: Filter) -> Rows:
    segment = part.segment
    passing = needed = passing_rows(wanted, part)
    if not passing.any():
        return Rows(passing, np.zeros(0, np.uint8))
    if segment.table.size > len(segment):
        # A later row may take its opening's text.
        needed = passing.copy()
        needed[segment.catalog.first_row[segment.episode_of[passing]]] = True
    return Rows(passing, np.packbits(needed))


@cache
def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as threads do not survive a fork."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, "casegraph-scan")
