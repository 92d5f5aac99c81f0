"""The cold tier as readers and writers see it: through the manifest, never through a listing."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nlargest
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

import numpy as np

from casegraph.cold_storage import manifest
from casegraph.cold_storage.cache import ColdCache
from casegraph.cold_storage.entries import EntryReader
from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.folder import missing_file
from casegraph.cold_storage.manifest import FILE_PREFIX, parse_file
from casegraph.cold_storage.state import ColdState, FoundRow, manifest_digest, manifest_stamp
from casegraph.core.cache_files.cache_folder import CacheFolder
from casegraph.core.keys import decision_key, id_key
from casegraph.errors import ColdFileError
from casegraph.recording.draft import ColdFinds, Draft
from casegraph.stores.store import TIERS_KEY, Entry, EpisodeStore, StoredEpisode, Wanted

T = TypeVar("T")

FILES_LOOKED_FOR = 8
"""By judgement: a few lost files do not stop all upkeep, and a wrong bucket is soon refused."""


class ColdTier:
    def __init__(self, store: EpisodeStore, tenant: str, files: ColdFiles, cache: Path) -> None:
        self.files = files
        self.cache_folder = CacheFolder(cache)
        self._store = store
        self._tenant = tenant
        self._entries = EntryReader(store, tenant)
        self.cache = ColdCache(cache, files, self._is_live, self.after_save)
        self._state = ColdState({}, self.cache)
        self._purged = False

    def state_of(self, entries: Mapping[str, Entry]) -> ColdState:
        """Whenever the manifest has moved, the caches are purged before they answer anything."""
        before = self._state
        if self._purged and before.digest == manifest_digest(entries):
            return before
        state = ColdState(entries, self.cache)
        lost_a_file = not before.live.keys() <= state.live.keys()
        if lost_a_file or not self._purged:
            self._drop_replaced(state)
        has_lost_episodes = state.tombstones or state.deletions
        if has_lost_episodes and not self.cache_folder.is_purged(state.erasures):
            self._drop_erased(state)
        self._state = state
        self._purged = True
        return state

    def current(self) -> ColdState:
        return self.state_of(self.entries())

    def entries(self) -> dict[str, Entry]:
        return self._entries.current()

    def purge(self) -> None:
        """Look through the whole cache folder, whatever has been purged before."""
        state = self.current()
        self._drop_replaced(state)
        self._drop_erased(state)

    def after_save(self, path: Path) -> None:
        """Delete a new cache file again if an erasure or a move has overtaken it."""
        pointer = self._store.read(self._tenant, Wanted(entries=[TIERS_KEY]))
        state = self._state
        if state.stamp != manifest_stamp(pointer.entries):
            state = self.current()
        self.cache_folder.drop_if_stale(path, state.live, state.erased_keys)

    def reading(self, read: Callable[[ColdState], T], state: ColdState | None = None) -> T:
        """A file that has gone is a fault only if the manifest has not moved meanwhile."""
        state = state or self.current()
        while True:
            try:
                return read(state)
            except ColdFileError:
                newer = self.current()
                if newer.stamp == state.stamp:
                    raise
                state = newer

    def require_right_folder(self) -> None:
        """In another folder a new file would be lost, and a deletion would only seem done."""

        def look(state: ColdState) -> None:
            newest = nlargest(FILES_LOOKED_FOR, state.live.values(), key=attrgetter("since"))
            if newest and not any(map(self.files.exists, newest)):
                raise missing_file(self.files.folder, newest[0].path)

        self.reading(look)

    def find(self, wanted: Wanted, *, refresh: bool) -> ColdFinds:
        """By the manifest as it was last seen, or with `refresh` as it is now."""
        state = self.current() if refresh else self._state
        return self.reading(lambda state: self._find(state, wanted), state)

    def with_vectors(self) -> Iterator[StoredEpisode]:
        """A sample by which to recognise the embedder: the smallest file that has vectors."""

        def sample(state: ColdState) -> list[StoredEpisode]:
            files = [file for file in state.live.values() if file.embedder and file.live_rows]
            return self.files.read(min(files, key=lambda file: file.size)) if files else []

        yield from (stored for stored in self.reading(sample) if stored.vectors)

    def _find(self, state: ColdState, wanted: Wanted) -> ColdFinds:
        if not state.stamp:
            return ColdFinds()
        episode_keys = [id_key(id) for id in wanted.episodes]
        decision_keys = [decision_key(id) for id in wanted.decisions]
        hits = list(state.live_rows(np.array(episode_keys + decision_keys, np.int64)))
        found = self._read_rows(state, hits)

        holders = {}
        for hit in hits:
            if hit.key_position >= len(episode_keys):
                decision = wanted.decisions[hit.key_position - len(episode_keys)]
                holders[decision] = found[hit.file.id][hit.row].id
        erased = np.flatnonzero(state.erased(np.array(episode_keys, np.int64)))

        def release(draft: Draft) -> None:
            for file_id, rows in found.items():
                left = [row for row, stored in rows.items() if stored.id in draft.left_cold]
                if left:
                    manifest.record(draft, state.live[file_id].without(left))

        return ColdFinds(
            stamp=state.stamp,
            episodes={stored.id: stored for rows in found.values() for stored in rows.values()},
            decisions=holders,
            erased={wanted.episodes[position] for position in erased.tolist()},
            entries={FILE_PREFIX + id: state.entries[FILE_PREFIX + id] for id in found},
            release=release,
        )

    def _read_rows(
        self, state: ColdState, hits: Sequence[FoundRow]
    ) -> dict[str, dict[int, StoredEpisode]]:
        """By the file's id, and then by row. Each file is opened once."""
        rows_by_file: dict[str, set[int]] = defaultdict(set)
        for hit in hits:
            rows_by_file[hit.file.id].add(hit.row)
        found = {}
        for file_id, unordered in rows_by_file.items():
            rows = sorted(unordered)
            episodes = self.files.rows(state.live[file_id], rows)
            found[file_id] = dict(zip(rows, episodes, strict=True))
        return found

    def _is_live(self, id: str) -> bool:
        key = FILE_PREFIX + id
        entry = self._store.read(self._tenant, Wanted(entries=[key])).entries.get(key)
        return entry is not None and parse_file(entry).state == "live"

    def _drop_replaced(self, state: ColdState) -> None:
        self.cache.forget_replaced(state.live)
        self.files.forget_replaced(state.live)
        self.cache_folder.drop_replaced(state.live)

    def _drop_erased(self, state: ColdState) -> None:
        keys = state.erased_keys
        # Only once for each deletion, as its episodes may be back and their new files wanted.
        if not self.cache_folder.is_purged(state.erasures):
            keys = np.union1d(keys, state.deleted_keys)
        self.cache_folder.drop_erased(keys, state.erasures)
