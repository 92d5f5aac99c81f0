"""A process's index of one tenant. It catches up with the store before every answer."""

import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from casegraph.core.background import Background, Chore
from casegraph.core.names import name_key
from casegraph.core.postings import Longs
from casegraph.errors import ColdFileError, NotFoundError, StoreError, did_you_mean
from casegraph.graph_model.renames import RENAMES_KEY, Renames, read_renames
from casegraph.index.checkpoint import IndexFolder
from casegraph.index.checkpointing import write_checkpoint
from casegraph.index.follower import Follower, OtherHistoryError
from casegraph.index.hot_scene import HotScene
from casegraph.index.part import Part
from casegraph.index.scene import SceneView
from casegraph.stores.store import (
    TIERS_KEY,
    Commit,
    Entry,
    EpisodeStore,
    Head,
    StoredEpisode,
    Wanted,
)

CHECKPOINT_AFTER = 512
"""Episodes. A new process indexes up to this many itself, in about a tenth of a second."""
_TOO_FAR_BEHIND = 4096
"""Past this backlog a question has the helper index it, which keeps this process small and free."""
_MOST_READ_MEANWHILE = 16 * _TOO_FAR_BEHIND
"""Other questions read up to this backlog themselves and do not wait. By judgement, for memory."""


class ColdView(Protocol):
    """The cold tier at one moment."""

    @property
    def scenes(self) -> Collection[str]: ...

    @property
    def erased_keys(self) -> Longs: ...

    @property
    def deleted_keys(self) -> Longs: ...

    def parts(self, scene: str) -> tuple[Part, ...]: ...


class ColdSource(Protocol):
    def state_of(self, entries: Mapping[str, Entry]) -> ColdView: ...

    def current(self) -> ColdView: ...

    def after_save(self, path: Path) -> None: ...


@dataclass(frozen=True)
class View:
    """Scenes that hold episodes, in order of name, and the tenant's entries, all as of one head."""

    scenes: tuple[SceneView, ...]
    entries: Mapping[str, Entry]
    erased_keys: Longs
    deleted_keys: Longs
    head: Head

    @property
    def seq(self) -> int:
        return self.head.seq


class _Moment(NamedTuple):
    head: Head
    hot: Mapping[str, HotScene]
    cold: ColdView
    entries: Mapping[str, Entry]


class _TooFarBehindError(Exception):
    pass


