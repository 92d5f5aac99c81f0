"""A segment, and which of its episodes are still current."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Floats, Mask, Rows
from casegraph.graph_model.models import Episode
from casegraph.index.hits import Among
from casegraph.index.kinds import Kind
from casegraph.index.segment import NO_CAUSE, Segment
from casegraph.stores.store import StoredEpisode

T = TypeVar("T")
Tier = Literal["hot", "cold"]

_MOST_REMEMBERED = 16
"""A part is asked about a scene's current cut and its two models, so a few values are enough."""


@dataclass(frozen=True, eq=False)
class Part:
    segment: Segment
    alive: Mask
    tier: Tier = "hot"
    before_reading: Callable[[int], None] | None = None
    """Given an episode's position, it raises if the file that the episode came from is damaged."""
    _memo: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def whole(cls, segment: Segment) -> "Part":
        return cls(segment, np.ones(len(segment), bool))

    @lazy_property
    def count(self) -> int:
        return int(np.count_nonzero(self.alive))

    @lazy_property
    def digest(self) -> int:
        """The XOR of its current episodes' stamps."""
        return int(np.bitwise_xor.reduce(self.segment.catalog.stamp[self.alive]))

    @lazy_property
    def confirmed(self) -> Mask:
        confirmed: Mask = self.alive & (self.segment.catalog.cause != NO_CAUSE)
        return confirmed

    @lazy_property
    def teaching(self) -> Mask:
        """The confirmed episodes, less the copies of imported rows."""
        teaching: Mask = self.alive & (self.segment.catalog.teaches != 0)
        return teaching

    @lazy_property
    def among(self) -> dict[Among, Mask]:
        """The sets of episodes that a search may keep to."""
        catalog = self.segment.catalog
        return {
            None: self.alive,
            "teaching": self.teaching,
            "not teaching": self.alive & ~self.teaching,
            "critical lessons": catalog.critical_lessons,
            "confirmed lessons": catalog.confirmed_lessons,
            "unconfirmed lessons": catalog.unconfirmed_lessons,
        }

    @lazy_property
    def counts_among(self) -> dict[Among, int]:
        """How many current episodes each of those sets has."""
        return {name: int(np.count_nonzero(held & self.alive)) for name, held in self.among.items()}

    @lazy_property
    def steps_digest(self) -> int:
        """The XOR of the records of those that teach and hold a fix or a later step."""
        catalog = self.segment.catalog
        return int(np.bitwise_xor.reduce(catalog.revision[self.teaching & catalog.acted]))

    @lazy_property
    def kinds(self) -> frozenset[tuple[Kind, bool]]:
        """Each kind of condition that a current episode holds, and whether in a confirmed step."""
        segment, table = self.segment, self.segment.table
        if not table.names:
            return frozenset()
        confirmed_rows = self._confirmed_rows()
        unconfirmed_rows = segment.by_row(self.alive) & ~confirmed_rows
        all_cells, starts = table.end_to_end()
        words = np.isnan(all_cells.numbers)
        found = set()
        for is_confirmed, rows in ((True, confirmed_rows), (False, unconfirmed_rows)):
            if not rows.any():
                continue
            cells = rows[all_cells.rows]
            for is_number, of_kind in ((True, ~words), (False, words)):
                held = np.logical_or.reduceat(cells & of_kind, starts)
                names = (table.names[column] for column in np.flatnonzero(held).tolist())
                found |= {(Kind(name, is_number), is_confirmed) for name in names}
        return frozenset(found)

    def confirmed_numbers(self, name: str) -> Floats:
        """Those that confirmed steps of current episodes hold for a condition."""
        column = self.segment.table.columns.get(name)
        if column is None:
            return np.empty(0)
        numbers: Floats = column.numbers[self._confirmed_rows()[column.rows]]
        return numbers[~np.isnan(numbers)]

    def _confirmed_rows(self) -> Mask:
        rows = self.segment.by_row(self.confirmed)
        rows[self.segment.catalog.late_rows] = False
        return rows

    @lazy_property
    def given_names(self) -> frozenset[str]:
        """Of the conditions that it holds, those that callers gave."""
        held = frozenset(kind.name for kind, _ in self.kinds)
        return held.difference(self.segment.catalog.read_names)

    @lazy_property
    def cause_codes(self) -> dict[str, int]:
        return {cause: code for code, cause in enumerate(self.segment.catalog.causes)}

    @lazy_property
    def causes(self) -> Counter[str]:
        """How many current episodes each cause has."""
        return self.cause_counts(self.confirmed)

    @lazy_property
    def taught_causes(self) -> Counter[str]:
        return self.cause_counts(self.teaching)

    def cause_counts(self, confirmed: Mask) -> Counter[str]:
        catalog = self.segment.catalog
        counts = np.bincount(catalog.cause[confirmed], minlength=len(catalog.causes)).tolist()
        return +Counter(dict(zip(catalog.causes, counts, strict=True)))

    def cause_at(self, position: int) -> str | None:
        catalog = self.segment.catalog
        code = catalog.cause[position]
        return None if code == NO_CAUSE else catalog.causes[code]

    def positions(self, keys: ArrayLike) -> Rows:
        """Where the current episodes with these id keys are."""
        catalog, wanted = self.segment.catalog, np.asarray(keys, np.int64)
        places = catalog.keys_in_order.searchsorted(wanted).clip(max=len(catalog.key) - 1)
        found: Rows = catalog.by_key[places[catalog.keys_in_order[places] == wanted]]
        return found[self.alive[found]]

    def linked_to(self, key: int) -> list[int]:
        """Where the current episodes with this link are."""
        found = self.segment.catalog.links.holding(key)
        positions: list[int] = found[self.alive[found]].tolist()
        return positions

    def record(self, position: int) -> bytes:
        """It spares unpacking the vectors."""
        if self.before_reading:
            self.before_reading(position)
        return self.segment.records.at(position)

    def episode(self, position: int) -> Episode:
        return Episode.from_record(self.record(position))

    def stored(self, position: int) -> StoredEpisode:
        if self.before_reading:
            self.before_reading(position)
        return self.segment.stored(position)

    def current_episodes(self) -> list[StoredEpisode]:
        return [self.stored(position) for position in np.flatnonzero(self.alive).tolist()]

    def without(self, positions: ArrayLike) -> "Part":
        if not np.size(positions):
            return self
        alive = self.alive.copy()
        alive[np.asarray(positions)] = False
        return replace(self, alive=alive, _memo={})

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For a value that depends on nothing but this part and the key."""
        value: T | None = self._memo.get(key)
        if value is None:
            if len(self._memo) >= _MOST_REMEMBERED:
                self._memo.clear()
            value = self._memo[key] = compute()
        return value
