"""A process's derived copy of one tenant. It catches up with the store before every answer."""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from casegraph.core.names import name_key
from casegraph.errors import ColdFileError, NotFoundError, StoreError, did_you_mean
from casegraph.index.scene import Part, SceneIndex, SceneView
from casegraph.stores.paging import pages
from casegraph.stores.store import TIERS_KEY, Commit, Entry, EpisodeStore, Head, StoredEpisode


class ColdView(Protocol):
    @property
    def scenes(self) -> Collection[str]: ...
    def parts(self, scene: str) -> tuple[Part, ...]: ...
    def departed(self, ids: Sequence[str], since: Mapping[str, Entry]) -> set[str]: ...
    def epoch(self, scene: str) -> str: ...


class ColdSource(Protocol):
    def state_of(self, entries: Mapping[str, Entry]) -> ColdView: ...


@dataclass(frozen=True)
class View:
    """Scenes that hold episodes, in order of name, and the tenant's entries, all as of one head."""

    scenes: tuple[SceneView, ...]
    entries: Mapping[str, Entry]


class Index:
    _head: Head
    _cold: ColdView | None

    def __init__(self, store: EpisodeStore, tenant: str, cold: ColdSource) -> None:
        self._store = store
        self._tenant = tenant
        self._source = cold
        self._lock = threading.Lock()
        self._reset()

    def view(self, scene: str | None = None) -> View:
        """One scene or all, in both tiers, with every write that was acknowledged before the call."""
        head = self._store.head(self._tenant)
        with self._lock:
            while True:
                try:
                    return self._view(self._current(head), scene)
                except ColdFileError:
                    # A file that has gone is a fault only if the manifest has not moved meanwhile.
                    if head == (head := self._store.head(self._tenant)):
                        raise

    def existing(self, scene: str | None) -> View:
        """Like `view`, but a scene that holds nothing is an error."""
        view = self.view(scene)
        if scene is not None and not view.scenes:
            hint = did_you_mean(scene, [each.name for each in self.view().scenes])
            raise NotFoundError(f"There is no scene {scene!r}.{hint}")
        return view

    def scene_names(self) -> list[str]:
        head = self._store.head(self._tenant)
        with self._lock:
            cold = self._current(head)
            return sorted({*(stored.scene for stored in self._known.values()), *cold.scenes})

    def stored(self) -> tuple[list[StoredEpisode], Mapping[str, Entry]]:
        """The hot episodes and the entries, as of one head."""
        head = self._store.head(self._tenant)
        with self._lock:
            self._current(head)
            return list(self._known.values()), self._entries

    def committed(self, before: Head, commit: Commit) -> None:
        """Take in this process's own write, which saves reading it back. A writer never waits for this."""
        if (
            not commit.unset
            and all(entry.key != TIERS_KEY for entry in commit.entries)
            and self._lock.acquire(blocking=False)
        ):
            try:
                if self._cold and before == self._head:
                    self._apply((write.stored for write in commit.episodes), commit.entries)
                    self._head = commit.head
            finally:
                self._lock.release()

    def _view(self, cold: ColdView, scene: str | None) -> View:
        def holding_episodes(names: Iterable[str]) -> tuple[SceneView, ...]:
            views = [self._scene(name).view(cold.parts(name), cold.epoch(name)) for name in names]
            return tuple(view for view in views if view.parts)

        is_known = scene is not None and (scene in self._scenes or scene in cold.scenes)
        if scene is not None and is_known and (exact := holding_episodes([scene])):
            return View(exact, self._entries)
        names = sorted({*self._scenes, *cold.scenes})
        if scene is None:
            return View(holding_episodes(names), self._entries)
        alike = [name for name in names if name_key(name) == name_key(scene)]
        return View(holding_episodes(alike)[:1], self._entries)

    def _scene(self, name: str) -> SceneIndex:
        return self._scenes.get(name) or self._scenes.setdefault(name, SceneIndex(name))

    def _reset(self) -> None:
        self._head, self._cold = Head(), None
        self._digest = 0
        self._entries: Mapping[str, Entry] = {}
        self._settled: Mapping[str, Entry] = {}
        self._known: dict[str, StoredEpisode] = {}
        self._scenes: dict[str, SceneIndex] = {}

    def _current(self, head: Head) -> ColdView:
        if self._cold and head == self._head:
            return self._cold
        for _ in range(3):
            if cold := self._catch_up():
                return cold
            # The store is on another history than the one we followed, as after a restore from backup.
            self._reset()
        raise StoreError(
            f"Tenant {self._tenant!r} does not add up to its digest: episodes were removed or changed "
            "outside casegraph. Restore the store from a backup, or run `casegraph doctor --accept-changes`."
        )

    def _catch_up(self) -> ColdView | None:
        after, self._cold = self._head.seq, None
        for changes in pages(self._store, self._tenant, after):
            self._apply(changes.episodes, changes.entries)
        if self._digest != changes.head.digest and self._settled:
            self._forget_unset_entries()
        cold = self._source.state_of(self._entries)
        if self._digest != changes.head.digest:
            try:
                departed = cold.departed(list(self._known), self._settled)
            except ColdFileError:
                if not self._settled:
                    raise
                return None
            for id in departed:
                stored = self._known.pop(id)
                self._scenes[stored.scene].drop(id)
                self._digest ^= stored.stamp
        if self._digest != changes.head.digest:
            return None
        self._head, self._cold, self._settled = changes.head, cold, self._entries
        return cold

    def _forget_unset_entries(self) -> None:
        """An entry that is unset leaves no change behind, so the whole list is read again."""
        listed = {entry.key for entry in self._store.changes(self._tenant, 0, 0).entries}
        for key in self._entries.keys() - listed:
            self._digest ^= self._entries[key].stamp
        self._entries = {key: entry for key, entry in self._entries.items() if key in listed}

    def _apply(self, episodes: Iterable[StoredEpisode], entries: Iterable[Entry]) -> None:
        for stored in episodes:
            if old := self._known.get(stored.id):
                self._digest ^= old.stamp
                self._scenes[old.scene].drop(old.id)
            self._scene(stored.scene).put(stored)
            self._known[stored.id] = stored
            self._digest ^= stored.stamp
        if changed := {entry.key: entry for entry in entries}:
            for key, entry in changed.items():
                self._digest ^= entry.stamp ^ (
                    self._entries[key].stamp if key in self._entries else 0
                )
            self._entries = {**self._entries, **changed}
