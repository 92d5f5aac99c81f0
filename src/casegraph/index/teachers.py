"""A scene's episodes that teach, in order of confirmation. Every process sees the same order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from casegraph.core.erasure import among
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Longs, Mask
from casegraph.index.hits import Place, Teacher
from casegraph.index.part import Part

_EARLIEST = -(2**63)


@dataclass(frozen=True)
class Cut:
    """The first `size` teachers. Those confirmed at one moment are in the order of their keys."""

    size: int = 0
    last_time: int = _EARLIEST
    last_key: int = 0
    digest: int = 0
    """The XOR of what they teach."""

    def covers(self, confirmed_at: ArrayLike, key: ArrayLike) -> Mask:
        at_the_end = np.equal(confirmed_at, self.last_time) & np.less_equal(key, self.last_key)
        covered: Mask = np.less(confirmed_at, self.last_time) | at_the_end
        return covered


@dataclass(frozen=True)
class Taught:
    """What a model was fitted on: a cut, and the teachers that were chosen from it."""

    cut: Cut
    keys: Longs
    """Sorted, as `contents` are."""
    contents: Longs

    def is_news(self, confirmed_at: ArrayLike, key: ArrayLike, content: ArrayLike) -> Mask:
        """Whether each teacher has been confirmed or corrected since."""
        news = ~among(content, self.contents)
        if len(self.keys) < self.cut.size:
            # One that was passed over is no news, or old episodes would outvote the model.
            news &= ~self.cut.covers(confirmed_at, key) | among(key, self.keys)
        return news

    def news_among(self, teachers: Sequence[Teacher]) -> list[bool]:
        news: list[bool] = self.is_news(*np.array(teachers, np.int64).T).tolist()
        return news


class Chosen(NamedTuple):
    places: list[Place]
    taught: Taught


class Teachers:
    def __init__(self, parts: Sequence[Part], earlier: "Teachers | None" = None) -> None:
        """The scene's `earlier` teachers only save time, where a cut still ends at the same one."""
        self._parts = parts
        self.last_cut: Cut = earlier.last_cut if earlier else Cut()

    @lazy_property
    def count(self) -> int:
        return sum(part.taught_causes.total() for part in self._parts)

    def cut(self, size: int) -> Cut:
        """The first `size` of them."""
        cut = self.last_cut = self._first(size) if size else Cut()
        return cut

    def _first(self, size: int) -> Cut:
        standing = self._measured(self.last_cut)
        if standing.size == size:
            return standing
        times = np.concatenate([p.segment.catalog.confirmed_at[p.teaching] for p in self._parts])
        keys = np.concatenate([p.segment.catalog.key[p.teaching] for p in self._parts])
        last_time = np.partition(times, size - 1)[size - 1]
        earlier = int((times < last_time).sum())
        last_key = np.sort(keys[times == last_time])[size - 1 - earlier]
        return self._measured(Cut(last_time=int(last_time), last_key=int(last_key)))

    def are_half_news(self, taught: Taught) -> bool:
        """Whether half or more have been confirmed or corrected since a model was taught."""
        now = self._measured(taught.cut)
        later = self.count - now.size
        if now == taught.cut:
            # None was corrected, so there is no need to look each one up.
            return 2 * later >= self.count
        has_passed_over = len(taught.keys) < taught.cut.size
        if has_passed_over and 2 * (later + len(taught.keys)) < self.count:
            # Nor is there if it would still be too few, had all the chosen been corrected.
            return False
        return 2 * self._count_news(taught) >= self.count

    def _count_news(self, taught: Taught) -> int:
        def in_part(part: Part) -> int:
            catalog = part.segment.catalog
            news = taught.is_news(catalog.confirmed_at, catalog.key, catalog.teaches)
            return int(np.count_nonzero(news & part.teaching))

        key = "news", taught.cut
        return sum(part.remembered(key, partial(in_part, part)) for part in self._parts)

    def choose(self, cut: Cut, most: int, of_each_cause: int) -> Chosen:
        """At most so many of a cut, oldest first: the latest few of each cause, then the latest."""
        codes: dict[str, int] = {}
        columns = []
        of_parts = [part.segment.catalog.confirmed_at[_within(cut, part)] for part in self._parts]
        times = np.concatenate(of_parts)
        recent = np.partition(times, -most)[-most] if 0 < most < len(times) else _EARLIEST
        for number, part in enumerate(self._parts):
            catalog = part.segment.catalog
            # Only a part's own candidates are kept, as sorting millions together takes gigabytes.
            at = np.flatnonzero(_within(cut, part))
            at = at[np.lexsort((catalog.key[at], catalog.confirmed_at[at]))[::-1]]
            is_among_latest = _rank_in_group(catalog.cause[at].astype(np.int64)) < of_each_cause
            at = at[is_among_latest | (catalog.confirmed_at[at] >= recent)]
            own_codes = [codes.setdefault(cause, len(codes)) for cause in catalog.causes]
            cause = np.array(own_codes, np.int64)[catalog.cause[at]]
            teacher = catalog.confirmed_at[at], catalog.key[at], catalog.teaches[at]
            columns.append(np.array([*teacher, cause, np.full(len(at), number), at]))
        time, key, content, cause, part_number, position = np.hstack(columns)
        newest_first = np.lexsort((key, time))[::-1]
        is_spare = _rank_in_group(cause[newest_first]) >= of_each_cause
        kept = np.sort(np.argsort(is_spare, kind="stable")[:most])
        chosen = newest_first[kept[::-1]]
        places = map(Place, part_number[chosen].tolist(), position[chosen].tolist())
        return Chosen(list(places), Taught(cut, np.sort(key[chosen]), np.sort(content[chosen])))

    def includes(self, keys: Longs) -> bool:
        """Whether all these episodes teach."""
        wanted = np.unique(keys)
        found = sum(int(part.teaching[part.positions(wanted)].sum()) for part in self._parts)
        return found == len(wanted)

    def cause_at(self, place: Place) -> str:
        return self._parts[place.part].cause_at(place.position) or ""

    def _measured(self, end: Cut) -> Cut:
        def in_part(part: Part) -> tuple[int, int]:
            contents = part.segment.catalog.teaches[_within(end, part)]
            return len(contents), int(np.bitwise_xor.reduce(contents))

        size = digest = 0
        for part in self._parts:
            key = "cut", end.last_time, end.last_key
            count, contents = part.remembered(key, partial(in_part, part))
            size += count
            digest ^= contents
        return Cut(size, end.last_time, end.last_key, digest)


def _within(cut: Cut, part: Part) -> Mask:
    catalog = part.segment.catalog
    return part.teaching & cut.covers(catalog.confirmed_at, catalog.key)


def _rank_in_group(groups: Longs) -> Longs:
    """For each item, how many earlier ones are of its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return ranks
