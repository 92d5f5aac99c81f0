"""The cold tier as readers and writers see it: always through the manifest, never through a listing."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from casegraph.cold_storage import manifest
from casegraph.cold_storage.cache import ColdCache, SceneParts
from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.manifest import (
    FILE_PREFIX,
    TOMBSTONE_PREFIX,
    ColdFile,
    parse_file,
    parse_tombstones,
)
from casegraph.core.cache_files.cache_folder import CacheFolder
from casegraph.core.erasure import among
from casegraph.core.keys import decision_key, id_key
from casegraph.core.postings import Longs, Mask
from casegraph.errors import ColdFileError
from casegraph.index.bundle import ColdPart
from casegraph.recording.draft import ColdFinds, Draft
from casegraph.stores.store import TIERS_KEY, Entry, EpisodeStore, StoredEpisode, Wanted

T = TypeVar("T")


def _digest(entries: Mapping[str, Entry]) -> int:
    """The latest stamp would not do: after a restore from backup, a reader's entries can mix two histories."""
    return sum(
        e.stamp
        for key, e in entries.items()
        if key.startswith((FILE_PREFIX, TOMBSTONE_PREFIX, TIERS_KEY))
    )


class ColdState:
    """The manifest at one moment."""

    def __init__(self, entries: Mapping[str, Entry], cache: ColdCache) -> None:
        self.entries = entries
        self.stamp = entries[TIERS_KEY].stamp if TIERS_KEY in entries else 0
        self.digest = _digest(entries)
        listed = sorted(entries.items())
        self.files = {
            file.id: file
            for file in (parse_file(e) for key, e in listed if key.startswith(FILE_PREFIX))
        }
        self.live = {id: file for id, file in self.files.items() if file.state == "live"}
        self.tombstones = {
            key: parse_tombstones(e) for key, e in listed if key.startswith(TOMBSTONE_PREFIX)
        }
        self.scenes: dict[str, list[ColdFile]] = {}
        for file in self.live.values():
            self.scenes.setdefault(file.partition.scene, []).append(file)
        self._cache = cache
        self._parts: dict[str, SceneParts] = {}

    def parts(self, scene: str) -> tuple[ColdPart, ...]:
        if scene not in self.scenes:
            return ()
        if scene not in self._parts or not self._parts[scene].is_intact():
            self._parts[scene] = self._cache.parts(scene, self.scenes[scene])
        return self._parts[scene].parts

    def rows(
        self, keys: ArrayLike, files: Iterable[ColdFile] | None = None, *, dead: bool = False
    ) -> Iterator[tuple[int, ColdFile, int]]:
        """For each row with one of the keys: which key, the file, and the row."""
        for file in (self.live.values() if files is None else files) if np.size(keys) else ():
            postings = self._cache.keys(file)
            starts, ends = postings.spans(keys)
            for at in np.flatnonzero(ends - starts).tolist():
                yield from (
                    (at, file, row)
                    for row in postings.rows[starts[at] : ends[at]].tolist()
                    if dead or row not in file.dead
                )

    @cached_property
    def erased_keys(self) -> Longs:
        return np.sort(
            np.concatenate(
                [np.zeros(0, np.int64), *(each.keys for each in self.tombstones.values())]
            )
        )

    def erased(self, keys: ArrayLike) -> Mask:
        return among(keys, self.erased_keys)

    @cached_property
    def erasures(self) -> str:
        """Changes with every erasure."""
        return f"{len(self.tombstones)} {zlib.crc32(' '.join(self.tombstones).encode())}"


