"""Moves between tiers. A file is registered, written and read back, and one locked transaction then makes it count."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from casegraph.cold_storage import manifest
from casegraph.cold_storage.folder import reaching
from casegraph.cold_storage.manifest import (
    FILE_PREFIX,
    ColdFile,
    Partition,
    file_id_of,
    file_in,
    tenant_folder,
)
from casegraph.cold_storage.pins import PINS_KEY, pinned, set_pins
from casegraph.cold_storage.tier import ColdTier
from casegraph.core.keys import id_key
from casegraph.core.values import Clock
from casegraph.embedding.vector_space import EMBEDDER_KEY, read_embedder_id
from casegraph.errors import (
    ColdFileError,
    ConflictError,
    NotFoundError,
    OutcomeUnknownError,
    StoreError,
)
from casegraph.graph_model.curation import CURATION_KEY
from casegraph.graph_model.models import Episode
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.paging import in_batches
from casegraph.stores.store import NewEpisode, StoredEpisode, TooLargeError, Wanted

Rows = list[StoredEpisode]

_RESTORE_BATCH = 500
"""One transaction writes this many trajectories, and every writer waits for it."""


def partition_of(episode: Episode) -> Partition:
    return Partition(episode.scene, episode.time.year, episode.time.month)


class Mover:
    def __init__(self, writer: Writer, tier: ColdTier, clock: Clock) -> None:
        self.writer = writer
        self.tier = tier
        self.clock = clock
        self._published: set[str] = set()

    def archive(
        self, partition: Partition, ids: Sequence[str], qualifies: Callable[[Episode], bool]
    ) -> int:
        """Move those of these hot episodes that still qualify, and are neither written to nor pinned meanwhile."""
        with self._pending(partition) as pending:
            hot = self.writer.store.read(self.writer.tenant, Wanted(ids)).episodes
            rows = [
                hot[id]
                for id in sorted(hot)
                if qualifies(e := hot[id].episode()) and partition_of(e) == partition
            ]

            def commit(draft: Draft, file: ColdFile) -> ColdFile | None:
                mark, pins = (
                    read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY)),
                    pinned(draft.snapshot.entries),
                )
                if mark and not mark.complete:
                    return None
                stay = []
                for row, stored in enumerate(rows):
                    now = draft.snapshot.episodes.get(stored.id)
                    if now and now.stamp == stored.stamp and id_key(stored.id) not in pins:
                        draft.remove(stored.id)
                    else:
                        stay.append(row)
                return file.without(stay) if len(stay) < len(rows) else None

            wanted = Wanted([stored.id for stored in rows], entries=[EMBEDDER_KEY, PINS_KEY])
            live = self._publish(pending, rows, wanted, commit, hot_only=True)
        return live.live_rows if live else 0

    def add(self, episodes: Sequence[NewEpisode]) -> bool:
        """Write new episodes of one partition straight to a file. False if an id is taken or an alias made by then."""
        first = episodes[0]
        with self._pending(Partition(first.scene, first.year, first.month)) as pending:
            ordered = sorted(episodes, key=lambda episode: episode.id)
            vectors, mark = self.writer.embed(
                [text for episode in ordered for text in episode.texts]
            )
            embedder = mark.fingerprint if mark else ""
            rows = [
                StoredEpisode(
                    e.id,
                    e.scene,
                    0,
                    0,
                    embedder,
                    e.record,
                    b"".join([vectors[text] for text in e.texts]),
                )
                for e in ordered
            ]

            def commit(draft: Draft, file: ColdFile) -> ColdFile | None:
                taken = draft.snapshot.episodes or draft.snapshot.decisions or draft.erased
                causes = {episode.cause for episode in ordered}
                renamed = any(
                    draft.curation.canonical(first.scene, cause or "") != cause for cause in causes
                )
                moved = mark and read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY)) != mark
                return None if taken or renamed or moved else file

            decisions = [id for episode in ordered for id in episode.later_decisions]
            wanted = Wanted(
                [episode.id for episode in ordered], decisions, [EMBEDDER_KEY, CURATION_KEY]
            )
            try:
                return self._publish(pending, rows, wanted, commit, hot_only=False) is not None
            except TooLargeError:
                # Only episodes that already exist are read, so ids are taken.
                return False

    def rewrite(
        self, files: Sequence[ColdFile], change: Callable[[Rows], Rows] = lambda rows: rows
    ) -> bool:
        """Replace files of one partition with one that has their live rows. False if any of them changes meanwhile."""
        with self._pending(files[0].partition) as pending:

            def read(state: object) -> Rows | None:
                if any(self.tier.current().live.get(file.id) != file for file in files):
                    return None
                return [
                    stored
                    for file in files
                    for row, stored in enumerate(
                        self.tier.files.read(file) if file.live_rows else ()
                    )
                    if row not in file.dead
                ]

            if (kept := self.tier.reading(read)) is None:
                return False

            def commit(draft: Draft, file: ColdFile) -> ColdFile | None:
                if any(file_in(draft, old.id) != old for old in files):
                    return None
                manifest.record(
                    draft, *(old.changed(state="retired", since=self.clock()) for old in files)
                )
                return file if file.rows else file.changed(state="live").as_dead(self.clock())

            rows = change(sorted(kept, key=lambda stored: stored.id))
            wanted = Wanted(entries=[file.key for file in files])
            return (
                self._publish(pending, rows, wanted, commit, hot_only=True, even_if_empty=True)
                is not None
            )

    def restore(self, ids: Sequence[str], *, pin: bool = False) -> list[str]:
        """Bring these episodes to the hot store, and return those that were cold."""

        def change(draft: Draft) -> list[str]:
            for id in draft.cold:
                if episode := draft.episode(id):
                    draft.put(episode, force=True)
            if pin:
                set_pins(
                    draft,
                    pinned(draft.snapshot.entries) | set(map(id_key, draft.snapshot.episodes)),
                )
            return sorted(draft.cold)

        def restore_batch(batch: Sequence[str]) -> list[str]:
            return self.writer.write(Wanted(batch, entries=[PINS_KEY]), change)

        return [id for batch in in_batches(ids, restore_batch, _RESTORE_BATCH) for id in batch]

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

        def change(draft: Draft) -> None:
            manifest.record(draft, file.changed(state="retired", since=self.clock()))

        self.writer.write(Wanted(entries=[file.key]), change)
        return file

    def listing(self) -> list[str]:
        with reaching(self.tier.files.folder, tenant_folder(self.writer.tenant)):
            return self.tier.files.folder.list(tenant_folder(self.writer.tenant))

    def condemn(
        self, doomed: Callable[[ColdFile], bool], ids: Collection[str] | None = None
    ) -> list[ColdFile]:
        """Turn files dead by compare-and-swap, after which no mover can commit them. Returns them as they now are."""
        ids = (
            [file.id for file in self.tier.current().files.values() if doomed(file)]
            if ids is None
            else ids
        )

        def change(draft: Draft) -> list[ColdFile]:
            files = [file for id in ids if (file := file_in(draft, id))]
            if dead := [file.as_dead(self.clock()) for file in files if doomed(file)]:
                manifest.record(draft, *dead)
            return [*dead, *(file for file in files if not doomed(file))]

        return (
            self.writer.write(Wanted(entries=[FILE_PREFIX + id for id in ids]), change)
            if ids
            else []
        )

    @contextmanager
    def _pending(self, partition: Partition) -> Iterator[ColdFile]:
        """Registered before anything is read for it, so that an erasure which it might miss will condemn it."""
        file = manifest.pending_file(self.writer.tenant, partition, self.clock())
        self.writer.write(Wanted(entries=[file.key]), lambda draft: manifest.record(draft, file))
        try:
            yield file
        finally:
            # If this fails too, the sweep finds the file.
            with suppress(StoreError, OSError):
                if file.id not in self._published and all(
                    each.state == "dead" for each in self.condemn(_is_pending, [file.id])
                ):
                    for path in (file.path, file.path.replace(".parquet", ".partial")):
                        self.tier.files.folder.delete(path)
            self._published.discard(file.id)

    def _publish(
        self,
        pending: ColdFile,
        rows: Rows,
        wanted: Wanted,
        commit: Callable[[Draft, ColdFile], ColdFile | None],
        *,
        hot_only: bool,
        even_if_empty: bool = False,
    ) -> ColdFile | None:
        if not rows and not even_if_empty:
            return None
        try:
            written = self.tier.files.write(pending, rows) if rows else pending
        except StoreError:
            if self.tier.current().files.get(pending.id) != pending:
                return None
            raise

        def change(draft: Draft) -> ColdFile | None:
            if file_in(draft, pending.id) == pending and (file := commit(draft, written)):
                manifest.record(draft, file)
                return file
            return None

        try:
            live = self.writer.transact(
                replace(wanted, entries=[*wanted.entries, pending.key]), change, hot_only=hot_only
            )
        except OutcomeUnknownError:
            # The manifest settles it. If the commit has not landed, condemning the file makes sure that it never will.
            live = next(iter(self.condemn(_is_pending, [pending.id])), None)
            if live is None or live.state == "dead":
                raise
        if live:
            self._published.add(pending.id)
        return live


def _is_pending(file: ColdFile) -> bool:
    return file.state == "pending"
