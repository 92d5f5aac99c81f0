"""Follows a tenant's changes in the hot store, and proves by the digest that it missed none."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from casegraph.core.erasure import among
from casegraph.index.hot_scene import HotScene
from casegraph.stores.paging import pages
from casegraph.stores.store import Entry, EpisodeStore, Head, StoredEpisode

_ORDINARY_RECORD_BYTES = 4096
"""A larger record counts in the backlog as several, because it takes as much longer to index."""
_MOST_ROUNDS = 20
"""Of catching up while episodes keep leaving the hot store. Starting afresh is then as quick."""


class OtherHistoryError(Exception):
    """The store did not get to where it is from what we hold, as after a restore from backup."""


class Follower:
    """`scenes` and `entries` are replaced and never changed, so a reader may keep them."""

    def __init__(self, store: EpisodeStore, tenant: str) -> None:
        self._store = store
        self._tenant = tenant
        self.seq = 0
        self.scenes: Mapping[str, HotScene] = {}
        self.entries: Mapping[str, Entry] = {}
        self.backlog = 0
        """How many ordinary episodes' worth it has taken in since it last matched a checkpoint."""
        self.dropped = 0
        """How many have left since then."""

    def catch_up(self, after_page: Callable[[], None] = lambda: None) -> Head:
        """`after_page` is called whenever more is to come."""
        for _ in range(_MOST_ROUNDS):
            for page in pages(self._store, self._tenant, self.seq):
                self.apply(page.episodes, page.entries)
                self.seq = page.episodes[-1].seq if page.more else page.head.seq
                if page.more:
                    after_page()
            digest = self._digest()
            if digest == page.head.digest:
                return page.head
            self._drop_removed()
            if self._digest() == digest:
                break
        raise OtherHistoryError

    def start_from(self, seq: int, scenes: Mapping[str, HotScene]) -> None:
        """From a checkpoint, which holds no entries."""
        self.seq, self.scenes = seq, scenes
        if seq:
            self.apply((), self._store.changes(self._tenant, 0, 0).entries)

    def read_again(self, first: int, last: int, after_page: Callable[[], None]) -> None:
        """Take in the episodes in this range of sequence numbers that it does not hold."""
        no_seqs = np.zeros(0, np.int64)
        held = np.sort(np.concatenate([no_seqs, *(s.seqs() for s in self.scenes.values())]))
        for page in pages(self._store, self._tenant, first - 1):
            within = [stored for stored in page.episodes if stored.seq <= last]
            is_held = among([stored.seq for stored in within], held)
            self.apply([each for each, skip in zip(within, is_held, strict=True) if not skip], ())
            if len(within) < len(page.episodes):
                return
            after_page()

    def apply(self, episodes: Iterable[StoredEpisode], entries: Sequence[Entry]) -> None:
        by_scene: dict[str, list[StoredEpisode]] = defaultdict(list)
        for stored in episodes:
            by_scene[stored.scene].append(stored)
            self.backlog += weight_of(len(stored.record))
        if by_scene:
            changed = {
                name: self.scenes.get(name, HotScene()).with_written(written)
                for name, written in by_scene.items()
            }
            self.scenes = {**self.scenes, **changed}
        if entries:
            self.entries = {**self.entries, **{entry.key: entry for entry in entries}}

    def _drop_removed(self) -> None:
        """What goes cold, is erased or leaves its scene leaves no change behind to be read."""
        seqs = np.sort(np.array(self._store.sequence_numbers(self._tenant), np.int64))
        scenes = {name: scene.retaining(seqs) for name, scene in self.scenes.items()}
        self.dropped += sum(map(len, self.scenes.values())) - sum(map(len, scenes.values()))
        self.scenes = {name: scene for name, scene in scenes.items() if scene}
        entries = list(self.entries.values())
        kept = among([entry.seq for entry in entries], seqs)
        self.entries = {each.key: each for each, stays in zip(entries, kept, strict=True) if stays}

    def _digest(self) -> int:
        stamps = [entry.stamp for entry in self.entries.values()]
        return reduce(operator.xor, [*stamps, *(s.digest for s in self.scenes.values())], 0)


def weight_of(record_bytes: int, episodes: int = 1) -> int:
    """How many ordinary episodes take as long to index as these."""
    return episodes + record_bytes // _ORDINARY_RECORD_BYTES
