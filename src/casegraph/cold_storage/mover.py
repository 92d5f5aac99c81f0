"""Moves episodes between the tiers, and between cold files. Each move is one transaction."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from casegraph.cold_storage import manifest, publishing
from casegraph.cold_storage.files import encoded
from casegraph.cold_storage.folder import reaching
from casegraph.cold_storage.manifest import (
    ColdFile,
    Partition,
    file_id_of,
    file_in,
    tenant_folder,
)
from casegraph.cold_storage.pins import PINS_KEY, pinned, set_pins
from casegraph.cold_storage.publishing import PendingFile
from casegraph.cold_storage.tier import ColdTier
from casegraph.core.keys import id_key
from casegraph.core.values import Clock
from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId, read_embedder_id
from casegraph.errors import ColdFileError, ConflictError, NotFoundError
from casegraph.graph_model.models import Episode
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.paging import in_batches
from casegraph.stores.store import StoredEpisode, Wanted

Rows = list[StoredEpisode]

_RESTORE_BATCH = 500
"""By judgement. One transaction writes this many trajectories, and every writer waits for it."""


def partition_of(episode: Episode) -> Partition:
    return Partition(episode.scene, episode.time.year, episode.time.month)


class Mover:
    def __init__(self, writer: Writer, tier: ColdTier, clock: Clock) -> None:
        self.writer = writer
        self.tier = tier
        self.clock = clock

    def archive(
        self, partition: Partition, ids: Sequence[str], qualifies: Callable[[Episode], bool]
    ) -> int:
        """Move those of these hot episodes that still qualify, and return how many moved."""

        def belongs(stored: StoredEpisode) -> bool:
            episode = stored.episode()
            return qualifies(episode) and partition_of(episode) == partition

        with self.pending(partition) as pending:
            hot = self.writer.store.read(self.writer.tenant, Wanted(ids)).episodes
            rows = [hot[id] for id in sorted(hot) if belongs(hot[id])]
            if not rows:
                return 0
            wanted = Wanted([stored.id for stored in rows], entries=[EMBEDDER_KEY, PINS_KEY])
            approve = partial(_take_from_hot, rows)
            live = pending.publish(encoded(rows), wanted, approve, hot_only=True)
        return live.live_rows if live else 0

    def rewrite(
        self,
        files: Sequence[ColdFile],
        change: Callable[[Rows], Rows] = lambda rows: rows,
        into: Partition | None = None,
    ) -> bool:
        """Replace files of one partition with one that has their live rows.

        `into` is its partition, if that is another. False if any of them changes meanwhile.
        """

        def approve(draft: Draft, new: ColdFile) -> ColdFile | None:
            if any(file_in(draft, old.id) != old for old in files):
                return None
            manifest.record(draft, *(old.as_retired(self.clock()) for old in files))
            if new.rows:
                return new
            # No file was written, and none will be, so its entry may go at the next sweep.
            return new.changed(state="live").as_dead(self.clock())

        with self.pending(into or files[0].partition) as pending:
            kept = self.tier.reading(lambda _: self._live_rows(files))
            if kept is None:
                return False
            rows = change(sorted(kept, key=lambda stored: stored.id))
            wanted = Wanted(entries=[file.key for file in files])
            content = encoded(rows) if rows else None
            return pending.publish(content, wanted, approve, hot_only=True) is not None

    def restore(self, ids: Sequence[str], *, pin: bool = False) -> list[str]:
        """Bring these episodes to the hot store, and return those that were cold."""

        def change(draft: Draft) -> list[str]:
            for id in draft.cold:
                episode = draft.episode(id)
                if episode is not None:
                    draft.put(episode, force=True)
            if pin:
                keys = {id_key(id) for id in draft.snapshot.episodes}
                set_pins(draft, pinned(draft.snapshot.entries) | keys)
            return sorted(draft.cold)

        def restore_batch(batch: Sequence[str]) -> list[str]:
            return self.writer.write(Wanted(batch, entries=[PINS_KEY]), change)

        return [id for batch in in_batches(ids, restore_batch, _RESTORE_BATCH) for id in batch]

    def unpin(self, ids: Sequence[str]) -> None:
        keys = {id_key(id) for id in ids}

        def change(draft: Draft) -> None:
            set_pins(draft, pinned(draft.snapshot.entries) - keys)

        self.writer.write(Wanted(entries=[PINS_KEY]), change)

    def abandon(self, path: str) -> ColdFile:
        """Retire a live file that cannot be read, and return it as it was."""
        file = self.tier.current().live.get(file_id_of(path))
        if file is None:
            raise NotFoundError(
                f"{path} is not a live cold file. `casegraph verify` names those that are damaged."
            )
        with suppress(ColdFileError):
            self.tier.files.checked_bytes(file)
            raise ConflictError(f"{path} is sound, so it is kept.")

        retired = file.as_retired(self.clock())
        self.writer.write(Wanted(entries=[file.key]), lambda draft: manifest.record(draft, retired))
        return file

    def listing(self) -> list[str]:
        """The paths in the tenant's folder, whether the manifest knows them or not."""
        folder = self.tier.files.folder
        prefix = tenant_folder(self.writer.tenant)
        with reaching(folder, prefix):
            return folder.list(prefix)

    def condemn(self, is_doomed: Callable[[ColdFile], bool]) -> None:
        """Turn files dead, after which no mover can commit them."""
        ids = [file.id for file in self.tier.current().files.values() if is_doomed(file)]
        publishing.condemn(self.writer, self.clock, ids, is_doomed)

    def pending(self, partition: Partition) -> PendingFile:
        return PendingFile(self.writer, self.tier, self.clock, partition)

    def _live_rows(self, files: Sequence[ColdFile]) -> Rows | None:
        """None if any of the files is no longer as it was."""
        live = self.tier.current().live
        if any(live.get(file.id) != file for file in files):
            return None
        kept: Rows = []
        for file in files:
            if file.live_rows:
                rows = self.tier.files.read(file)
                kept += [stored for row, stored in enumerate(rows) if row not in file.dead]
        return kept


def embedder_in(draft: Draft) -> EmbedderId | None:
    return read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY))


def _take_from_hot(rows: Rows, draft: Draft, file: ColdFile) -> ColdFile | None:
    """An episode that was written to or pinned meanwhile stays hot, and its row is dead."""
    embedder = embedder_in(draft)
    is_reembedding = embedder is not None and not embedder.complete
    if is_reembedding:
        return None
    pins = pinned(draft.snapshot.entries)
    staying = []
    for row, stored in enumerate(rows):
        current = draft.snapshot.episodes.get(stored.id)
        is_unchanged = current is not None and current.stamp == stored.stamp
        if is_unchanged and id_key(stored.id) not in pins:
            draft.remove(stored.id)
        else:
            staying.append(row)
    if len(staying) == len(rows):
        return None
    return file.without(staying)
