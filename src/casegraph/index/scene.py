"""One scene's segments, kept up with its writes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from casegraph.core.postings import Mask
from casegraph.index.kinds import Kind, Kinds
from casegraph.index.segment import Segment, build_segment
from casegraph.stores.store import StoredEpisode

_MERGE_UP_TO = 4096
"""Segments of this many episodes are left alone, so that no question waits for a long rebuild."""
_MOST_IN_A_SEGMENT = 131_072
"""So that cores can share a long scan."""


@dataclass(frozen=True, eq=False)
class Part:
    """A segment, and which of its episodes are still current."""

    segment: Segment
    alive: Mask
    memo: dict[Hashable, Any] = field(default_factory=dict)
    """For values that depend on this part alone."""

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.alive))

    @cached_property
    def confirmed(self) -> Mask:
        return self.alive & (self.segment.catalog.cause >= 0)

    @cached_property
    def teaching(self) -> Mask:
        """The confirmed episodes, less the copies of imported rows."""
        teaching: Mask = self.alive & (self.segment.catalog.teaches != 0)
        return teaching

    @cached_property
    def witnesses(self) -> dict[tuple[Kind, bool], int]:
        """For each kind of condition, held by a confirmed step or not, a current episode with it."""
        segment, table = self.segment, self.segment.table
        confirmed = self.confirmed[segment.episode_of]
        confirmed[segment.catalog.late_rows] = False
        unconfirmed = self.alive[segment.episode_of] & ~confirmed
        found = {}
        for is_confirmed, rows in ((True, confirmed), (False, unconfirmed)):
            for name, column in table.columns.items() if rows.any() else ():
                live = rows if len(column.rows) == table.size else rows[column.rows]
                words = np.isnan(column.numbers)
                for is_number, cells in ((True, live & ~words), (False, live & words)):
                    first = cells.argmax()
                    if cells[first]:
                        witness = int(segment.episode_of[column.rows[first]])
                        found[Kind(name, is_number), is_confirmed] = witness
        return found

    @cached_property
    def cause_codes(self) -> dict[str, int]:
        return {cause: code for code, cause in enumerate(self.segment.catalog.causes)}

    @cached_property
    def causes(self) -> Counter[str]:
        """How many current episodes each cause has."""
        return self._cause_counts(self.confirmed)

    @cached_property
    def taught_causes(self) -> Counter[str]:
        return self._cause_counts(self.teaching)

    def _cause_counts(self, among: Mask) -> Counter[str]:
        catalog = self.segment.catalog
        counts = np.bincount(catalog.cause[among], minlength=len(catalog.causes)).tolist()
        return +Counter(dict(zip(catalog.causes, counts, strict=True)))

    def position(self, id: str) -> int | None:
        ids = self.segment.catalog.ids
        found = bisect_left(ids, id)
        return found if found < len(ids) and ids[found] == id and self.alive[found] else None

    def ids(self, among: Mask) -> list[str]:
        return [self.segment.catalog.ids[at] for at in np.flatnonzero(self.alive & among).tolist()]

    def without(self, ids: list[str]) -> "Part":
        gone = [position for position in map(self.position, ids) if position is not None]
        if not gone:
            return self
        alive = self.alive.copy()
        alive[gone] = False
        part = Part(self.segment, alive)
        # A write must not cost the next question a pass over a large part.
        if "witnesses" in vars(self) and set(gone).isdisjoint(self.witnesses.values()):
            vars(part)["witnesses"] = self.witnesses
        return part


@dataclass(frozen=True, eq=False)
class SceneView:
    """A scene at one moment. Later writes do not change it."""

    name: str
    parts: tuple[Part, ...] = ()
    epoch: str = ""
    """Changes whenever one of its episodes is erased."""

    @cached_property
    def kinds(self) -> Kinds:
        return Kinds.of(held for part in self.parts for held in part.witnesses)

    @cached_property
    def names(self) -> frozenset[str]:
        return self.kinds.names

    @cached_property
    def causes(self) -> dict[str, int]:
        """How many episodes each cause has, commonest first."""
        return _commonest_first(part.causes for part in self.parts)

    @cached_property
    def taught_causes(self) -> dict[str, int]:
        """Likewise, among the episodes that teach."""
        return _commonest_first(part.taught_causes for part in self.parts)


def _commonest_first(counts: Iterable[Counter[str]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))


class SceneIndex:
    def __init__(self, name: str) -> None:
        self._view = SceneView(name)
        self._hot: tuple[Part, ...] = ()
        self._pending: dict[str, StoredEpisode | None] = {}

    def put(self, stored: StoredEpisode) -> None:
        self._pending[stored.id] = stored

    def drop(self, id: str) -> None:
        self._pending[id] = None

    def view(self, cold: tuple[Part, ...], epoch: str) -> SceneView:
        if self._pending:
            self._hot = self._with_pending()
            self._pending = {}
        if (self._view.parts, self._view.epoch) != (cold + self._hot, epoch):
            self._view = SceneView(self._view.name, cold + self._hot, epoch)
        return self._view

    def _with_pending(self) -> tuple[Part, ...]:
        changed = list(self._pending)
        fresh = [stored for stored in self._pending.values() if stored]
        parts = []
        for old in self._hot:
            part = old.without(changed)
            if 2 * part.count < len(part.segment):
                fresh += _current(part)
            else:
                parts.append(part)
        while parts and parts[-1].count <= len(fresh) and parts[-1].count < _MERGE_UP_TO:
            fresh += _current(parts.pop())
        count = -(-len(fresh) // _MOST_IN_A_SEGMENT)
        for share in (
            fresh[len(fresh) * n // count : len(fresh) * (n + 1) // count] for n in range(count)
        ):
            parts.append(Part(build_segment(share), np.ones(len(share), bool)))
        return tuple(parts)


def _current(part: Part) -> list[StoredEpisode]:
    return [part.segment.stored(position) for position in np.flatnonzero(part.alive).tolist()]
