"""Renames a scene or a condition.

One transaction makes the new name that of all later writes. The stored episodes then follow, so
running it again finishes one that was interrupted.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from casegraph.cold_storage.manifest import ColdFile
from casegraph.cold_storage.mover import Mover, Rows
from casegraph.cold_storage.state import ColdState
from casegraph.core.keys import id_key
from casegraph.core.names import name_key, spelling_among
from casegraph.errors import InvalidInputError, NotFoundError, did_you_mean
from casegraph.facts.corrections import FactCorrections
from casegraph.facts.models import EVERY_SCENE
from casegraph.graph_model import steps
from casegraph.graph_model.curation import CURATION_KEY, read_curation
from casegraph.graph_model.models import Episode
from casegraph.graph_model.renames import (
    RENAMES_KEY,
    Renames,
    read_renames,
    with_renamed_conditions,
    with_renamed_scene,
)
from casegraph.graph_model.spellings import ALL_KEYS, TENANT, by_name
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index
from casegraph.learning.models import Models
from casegraph.recording.draft import Draft
from casegraph.recording.naming import Naming, spelled_in
from casegraph.recording.writer import Writer
from casegraph.stores.paging import in_batches
from casegraph.stores.store import StoredEpisode, Wanted
from casegraph.upkeep.changes import Change, ChangeLog
from casegraph.upkeep.spellings import SpellingHolder

_EPISODES_IN_A_TRANSACTION = 500
"""By judgement: few enough that other writers do not wait long."""
_NAMES_AND_CURATION = Wanted(entries=[CURATION_KEY, *ALL_KEYS])

Revision = Callable[[Episode], Episode]
"""It returns the same object for an episode that needs no change."""


def holds_scene(index: Index, name: str) -> bool:
    """Whether there are episodes under exactly this name."""
    return _exactly(index, name) is not None


def change_renames(writer: Writer, change: Callable[[Renames], Renames]) -> None:
    writer.write(Wanted(entries=[RENAMES_KEY]), lambda draft: _changed(draft, change))


class Renamer:
    def __init__(
        self, mover: Mover, models: Models, facts: FactCorrections, log: ChangeLog
    ) -> None:
        self._mover = mover
        self._writer = mover.writer
        self._index = mover.writer.index
        self._models = models
        self._facts = facts
        self._log = log

    def rename_scene(self, old: str, new: str) -> Change:
        scenes = [name for name in self._index.scene_names() if holds_scene(self._index, name)]
        old, new = _meant("scene", old, new, scenes, read_renames(self._index.entries()).scenes)
        if name_key(EVERY_SCENE) in (name_key(old), name_key(new)):
            raise InvalidInputError(f"For facts, {EVERY_SCENE!r} means every scene. It is no name.")
        held = _exactly(self._index, old)

        def decide(draft: Draft) -> None:
            renames = _changed(draft, lambda before: before.with_scene(old, new, scenes))
            curation = with_renamed_scene(draft.curation, old, new)
            draft.set(
                CURATION_KEY, with_renamed_conditions(curation, new, renames).model_dump_json()
            )
            with spelled_in(draft) as spellings:
                spellings.hold("scene", [new], TENANT)
                for group in by_name(sorted(held.names) if held else ()):
                    spellings.hold("condition", group, new)
                for group in by_name(held.causes if held else ()):
                    spellings.hold("cause", group, new)

        change = self._log.begin("rename scene", old, new)
        episodes = self._carry_out(decide, [old, new])
        facts = self._facts.move_scene([old, new], new)
        return self._log.finish(change, episodes=episodes, facts=facts)

    def rename_condition(self, scene: SceneView, old: str, new: str) -> Change:
        names = set(scene.names)
        former = read_renames(self._index.entries()).conditions.get(scene.name, {})
        old, new = _meant("condition", old, new, sorted(names), former)

        def decide(draft: Draft) -> None:
            renames = _changed(draft, lambda was: was.with_condition(scene.name, old, new, names))
            curation = with_renamed_conditions(draft.curation, scene.name, renames)
            draft.set(CURATION_KEY, curation.model_dump_json())
            with spelled_in(draft) as spellings:
                spellings.hold("condition", [new], scene.name)

        change = self._log.begin("rename condition", old, new, scene.name)
        return self._log.finish(change, episodes=self._carry_out(decide, [scene.name]))

    def _carry_out(self, decide: Callable[[Draft], None], scenes: Sequence[str]) -> int:
        """Returns how many episodes changed."""
        Naming(self._writer).prepare()
        self._writer.write(_NAMES_AND_CURATION, decide)
        changed = sum(map(self._bring_into_line, scenes))
        for scene in scenes:
            self._models.discard(scene)
        SpellingHolder(self._writer, self._index).forget_unused()
        self._index.save_after_writing(changed)
        return changed

    def _bring_into_line(self, name: str) -> int:
        """Cold files are rewritten, so that a rename does not flood the hot store."""
        changed: set[str] = set()
        while scene := _exactly(self._index, name):
            revise = self._revision()
            stale = []
            for listed in scene.listing():
                episode = scene.episode(listed.place)
                if revise(episode) is not episode:
                    stale.append(listed)
            if not stale:
                break
            hot = [listed.id for listed in stale if listed.tier == "hot"]
            for _ in in_batches(hot, partial(self._revise_hot, revise), _EPISODES_IN_A_TRANSACTION):
                pass
            self._revise_cold(revise, [listed.id for listed in stale if listed.tier == "cold"])
            changed.update(listed.id for listed in stale)
        return len(changed)

    def _revision(self) -> Revision:
        entries = self._index.entries()
        renames = read_renames(entries)
        curation = read_curation(entries)

        def revise(episode: Episode) -> Episode:
            renamed = steps.with_aliases(renames.applied(episode), curation)
            return episode if renamed is episode else steps.revised(renamed)

        return revise

    def _revise_hot(self, revise: Revision, ids: Sequence[str]) -> None:
        def change(draft: Draft) -> None:
            for id in draft.snapshot.episodes:
                episode = draft.episode(id)
                if episode:
                    draft.put(revise(episode))

        self._writer.write(Wanted(ids), change)

    def _revise_cold(self, revise: Revision, ids: Sequence[str]) -> None:
        keys = np.array([id_key(id) for id in ids], np.int64)
        renames = read_renames(self._index.entries())

        def holding(state: ColdState) -> list[ColdFile]:
            return list({found.file.id: found.file for found in state.live_rows(keys)}.values())

        def revised(rows: Rows) -> Rows:
            return [_revised_row(stored, revise) for stored in rows]

        for file in self._mover.tier.reading(holding):
            partition = file.partition._replace(scene=renames.scene(file.partition.scene))
            self._mover.rewrite([file], revised, into=partition)


def _revised_row(stored: StoredEpisode, revise: Revision) -> StoredEpisode:
    episode = revise(stored.episode())
    return stored._replace(scene=episode.scene, record=episode.to_record())


def _exactly(index: Index, name: str) -> SceneView | None:
    return next((scene for scene in index.view(name).scenes if scene.name == name), None)


def _changed(draft: Draft, change: Callable[[Renames], Renames]) -> Renames:
    before = read_renames(draft.snapshot.entries)
    after = change(before)
    if after != before:
        draft.set(RENAMES_KEY, after.model_dump_json())
    return after


def _meant(
    kind: str, old: str, new: str, held: Sequence[str], former: dict[str, str]
) -> tuple[str, str]:
    """Both names as they are stored. Another spelling of the old name respells it."""
    old = old if old in former else spelling_among(old, [*held, *former])
    if name_key(new) != name_key(old):
        new = spelling_among(new, held)
    present = former.get(old, old)
    if present not in (old, new):
        raise InvalidInputError(f"The {kind} {old!r} is now named {present!r}. Use that name.")
    if old not in held and present == old:
        raise NotFoundError(f"There is no {kind} {old!r}.{did_you_mean(old, held)}")
    if old == new:
        raise InvalidInputError(f"The {kind} is already named {new!r}.")
    return old, new