class ColdTier:
    def __init__(self, store: EpisodeStore, tenant: str, files: ColdFiles, cache: Path) -> None:
        self.files = files
        self.cache_folder = CacheFolder(cache)
        self._store = store
        self._tenant = tenant
        self.cache = ColdCache(cache, files, self._is_live, self.after_save)
        self._state = ColdState({}, self.cache)
        self._purged = False

    def state_of(self, entries: Mapping[str, Entry]) -> ColdState:
        """Whenever the manifest has moved, the caches are purged before anything is answered from them."""
        state = self._state
        if not self._purged or state.digest != _digest(entries):
            before, state = state, ColdState(entries, self.cache)
            if not self._purged or not before.live.keys() <= state.live.keys():
                self._drop_replaced(state)
            if state.tombstones and not self.cache_folder.is_purged(state.erasures):
                self._drop_erased(state)
            self._state, self._purged = state, True
        return state

    def current(self) -> ColdState:
        return self.state_of(self.entries())

    def entries(self) -> dict[str, Entry]:
        return {entry.key: entry for entry in self._store.changes(self._tenant, 0, 0).entries}

    def purge(self) -> None:
        """Look through the whole cache folder, whatever has been purged before."""
        state = self.current()
        self._drop_replaced(state)
        self._drop_erased(state)

    def after_save(self, path: Path) -> None:
        """Delete a new cache file again if an erasure or a move has overtaken it."""
        pointer = self._store.read(self._tenant, Wanted(entries=[TIERS_KEY])).entries.get(TIERS_KEY)
        state = self._state
        if state.stamp != (pointer.stamp if pointer else 0):
            state = self.current()
        self.cache_folder.drop_if_stale(path, state.live, state.erased_keys)

    def reading(self, read: Callable[[ColdState], T], state: ColdState | None = None) -> T:
        """A file that has gone is a fault only if the manifest has not moved meanwhile."""
        state = state or self.current()
        while True:
            try:
                return read(state)
            except ColdFileError:
                if (newer := self.current()).stamp == state.stamp:
                    raise
                state = newer

    def find(self, wanted: Wanted, *, refresh: bool) -> ColdFinds:
        return self.reading(
            lambda state: self._find(state, wanted), None if refresh else self._state
        )

    def with_vectors(self) -> Iterator[StoredEpisode]:
        def sample(state: ColdState) -> list[StoredEpisode]:
            file = min(
                (file for file in state.live.values() if file.embedder and file.live_rows),
                key=lambda file: file.size,
                default=None,
            )
            return self.files.read(file) if file else []

        yield from (stored for stored in self.reading(sample) if stored.vectors)

    def _find(self, state: ColdState, wanted: Wanted) -> ColdFinds:
        if not state.stamp:
            return ColdFinds()
        keys = np.array(
            [*map(id_key, wanted.episodes), *map(decision_key, wanted.decisions)], np.int64
        )
        hits = list(state.rows(keys))
        by_file: dict[str, set[int]] = defaultdict(set)
        for _, file, row in hits:
            by_file[file.id].add(row)
        found: dict[tuple[str, int], StoredEpisode] = {}
        for id, rows in by_file.items():
            found |= zip(
                [(id, row) for row in sorted(rows)],
                self.files.rows(state.live[id], sorted(rows)),
                strict=True,
            )

        def release(draft: Draft) -> None:
            for id in by_file:
                if rows := [row for row in by_file[id] if found[id, row].id in draft.left_cold]:
                    manifest.record(draft, state.live[id].without(rows))

        count = len(wanted.episodes)
        return ColdFinds(
            stamp=state.stamp,
            episodes={stored.id: stored for stored in found.values()},
            decisions={
                wanted.decisions[at - count]: found[file.id, row].id
                for at, file, row in hits
                if at >= count
            },
            erased={
                wanted.episodes[at] for at in np.flatnonzero(state.erased(keys[:count])).tolist()
            },
            entries={FILE_PREFIX + id: state.entries[FILE_PREFIX + id] for id in by_file},
            release=release,
        )

    def _is_live(self, id: str) -> bool:
        entry = self._store.read(self._tenant, Wanted(entries=[FILE_PREFIX + id])).entries.get(
            FILE_PREFIX + id
        )
        return entry is not None and parse_file(entry).state == "live"

    def _drop_replaced(self, state: ColdState) -> None:
        self.cache.forget_replaced(state.live)
        self.files.forget_replaced(state.live)
        self.cache_folder.drop_replaced(state.live)

    def _drop_erased(self, state: ColdState) -> None:
        self.cache_folder.drop_erased(state.erased_keys, state.erasures)
