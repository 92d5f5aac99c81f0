"""A process's derived copy of one tenant. It catches up with the store before every answer."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from casegraph.errors import NotFoundError, StoreError, did_you_mean
from casegraph.graph_model.store import Commit, Entry, EpisodeStore, Head, StoredEpisode
from casegraph.recall.scene_index import SceneIndex, SceneView

_PAGE = 2000


@dataclass(frozen=True)
class View:
    """Scenes that hold episodes, in order of name, and the tenant's entries, all as of one head."""

    scenes: tuple[SceneView, ...]
    entries: Mapping[str, Entry]


class Index:
    _head: Head

    def __init__(self, store: EpisodeStore, tenant: str) -> None:
        self._store = store
        self._tenant = tenant
        self._lock = threading.Lock()
        self._reset()

    def view(self, scene: str | None = None) -> View:
        """One scene or all, with every write that was acknowledged before the call."""
        head = self._store.head(self._tenant)
        with self._lock:
            if head != self._head:
                self._catch_up()
            names = sorted(self._scenes) if scene is None else self._scenes.keys() & {scene}
            views = (self._scenes[name].view() for name in names)
            return View(tuple(view for view in views if view.parts), self._entries)

    def existing(self, scene: str | None) -> View:
        """Like `view`, but a scene that holds nothing is an error."""
        view = self.view(scene)
        if scene is not None and not view.scenes:
            hint = did_you_mean(scene, [each.name for each in self.view().scenes])
            raise NotFoundError(f"There is no scene {scene!r}.{hint}")
        return view

    def committed(self, before: Head, commit: Commit) -> None:
        """Take in this process's own write, which saves reading it back. A writer never waits for this."""
        if self._lock.acquire(blocking=False):
            try:
                if self._in_use and before == self._head:
                    self._apply((write.stored for write in commit.episodes), commit.entries)
                    self._head = commit.head
            finally:
                self._lock.release()

    @property
    def _in_use(self) -> bool:
        return self._head.seq > 0

    def _reset(self) -> None:
        self._head = Head()
        self._digest = 0
        self._entries: Mapping[str, Entry] = {}
        self._known: dict[str, tuple[str, int]] = {}
        self._scenes: dict[str, SceneIndex] = {}

    def _catch_up(self) -> None:
        if not self._read_changes():
            # The store is on another history than the one we followed, as after a restore from backup.
            self._reset()
            if not self._read_changes():
                self._reset()
                raise StoreError(
                    f"Tenant {self._tenant!r} does not add up to its digest: episodes were removed or changed "
                    "outside casegraph. Restore the store from a backup, or run `casegraph doctor --accept-changes`."
                )

    def _read_changes(self) -> bool:
        after = self._head.seq
        while True:
            changes = self._store.changes(self._tenant, after, _PAGE)
            self._apply(changes.episodes, changes.entries)
            if len(changes.episodes) < _PAGE:
                self._head = changes.head
                return self._digest == changes.head.digest
            after = changes.episodes[-1].seq

    def _apply(self, episodes: Iterable[StoredEpisode], entries: Iterable[Entry]) -> None:
        for stored in episodes:
            scene, stamp = self._known.get(stored.id, (stored.scene, 0))
            if scene != stored.scene:
                self._scenes[scene].drop(stored.id)
            if stored.scene not in self._scenes:
                self._scenes[stored.scene] = SceneIndex(stored.scene)
            self._scenes[stored.scene].put(stored)
            self._known[stored.id] = (stored.scene, stored.stamp)
            self._digest ^= stamp ^ stored.stamp
        if changed := {entry.key: entry for entry in entries}:
            for key, entry in changed.items():
                self._digest ^= entry.stamp ^ (self._entries[key].stamp if key in self._entries else 0)
            self._entries = {**self._entries, **changed}
