"""One question's search of a large scene: it hands each part to the kernels, on every core if there are many rows."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np

from casegraph.core.postings import Floats, Longs, Mask
from casegraph.index.filtering import passing_rows
from casegraph.index.hits import Among
from casegraph.index.kernels.conditions import condition_bounds
from casegraph.index.kernels.instructions import LINE
from casegraph.index.kernels.keywords import keyword_bounds
from casegraph.index.kernels.ranking import best_rows
from casegraph.index.part import Part
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.scanning import GRAM_WEIGHT_UNITS, Scored, episodes_among
from casegraph.index.sketch import sketch_of, step_for
from casegraph.index.table import Sketch, Table

_ROWS_FOR_A_THREAD = 100_000
_MOST_THREADS = 8


class CompiledScanner:
    def __init__(
        self, parts: Sequence[Part], probe: Query, wanted: Filter, recency: Recency | None
    ) -> None:
        self._parts, self._probe, self._wanted = parts, probe, wanted
        self._weights = np.rint(probe.gram_weights * GRAM_WEIGHT_UNITS).astype(np.uint32)
        self._wishes = _flat_wishes(probe)
        self._asked = partial(_asked, probe, self._weights, recency)
        self._embedded = self._asked(True)
        self._passes: dict[int, tuple[Any, ...]] = {}

    def best(self, k: int, among: Among) -> list[Scored]:
        def groups(part: Part) -> Longs:
            return np.zeros(len(part.segment.catalog.causes) + 1, np.int64)

        return self._best(k, 1, groups, among)

    def best_by_cause(self, causes: Sequence[str], k: int) -> list[Scored]:
        places = {cause: place for place, cause in enumerate(causes)}

        def groups(part: Part) -> Longs:
            return np.array([-1, *(places.get(cause, -1) for cause in part.segment.catalog.causes)])

        return self._best(k, len(causes), groups, "teaching")

    def _best(
        self, k: int, group_count: int, groups: Callable[[Part], Longs], among: Among
    ) -> list[Scored]:
        turns = count()

        def work() -> tuple[Floats, list[tuple[int, Floats]]]:
            heaps, found = np.full((group_count, k), -1.0), []
            while (at := next(turns)) < len(self._parts):
                if len(rows := self._scan(at, groups, among, heaps)):
                    found.append((at, rows))
            return heaps, found

        threads = min(
            sum(part.segment.table.size for part in self._parts) // _ROWS_FOR_A_THREAD, _cores()
        )
        others = [_pool(os.getpid()).submit(work) for _ in range(threads - 1)]
        results = [work(), *(other.result() for other in others if not other.cancel())]
        floors = np.sort(np.hstack([heaps for heaps, _ in results]))[:, -k]
        return [
            Scored(at, int(row), score, *parts)
            for _, found in results
            for at, rows in found
            for score, row, _, *parts in rows[
                rows[:, 0] >= floors[rows[:, 2].astype(np.intp)]
            ].tolist()
        ]

    def _scan(self, at: int, groups: Callable[[Part], Longs], among: Among, heaps: Floats) -> Any:
        part = self._parts[at]
        segment, table, catalog = part.segment, part.segment.table, part.segment.catalog
        chosen = episodes_among(part, among)
        if chosen is not None and not chosen.any():
            return ()
        passes = self._passes.get(at) or self._passed(part, passing_rows(self._wanted, part))
        if among:
            # A diagnosis scans each part again.
            self._passes[at] = passes
        if not passes:
            return ()
        columns, passing, keyword_sums, rounded_keywords, condition_ceilings = passes
        if chosen is not None:
            passing = passing & (
                chosen if table.size == len(chosen) else chosen[segment.episode_of]
            )
        sketch, text = _sketch(part), table.text
        return best_rows(
            (segment.episode_of, catalog.first_row, catalog.cause, segment.row_time),
            (text.vectors, sketch.vectors, sketch.errors, text.sizes),
            _cells(table),
            table.terms.arrays,
            self._embedded
            if text.vectors.shape[1] == len(self._probe.vector)
            else self._asked(False),
            self._wishes,
            *(
                columns,
                passing,
                keyword_sums,
                rounded_keywords,
                condition_ceilings,
                groups(part),
                heaps,
            ),
        )

    def _passed(self, part: Part, passing: Mask) -> tuple[Any, ...]:
        if not passing.any():
            return ()
        segment = part.segment
        table, probe, needed = segment.table, self._probe, passing
        if table.size > len(segment):
            needed = passing.copy()
            needed[segment.catalog.first_row[segment.episode_of[passing]]] = True
        sketch = _sketch(part)
        columns = np.array([table.places.get(wish.name, -1) for wish in probe.conditions], np.int64)
        grams = table.text.grams.arrays, sketch.bitmap_of, sketch.bitmaps
        sums, *rounded = keyword_bounds(*grams, probe.grams, self._weights, np.packbits(needed))
        about = (
            _cells(table),
            table.terms.arrays,
            sketch.codes,
            sketch.edges,
            self._wishes,
            columns,
            table.size,
        )
        return columns, passing, sums, (sketch.bitmaps, *rounded), condition_bounds(*about)


def _sketch(part: Part) -> Sketch:
    table = part.segment.table
    return table.sketch or part.remembered("sketch", lambda: sketch_of(table))


def _cells(table: Table) -> tuple[Any, ...]:
    return table.starts, table.cells.rows, table.cells.numbers, table.cells.sizes


def _flat_wishes(probe: Query) -> tuple[Any, ...]:
    wishes = probe.conditions
    about = [
        (
            w.weight,
            w.unknown,
            np.nan if w.number is None else w.number,
            w.scale.centre,
            w.scale.spread,
        )
        for w in wishes
    ]
    return (
        np.array(about, np.float64).reshape(-1, 5),
        np.cumsum([0, *(len(wish.keys) for wish in wishes)]),
        np.array([key for wish in wishes for key in wish.keys], np.int64),
        np.concatenate([np.zeros(0), *(wish.key_weights for wish in wishes)]),
    )


def _asked(probe: Query, weights: Any, recency: Recency | None, embedded: bool) -> tuple[Any, ...]:
    vector = np.ascontiguousarray(
        probe.vector if embedded and probe.embedding_share else probe.vector[:0]
    )
    padded: Floats = np.append(vector, np.zeros(len(vector) % 2))
    step = max(np.abs(padded).max(initial=0), 1e-30) / 127
    coarse, half = np.rint(padded / step), len(padded) // 2
    halves = np.zeros((2, -(-half // LINE) * LINE), np.int8)
    halves[:, :half] = coarse.reshape(2, half)
    lines = halves.reshape(2, halves.shape[1] // LINE, LINE).transpose(1, 0, 2).ravel()
    numbers = (
        *(probe.text_share, probe.embedding_share, len(weights), weights.sum(dtype=np.int64) or 1),
        *(step * step_for(len(vector)), np.linalg.norm(padded - coarse * step)),
        *(recency.half_life if recency else 0, coarse.sum()),
    )
    return vector, lines, np.array(numbers), recency.now if recency else 0


@cache
def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as threads do not survive a fork."""
    return ThreadPoolExecutor(_MOST_THREADS - 1, "casegraph-scan")
