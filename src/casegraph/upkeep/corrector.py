"""Carries out a curator's corrections, and clears away what they have made stale."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.windows import WindowFiles
from casegraph.core.cache_files import array_files
from casegraph.core.erasure import Erasure
from casegraph.core.ids import new_id
from casegraph.core.keys import id_key
from casegraph.core.measuring import measured
from casegraph.errors import NotFoundError
from casegraph.graph_model import corrections, duplicates, steps
from casegraph.graph_model.curation import CURATION_KEY, Curation
from casegraph.graph_model.inputs import GivenCorrection, GivenEdit, accept
from casegraph.graph_model.models import Correction, CorrectionKind, Episode
from casegraph.graph_model.signals import WindowRef
from casegraph.graph_model.spellings import entry_keys
from casegraph.learning.models import Models
from casegraph.recording.draft import Draft
from casegraph.recording.naming import spelled_in
from casegraph.recording.recorder import Fields, Recorder
from casegraph.recording.windows import Brought, Fence, WindowFile
from casegraph.stores.paging import in_batches
from casegraph.stores.store import Wanted
from casegraph.upkeep.holders import Holder

_EPISODES_IN_A_TRANSACTION = 500
"""By judgement: few enough that other writers do not wait long."""


class _DuplicateChangedError(Exception):
    """It was written after its texts and telemetry were read."""


class Corrector:
    """`holders` are those that may keep an old version's words, and can erase it alone."""

    def __init__(
        self,
        recorder: Recorder,
        mover: Mover,
        windows: WindowFiles,
        models: Models,
        holders: Sequence[Holder],
        scrub_secrets: bool,
    ) -> None:
        self._recorder = recorder
        self._mover = mover
        self._writer = mover.writer
        self._windows = windows
        self._models = models
        self._holders = holders
        self._scrub = scrub_secrets

    @measured("episodic", "write")
    def edit(self, episode_id: str, fields: Fields) -> Episode:
        given = accept(GivenEdit, fields, scrub_secrets=self._scrub)
        correction = self._correction("edit", given)
        scales = self._recorder.scales_in(episode_id, given.conditions)

        def change(draft: Draft) -> tuple[Episode, Episode]:
            before = _held(draft, episode_id)
            known = before.decisions[steps.position_of(before, given.decision_id)].conditions
            with spelled_in(draft) as spellings:
                conditions = spellings.conditions(given.conditions, before.scene, known)
            respelled = given.model_copy(update={"conditions": scales.rescaled(conditions)})
            after = corrections.edit(before, respelled, correction)
            draft.put(after)
            return before, after

        self._recorder.naming.prepare()
        wanted = Wanted([episode_id], entries=entry_keys(conditions=given.conditions))
        before, after = self._writer.write(wanted, change, [given.text] if given.text else [])
        if after is not before:
            self._recorder.reflect_again(before, after, given.decision_id)
        # Even if nothing changed, so that repeating an edit finishes one that was cut short.
        self._relearn(after)
        if given.text or given.conditions or given.remove:
            self._purge_old_versions(episode_id)
        return self._recorder.get(episode_id)

    @measured("episodic", "write")
    def retract(self, episode_id: str, fields: Fields, by: str | None) -> str:
        """Its reason is kept in the retraction's own text."""
        correction = self._accepted("retraction", {"by": by})
        signed = {**fields, "agent": fields.get("agent") or by}
        retraction_id = self._recorder.retract(episode_id, signed, correction)
        self._relearn(self._recorder.get(episode_id))
        return retraction_id

    @measured("episodic", "write")
    def reopen(self, episode_id: str, fields: Fields) -> Episode:
        correction = self._accepted("reopening", fields)

        def change(draft: Draft) -> Episode:
            before = _held(draft, episode_id)
            draft.put(corrections.reopen(before, correction))
            return before

        self._relearn(self._writer.write(Wanted([episode_id]), change))
        return self._recorder.get(episode_id)

    @measured("episodic", "write")
    def merge(self, kept_id: str, duplicate_id: str, fields: Fields) -> Episode:
        correction = self._accepted("merge", fields)
        while True:
            kept, duplicate = self._recorder.get(kept_id), self._recorder.get(duplicate_id)
            if duplicate.duplicate_of == kept.id:
                break
            with suppress(_DuplicateChangedError):
                self._merge(kept, duplicate, correction)
        self._relearn(kept)
        # Erasing the kept episode would not reach what is still filed under the duplicate's id.
        key = id_key(duplicate.id)
        self._windows.delete([each for each in self._windows.listing() if each.episode_key == key])
        self._purge_old_versions(duplicate.id)
        return kept

    def split(
        self,
        scene: str,
        ids: Sequence[str],
        change: Callable[[Episode, Curation, Correction], Episode],
        given: GivenCorrection,
    ) -> int:
        """Gives these episodes of a scene other causes, and returns how many changed."""
        correction = self._correction("split", given)

        def apply(batch: Sequence[str], draft: Draft) -> int:
            changed = 0
            for before in filter(None, map(draft.episode, batch)):
                after = change(before, draft.curation, correction)
                draft.put(after)
                changed += after is not before
            return changed

        def write(batch: Sequence[str]) -> int:
            return self._writer.write(Wanted(batch, entries=[CURATION_KEY]), partial(apply, batch))

        changed = sum(in_batches(ids, write, _EPISODES_IN_A_TRANSACTION))
        if changed:
            self._models.discard(scene)
        return changed

    def _merge(self, kept: Episode, duplicate: Episode, correction: Correction) -> None:
        opening_id = new_id("d")
        # Whatever can be refused is refused before a file is written.
        duplicates.merged(kept, duplicate, opening_id, correction)
        marker = duplicates.marker(duplicate, kept.id, correction)

        def change(fence: Fence, draft: Draft) -> None:
            fence.check(draft)
            if draft.episode(duplicate.id) != duplicate:
                raise _DuplicateChangedError
            merged = duplicates.merged(_held(draft, kept.id), duplicate, opening_id, correction)
            draft.put(marker)
            draft.put(steps.with_aliases(merged, draft.curation))

        def commit(fence: Fence) -> None:
            wanted = Wanted([kept.id, duplicate.id], entries=[CURATION_KEY, *fence.entries])
            self._writer.write(wanted, partial(change, fence), [*duplicate.texts, marker.text])

        windows = [each for each in duplicate.windows if each not in kept.windows]
        self._windows.keep([self._copy(duplicate.id, each, kept.id) for each in windows], commit)

    def _copy(self, from_id: str, reference: WindowRef, to_id: str) -> WindowFile:
        window = self._windows.load(from_id, reference)
        if window is None:
            return WindowFile(to_id, reference.id, None)
        return Brought(window, reference).file(to_id)

    def _relearn(self, episode: Episode) -> None:
        """A stale model would go on serving, with the mistake in it, until its next refit."""
        if episode.cause:
            self._models.discard(episode.scene)

    def _purge_old_versions(self, episode_id: str) -> None:
        keys = np.array([id_key(episode_id)], np.int64)
        erasure = Erasure("episode", keys, self._mover.clock())
        for holder in self._holders:
            holder.erase(erasure)
        for path in self._mover.tier.cache_folder.holding(keys):
            array_files.remove(path)

    def _accepted(self, kind: CorrectionKind, fields: Fields) -> Correction:
        return self._correction(kind, accept(GivenCorrection, fields, scrub_secrets=self._scrub))

    def _correction(self, kind: CorrectionKind, given: GivenCorrection) -> Correction:
        by = given.by or self._recorder.actor()
        return Correction(kind=kind, by=by, time=self._mover.clock(), reason=given.reason)


def _held(draft: Draft, id: str) -> Episode:
    episode = draft.episode(id)
    if episode is None:
        raise NotFoundError(f"There is no episode {id!r}.")
    steps.refuse_if_merged(episode)
    return episode
