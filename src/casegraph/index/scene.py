"""A scene at one moment, and all that can be asked of it. Later writes do not change it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from casegraph.core.background import Background
from casegraph.core.keys import id_key
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Longs, Mask
from casegraph.graph_model.action_names import ActionNames
from casegraph.graph_model.models import Episode
from casegraph.index.hits import Listed, Place
from casegraph.index.kinds import Kinds
from casegraph.index.part import Part, Tier
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.search import Search
from casegraph.index.segment import CONTRIBUTING_KEY, failure_key, wording_key
from casegraph.index.teachers import Teachers
from casegraph.stores.store import StoredEpisode


class SceneView:
    def __init__(
        self,
        name: str,
        parts: tuple[Part, ...],
        background: Background,
        earlier: "SceneView | None" = None,
    ) -> None:
        self.name = name
        self._parts = parts
        self._background = background
        self.teachers: Teachers = Teachers(parts, earlier.teachers if earlier else None)
        self.carried: dict[str, Any] = earlier.carried if earlier else {}
        """Caches that pass from view to view. Each must check that it is still current."""

    def is_of(self, parts: tuple[Part, ...]) -> bool:
        return parts == self._parts

    def count(self, tier: Tier | None = None) -> int:
        return sum(part.count for part in self._parts if tier in (None, part.tier))

    @lazy_property
    def kinds(self) -> Kinds:
        parts = self._parts
        return Kinds.of(
            frozenset().union(*(part.kinds for part in parts)),
            numbers_of=lambda name: [part.confirmed_numbers(name) for part in parts],
        )

    @property
    def names(self) -> frozenset[str]:
        """Of its conditions."""
        return self.kinds.names

    @lazy_property
    def read_names(self) -> frozenset[str]:
        """Of those that have only ever been read in telemetry."""
        return self.names.difference(*(part.given_names for part in self._parts))

    @lazy_property
    def causes(self) -> dict[str, int]:
        """How many episodes each cause has, commonest first."""
        return _commonest_first(part.causes for part in self._parts)

    @lazy_property
    def taught_causes(self) -> dict[str, int]:
        """Likewise, among the episodes that teach."""
        return _commonest_first(part.taught_causes for part in self._parts)

    @lazy_property
    def has_critical_lessons(self) -> bool:
        return any(part.segment.catalog.critical_lessons.any() for part in self._parts)

    def search(self, query: Query, wanted: Filter, recency: Recency | None = None) -> Search:
        return Search(self._parts, query, wanted, recency, self._background)

    def stored(self, place: Place) -> StoredEpisode:
        return self._parts[place.part].stored(place.position)

    def record(self, place: Place) -> bytes:
        return self._parts[place.part].record(place.position)

    def episode(self, place: Place) -> Episode:
        return self._parts[place.part].episode(place.position)

    def find(self, keys: ArrayLike) -> Iterator[Listed]:
        """The episodes with these id keys."""
        for number, part in enumerate(self._parts):
            yield from self._listed(number, part.positions(keys).tolist())

    def listing(
        self,
        *,
        causes: Collection[str] | None = None,
        since: int | None = None,
        until: int | None = None,
    ) -> Iterator[Listed]:
        """In no order. Times are inclusive, in microseconds."""
        for number, part in enumerate(self._parts):
            catalog = part.segment.catalog
            chosen = part.alive.copy()
            if causes is not None:
                codes = [code for cause, code in part.cause_codes.items() if cause in causes]
                chosen &= np.isin(catalog.cause, codes)
            if since is not None:
                chosen &= catalog.time >= since
            if until is not None:
                chosen &= catalog.time <= until
            yield from self._listed(number, np.flatnonzero(chosen).tolist())

    def sample(self, most: int, *, confirmed: bool) -> list[Listed]:
        """By the hash of the id, which is as good as random, and the same in every process."""
        found: list[Listed] = []
        for number, part in enumerate(self._parts):
            wanted = part.alive & (part.confirmed == confirmed)
            # A duplicate that was merged into another is only a mark of its id.
            wanted[part.segment.catalog.duplicates] = False
            positions = np.flatnonzero(wanted)
            lowest = np.argsort(part.segment.catalog.key[positions])[:most]
            found += self._listed(number, positions[lowest].tolist())
        return sorted(found, key=lambda each: each.key)[:most]

    def with_contributing(self) -> Iterator[Listed]:
        """The episodes that may have contributing causes."""
        for number, part in enumerate(self._parts):
            yield from self._listed(number, part.linked_to(CONTRIBUTING_KEY))

    def confirmed_as(self, wording: str) -> list[str]:
        """The ids of those that were last confirmed in this wording, and now have another."""
        return [
            part.segment.catalog.ids.text_at(position)
            for part in self._parts
            for position in part.linked_to(wording_key(wording))
        ]

    def resolved_times(self) -> Longs:
        """When each resolved episode began, in microseconds and in no order."""
        return np.concatenate([part.segment.catalog.time[part.confirmed] for part in self._parts])

    def failures_of(self, action: str, but_for: str, names: ActionNames) -> set[Place]:
        """The episodes in which this action failed, except the one with that id."""
        found = set()
        for own_key in names.own_keys_of(names.key(action)):
            split_off = (self._failures(key, but_for) for key in names.split_from(own_key))
            found |= self._failures(own_key, but_for).difference(*split_off)
        return found

    def _failures(self, action_key: str, but_for: str) -> set[Place]:
        found = set()
        for number, part in enumerate(self._parts):
            catalog = part.segment.catalog
            failed = catalog.links.holding(failure_key(action_key))
            counts: Mask = part.alive[failed] & (catalog.key[failed] != id_key(but_for))
            found |= {Place(number, position) for position in failed[counts].tolist()}
        return found

    def _listed(self, number: int, positions: Iterable[int]) -> Iterator[Listed]:
        part = self._parts[number]
        catalog = part.segment.catalog
        for position in positions:
            yield Listed(
                id=catalog.ids.text_at(position),
                key=catalog.key.item(position),
                time=catalog.time.item(position),
                cause=part.cause_at(position),
                tier=part.tier,
                place=Place(number, position),
            )


def parts_of(scene: SceneView) -> tuple[Part, ...]:
    """For the index's own modules."""
    return scene._parts  # noqa: SLF001


def _commonest_first(counts: Iterable[Counter[str]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))
