"""Deletion, for mistakes. It lays no tombstone and lifts none, so the id may be used again."""

import uuid
from collections.abc import Sequence

import numpy as np

from casegraph.cold_storage import manifest
from casegraph.cold_storage.manifest import DELETION_PREFIX, Tombstones, sorted_keys
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.pins import PINS_KEY, pinned, set_pins
from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key
from casegraph.core.names import spelling_among
from casegraph.core.validation import Model, checked
from casegraph.errors import InvalidInputError, NotFoundError, did_you_mean
from casegraph.facts.corrections import FactCorrections
from casegraph.facts.writer import Roles
from casegraph.graph_model.duplicates import followed, holder_of, merged_ids
from casegraph.graph_model.models import Episode
from casegraph.graph_model.renames import without_scene
from casegraph.recording.curating import curate
from casegraph.recording.draft import Draft
from casegraph.stores.paging import in_batches
from casegraph.stores.store import Wanted, hot_episodes
from casegraph.upkeep.changes import Change, ChangeLog
from casegraph.upkeep.holders import Holder
from casegraph.upkeep.renamer import change_renames, holds_scene
from casegraph.upkeep.selectors import ChosenId, ChosenName


class _Choice(Model):
    episode: ChosenId | None = None
    scene: ChosenName | None = None
    fact: ChosenId | None = None


class Deleter:
    """`holders` are purged in their order, as in an erasure."""

    def __init__(
        self, mover: Mover, holders: Sequence[Holder], facts: FactCorrections, log: ChangeLog
    ) -> None:
        self._mover = mover
        self._writer = mover.writer
        self._index = mover.writer.index
        self._holders = holders
        self._facts = facts
        self._log = log

    def delete(
        self, episode: str | None, scene: str | None, fact: str | None, roles: Roles
    ) -> Change:
        choice = checked(_Choice, {"episode": episode, "scene": scene, "fact": fact})
        if [episode, scene, fact].count(None) != 2:
            raise InvalidInputError("Name exactly one of an episode, a scene and a fact.")
        if choice.episode:
            return self._delete_episode(choice.episode)
        if choice.scene:
            return self._delete_scene(choice.scene)
        return self._delete_fact(str(choice.fact), roles)

    def _delete_episode(self, id: str) -> Change:
        found = self._writer.read(Wanted([id]))
        if not found.snapshot.episodes and not self._log.unfinished("delete episode", id):
            if found.erased:
                raise NotFoundError(f"Episode {id!r} was erased for good. Deleting cannot undo it.")
            raise NotFoundError(f"There is no episode {id!r}, so nothing was deleted.")
        episode = found.episode(id)
        if episode and episode.duplicate_of:
            self._check_marker(episode)
        change = self._log.begin("delete episode", id)
        self._remove(change, [*self._markers_of(episode), id], scene=None)
        return self._purge(change)

    def _check_marker(self, marker: Episode) -> None:
        """Without it, its row could be imported again, and an erasure would miss its steps."""
        holder = holder_of(marker, self._writer.episode)
        if holder:
            raise InvalidInputError(
                f"Episode {marker.id!r} was merged into {holder.id!r}, which holds its steps. "
                "Delete that one, and both go."
            )
        target = followed(marker, self._writer.episode).duplicate_of
        if target and self._writer.read(Wanted([target])).erased:
            raise InvalidInputError(
                f"Episode {marker.id!r} was merged into {target!r}, and its steps were erased "
                "with that one. Erase it too."
            )

    def _markers_of(self, episode: Episode | None) -> list[str]:
        """Its merged duplicates. Left behind, they would stop their rows from being imported."""
        if episode is None:
            return []
        merged = merged_ids(episode)
        found = self._writer.read(Wanted(merged))
        markers = (found.episode(id) for id in merged)
        members = {episode.id, *merged}
        return [each.id for each in markers if each and each.duplicate_of in members]

    def _delete_scene(self, given: str) -> Change:
        """A former name does not choose the scene that has replaced it."""
        names = self._index.scene_names()
        scene = spelling_among(given, names)
        if not holds_scene(self._index, scene):
            interrupted = [
                change.subject
                for change in self._log.all()
                if change.kind == "delete scene" and change.subject and not change.finished
            ]
            scene = spelling_among(given, interrupted)
            if scene not in interrupted:
                hint = did_you_mean(given, names)
                raise NotFoundError(f"There is no scene {given!r}, so nothing was deleted.{hint}")
        change = self._log.begin("delete scene", scene)
        while holds_scene(self._index, scene):
            held = self._index.view(scene).scenes
            self._remove(change, [listed.id for each in held for listed in each.listing()], scene)
        curate(self._writer, lambda curation: without_scene(curation, scene))
        change_renames(self._writer, lambda renames: renames.without_scene(scene))
        return self._purge(change)

    def _delete_fact(self, id: str, roles: Roles) -> Change:
        if not self._facts.holds(id, roles) and not self._log.unfinished("delete fact", id):
            raise NotFoundError(f"There is no fact {id!r}, so nothing was deleted.")
        change = self._log.begin("delete fact", id)
        self._facts.delete(id, roles)
        return self._log.finish(change, facts=1)

    def _remove(self, change: Change, ids: Sequence[str], scene: str | None) -> None:
        """Each transaction notes its keys, by which every process purges its caches."""

        def remove(draft: Draft) -> None:
            # Since they were chosen, episodes may have moved to another scene.
            held = draft.snapshot.episodes.values()
            doomed = [stored.id for stored in held if scene in (None, stored.scene)]
            if not doomed:
                return
            for id in doomed:
                draft.remove(id)
            keys = [id_key(id) for id in doomed]
            set_pins(draft, pinned(draft.snapshot.entries) - set(keys))
            noted = Tombstones.of(change.id, keys)
            draft.set(DELETION_PREFIX + uuid.uuid4().hex, noted.model_dump_json())
            manifest.record(draft)

        def write(batch: Sequence[str]) -> None:
            self._writer.write(Wanted(batch, entries=[PINS_KEY]), remove)

        for _ in in_batches(ids, write):
            pass

    def _purge(self, change: Change) -> Change:
        """An episode that has been imported again meanwhile keeps its tasks and notes."""
        state = self._mover.tier.current()
        keys = sorted_keys(each for each in state.deletions.values() if each.erasure == change.id)
        hot = hot_episodes(self._writer.store, self._writer.tenant)
        present = [id_key(stored.id) for stored in hot]
        present += [int(keys[found.key_position]) for found in state.live_rows(keys)]
        gone = np.setdiff1d(keys, np.array(present, np.int64))
        for holder in self._holders:
            holder.erase(Erasure("deletion", gone, change.started))
        return self._log.finish(change, episodes=len(keys))
