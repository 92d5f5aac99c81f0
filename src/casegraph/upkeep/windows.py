"""Looks after the raw windows of telemetry: orphans, expiry, erasure and verification."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice

import numpy as np

from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.pins import pinned
from casegraph.cold_storage.state import ColdState
from casegraph.cold_storage.sweeper import handover_of
from casegraph.cold_storage.tier import FILES_LOOKED_FOR
from casegraph.cold_storage.windows import GONE, WHOLE, Listed, Loaded, WindowFiles, spare_copies
from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key
from casegraph.core.skew import is_from_the_future
from casegraph.errors import ColdFileError
from casegraph.graph_model.models import Episode
from casegraph.graph_model.signals import WindowRef
from casegraph.index.tenant import read_hot_store
from casegraph.recording.importer import Progress
from casegraph.stores.store import Wanted

Named = Mapping[str, Sequence[WindowRef]]
"""The windows that episodes name, by the episode's id."""


class WindowUpkeep:
    part = "telemetry"

    def __init__(self, files: WindowFiles, mover: Mover) -> None:
        self._files = files
        self._mover = mover
        self._writer = mover.writer
        self._tier = mover.tier
        self._handover = handover_of(mover)

    def sweep(self, grace: timedelta) -> int:
        """Delete the files that no episode names, and return their count.

        `grace` only spares a writer from writing its file again. Without it, nothing is lost.
        """
        if self._handover.stands():
            return 0
        listed = self._files.listing()
        now = self._mover.clock()
        orphans = [each for each in self._orphans(listed) if _is_old(each, grace, now)]
        if orphans:
            self._files.start_generation(after=max(each.generation for each in orphans))
            # Until then, a writer could still name one of them.
            orphans = self._orphans(orphans)
        return self._files.delete(sorted({*orphans, *spare_copies(listed)}))

    def expire(self, days: float) -> None:
        """Give up the windows of resolved, unpinned episodes older than this."""
        oldest_kept = self._mover.clock() - timedelta(days=days)
        pins = pinned(self._tier.entries())
        whole = [each for each in self._files.listing() if each.suffix == WHOLE]
        due = {
            id_key(episode.id)
            for episode in self._episodes({each.episode_key for each in whole} - pins)
            if episode.cause is not None and episode.time < oldest_kept
        }
        expired = {(each.episode_key, each.id) for each in whole if each.episode_key in due}
        for episode_key, id in sorted(expired):
            self._files.give_up(episode_key, id)
        # An erasure that began meanwhile may have looked before the marks were there.
        self.erase(Erasure("past", self._tier.current().erased_keys, self._mover.clock()))

    def require_right_folder(self, ids: Sequence[str]) -> None:
        """Before an erasure. In another folder the episodes' windows would only seem gone."""
        found = self._writer.read(Wanted(ids))
        episodes = filter(None, map(found.episode, ids))
        named = ((episode.id, reference) for episode in episodes for reference in episode.windows)
        sample = list(islice(named, FILES_LOOKED_FOR))
        if any(self._files.has_file(*window) for window in sample):
            return
        for episode_id, reference in sample:
            if self._is_still_named(episode_id, reference):
                raise self._files.fault(episode_id, reference, "is missing, so it cannot be erased")

    def erase(self, erasure: Erasure) -> None:
        # A deleted episode may be on its way back, which only the sweep allows for.
        if erasure.kind != "deletion":
            self._files.delete(self._covered(erasure))
        if erasure.kind == "owner" and self._has_shared_orphans():
            self._handover.require_own_folder()
        if erasure.kind in ("owner", "tenant", "deletion"):
            # Nothing says whose an orphan is.
            self.sweep(timedelta(0))

    def inspect(self, erasure: Erasure) -> list[str]:
        return [
            f"{self._files.folder.locate(each.path)} is the telemetry of an erased episode; "
            "`casegraph jobs once sweep` deletes it."
            for each in self._covered(erasure)
        ]

    def faults(self, named: Named, progress: Progress) -> list[str]:
        """Reads every window, and describes those that are missing or damaged."""
        faults = []
        for done, (episode_id, references) in enumerate(named.items()):
            progress("Verifying telemetry", done, len(named))
            for reference in references:
                try:
                    self.as_it_is_now(episode_id, reference)
                except ColdFileError as error:
                    faults.append(str(error))
        return faults

    def orphan_notes(self) -> list[str]:
        return [
            f"{self._files.folder.locate(each.path)} is telemetry that no episode names. "
            "The sweep deletes it."
            for each in self._orphans(self._files.listing())
        ]

    def as_it_is_now(self, episode_id: str, reference: WindowRef) -> Loaded | None:
        """A window that was named a while ago. If it has since been erased or replaced, None."""
        try:
            return self._files.checked(episode_id, reference)
        except ColdFileError:
            if self._is_still_named(episode_id, reference):
                raise
            return None

    def with_whole_windows(self) -> Iterator[Episode]:
        """The episodes that still have raw telemetry."""
        listed = self._files.listing()
        return self._episodes({each.episode_key for each in listed if each.suffix == WHOLE})

    def _is_still_named(self, episode_id: str, reference: WindowRef) -> bool:
        episode = self._writer.episode(episode_id)
        return episode is not None and reference in episode.windows

    def _covered(self, erasure: Erasure) -> list[Listed]:
        listed = self._files.listing()
        covered = erasure.covers_keys([each.episode_key for each in listed])
        return [listed[position] for position in np.flatnonzero(covered)]

    def _has_shared_orphans(self) -> bool:
        return self._handover.is_folder_shared() and bool(self._unnamed(self._files.listing()))

    def _orphans(self, listed: Sequence[Listed]) -> list[Listed]:
        """None, if the other side of a move may name them."""
        unnamed = self._unnamed(listed)
        # Read last, as the note is written before a move removes any episode.
        return [] if unnamed and self._handover.stands() else unnamed

    def _unnamed(self, listed: Sequence[Listed]) -> list[Listed]:
        named = {
            (id_key(episode.id), reference.id)
            for episode in self._episodes({each.episode_key for each in listed})
            for reference in episode.windows
        }
        return [
            each
            for each in listed
            if (each.episode_key, each.id) not in named or each.suffix not in (WHOLE, GONE)
        ]

    def _episodes(self, keys: Collection[int]) -> Iterator[Episode]:
        """Those with these keys, from both tiers. None is missed for changing tier meanwhile."""
        wanted = set(keys)
        while wanted:
            hot, entries = read_hot_store(self._writer.store, self._writer.tenant)
            state = self._tier.state_of(entries)
            for stored in hot:
                if id_key(stored.id) in wanted:
                    wanted.remove(id_key(stored.id))
                    yield stored.episode()
            try:
                for episode in self._cold_episodes(state, wanted):
                    wanted.discard(id_key(episode.id))
                    yield episode
                return
            except ColdFileError:
                was_replaced = self._tier.current().stamp != state.stamp
                if not was_replaced:
                    raise

    def _cold_episodes(self, state: ColdState, keys: Iterable[int]) -> Iterator[Episode]:
        rows_by_file: dict[str, list[int]] = defaultdict(list)
        for found in state.live_rows(np.array(sorted(keys), np.int64)):
            rows_by_file[found.file.id].append(found.row)
        for file_id, rows in rows_by_file.items():
            for stored in self._tier.files.rows(state.live[file_id], sorted(rows)):
                yield stored.episode()


def _is_old(file: Listed, grace: timedelta, now: datetime) -> bool:
    return not grace or file.written + grace <= now or is_from_the_future(file.written, now)