class Index:
    """Its own lock covers only reading the store's changes. Each scene is indexed under its own."""

    def __init__(
        self,
        store: EpisodeStore,
        tenant: str,
        cold: ColdSource,
        folder: Path,
        background: Background,
    ) -> None:
        self._store = store
        self._tenant = tenant
        self._renames = Renames()
        self._cold = cold
        self._background = background
        self._folder = IndexFolder(folder, cold.after_save)
        self._lock = threading.Lock()
        self._saving_backlog = threading.Lock()
        self._follower: Follower | None = None
        self._moment: _Moment | None = None
        self._views: dict[str, SceneView] = {}
        self._next_checkpoint_at = CHECKPOINT_AFTER

    def view(self, scene: str | None = None) -> View:
        """One scene or all, in both tiers, with every write acknowledged before the call."""
        while True:
            moment = self._current()
            try:
                scenes = self._scenes(moment, scene)
                cold, head = moment.cold, moment.head
                return View(scenes, moment.entries, cold.erased_keys, cold.deleted_keys, head)
            except ColdFileError:
                # A file that has gone is a fault only if the manifest has not moved meanwhile.
                if self._store.head(self._tenant) == moment.head:
                    raise

    def existing(self, scene: str | None) -> View:
        """Like `view`, but a scene that holds nothing is an error."""
        view = self.view(scene)
        if scene is not None and not view.scenes:
            hint = did_you_mean(scene, self.scene_names())
            raise NotFoundError(f"There is no scene {scene!r}.{hint}")
        return view

    def scene_names(self) -> list[str]:
        """It indexes no scene, so it is quick in any memory."""
        moment = self._current()
        return sorted({*moment.hot, *moment.cold.scenes})

    def entries(self) -> Mapping[str, Entry]:
        return self._current().entries

    def renames(self) -> Renames:
        """It indexes nothing. While the store is down, they are as they were last read."""
        with suppress(StoreError):
            snapshot = self._store.read(self._tenant, Wanted(entries=[RENAMES_KEY]))
            self._renames = read_renames(snapshot.entries)
        return self._renames

    def committed(self, before: Head, commit: Commit) -> None:
        """Take in this process's own write, which saves reading it back. A writer never waits."""
        if commit.unset or commit.removed or any(e.key == TIERS_KEY for e in commit.entries):
            return
        if any(w.before and w.before.scene != w.stored.scene for w in commit.episodes):
            return
        if not self._lock.acquire(blocking=False):
            return
        try:
            follower, moment = self._follower, self._moment
            if follower and moment and moment.head == before and follower.backlog < _TOO_FAR_BEHIND:
                follower.apply([write.stored for write in commit.episodes], commit.entries)
                follower.seq = commit.head.seq
                self._moment = _Moment(commit.head, follower.scenes, moment.cold, follower.entries)
        finally:
            self._lock.release()

    def save_after_writing(self, episodes: int) -> None:
        """After many writes, so that no process's next question has to index them."""
        if episodes >= CHECKPOINT_AFTER:
            self.save()

    def save(self) -> None:
        """Bring the index on disk up to date, and wait for that."""
        if not self._background.run(Chore("checkpoint")):
            self.write_checkpoint()

    def write_checkpoint(self) -> None:
        """In this process. A cache that cannot be written only costs the next process time."""
        self._cold.current()  # It purges the cache of what has been erased.
        folder = IndexFolder(self._folder.folder, self._cold.after_save)
        with suppress(OSError):
            write_checkpoint(self._store, self._tenant, folder)

    def _scenes(self, moment: _Moment, scene: str | None) -> tuple[SceneView, ...]:
        if scene is not None and (exact := self._holding_episodes(moment, [scene])):
            return exact
        names = sorted({*moment.hot, *moment.cold.scenes})
        if scene is None:
            return self._holding_episodes(moment, names)
        alike = [name for name in names if name_key(name) == name_key(scene)]
        renamed = read_renames(moment.entries).scene(scene)
        return self._holding_episodes(moment, [*alike, renamed])[:1]

    def _holding_episodes(self, moment: _Moment, names: Iterable[str]) -> tuple[SceneView, ...]:
        views = []
        for name in names:
            hot = moment.hot[name].indexed().parts if name in moment.hot else ()
            parts = moment.cold.parts(name) + hot
            if not parts:
                continue
            view = self._views.get(name)
            if view is None or not view.is_of(parts):
                view = self._views[name] = SceneView(name, parts, self._background, view)
            views.append(view)
        return tuple(views)

    def _current(self) -> _Moment:
        """The question that finds a long backlog waits for a checkpoint, and holds up no other."""
        if not self._saving_backlog.locked():
            with suppress(_TooFarBehindError):
                return self._current_within(_TOO_FAR_BEHIND)
        if self._saving_backlog.acquire(blocking=False):
            try:
                self.save()
            finally:
                self._saving_backlog.release()
        else:
            with suppress(_TooFarBehindError):
                return self._current_within(_MOST_READ_MEANWHILE)
            with self._saving_backlog:
                pass  # The checkpoint has been written once the lock is free.
        return self._current_within(None)

    def _current_within(self, most_backlog: int | None) -> _Moment:
        head = self._store.head(self._tenant)
        with self._lock:
            if self._folder.has_changed():
                self._follower = None
            if self._follower is None or self._moment is None or self._moment.head != head:
                self._moment = self._caught_up(most_backlog)
            moment = self._moment
            is_due = not self._saving_backlog.locked() and self._is_checkpoint_due()
        if is_due and not self._background.start(Chore("checkpoint")):
            self.write_checkpoint()
        return moment

    def _is_checkpoint_due(self) -> bool:
        """Once for each stretch of changes, in case the last checkpoint could not be written."""
        changes = self._follower.backlog + self._follower.dropped if self._follower else 0
        if changes < self._next_checkpoint_at:
            return False
        self._next_checkpoint_at = changes + CHECKPOINT_AFTER
        return True

    def _caught_up(self, most_backlog: int | None) -> _Moment:
        try:
            return self._follow(most_backlog)
        except OtherHistoryError:
            self._folder.discard()
        try:
            return self._follow(most_backlog)
        except OtherHistoryError:
            raise _does_not_add_up(self._tenant) from None

    def _follow(self, most_backlog: int | None) -> _Moment:
        """A follower that fails halfway is dropped, and the next starts from the checkpoint."""
        follower, self._follower = self._follower, None

        def check_backlog() -> None:
            if most_backlog is not None and following.backlog >= most_backlog:
                raise _TooFarBehindError

        following = follower or Follower(self._store, self._tenant)
        if follower is None:
            restored = self._folder.restore(self._known_parts())
            following.start_from(restored.seq, restored.scenes)
            self._next_checkpoint_at = CHECKPOINT_AFTER
            for first, last in restored.lost:
                following.read_again(first, last, check_backlog)
        head = following.catch_up(check_backlog)
        cold = self._cold.state_of(following.entries)
        for name in self._views.keys() - following.scenes.keys() - set(cold.scenes):
            del self._views[name]
        self._follower = following
        return _Moment(head, following.scenes, cold, following.entries)

    def _known_parts(self) -> list[Part]:
        scenes = self._moment.hot.values() if self._moment else ()
        return [part for scene in scenes for part in scene.parts]


def read_hot_store(
    store: EpisodeStore, tenant: str
) -> tuple[list[StoredEpisode], Mapping[str, Entry]]:
    """Every hot episode and entry at one moment, from the store itself and not from a cache."""
    follower = Follower(store, tenant)
    try:
        follower.catch_up()
    except OtherHistoryError:
        raise _does_not_add_up(tenant) from None
    episodes = [stored for scene in follower.scenes.values() for stored in scene.pending.values()]
    return episodes, follower.entries


def _does_not_add_up(tenant: str) -> StoreError:
    return StoreError(
        f"Tenant {tenant!r} does not add up to its digest: episodes were removed or changed "
        "outside casegraph. Restore the store from a backup, or run "
        "`casegraph doctor --accept-changes`."
    )
