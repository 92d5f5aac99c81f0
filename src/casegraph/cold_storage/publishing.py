"""How a new cold file comes to count.

It is registered as pending, written and read back. One locked transaction then makes it live.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Self

from casegraph.cold_storage import manifest
from casegraph.cold_storage.files import Encoded
from casegraph.cold_storage.folder import partial_path
from casegraph.cold_storage.manifest import FILE_PREFIX, ColdFile, Partition, file_in
from casegraph.cold_storage.tier import ColdTier
from casegraph.core.values import Clock
from casegraph.errors import OutcomeUnknownError, StoreError
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted

Approval = Callable[[Draft, ColdFile], ColdFile | None]
"""Runs under the lock. It returns the file's entry as it is to be recorded, or None to give up."""


class PendingFile:
    """A context manager. A file that has not been published by the end of the block is deleted.

    Read its rows inside the block: an erasure that they might miss then condemns the file.
    """

    def __init__(self, writer: Writer, tier: ColdTier, clock: Clock, partition: Partition) -> None:
        self._writer = writer
        self._tier = tier
        self._clock = clock
        self._entry = manifest.pending_file(writer.tenant, partition, clock())
        self._is_published = False

    def __enter__(self) -> Self:
        self._tier.require_right_folder()
        entry = self._entry
        self._writer.write(Wanted(entries=[entry.key]), lambda draft: manifest.record(draft, entry))
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_published:
            return
        # If this fails too, the sweep finds the file.
        with suppress(StoreError, OSError):
            entry = self._condemn()
            if entry is None or entry.state == "dead":
                self._tier.files.folder.delete(self._entry.path)
                self._tier.files.folder.delete(partial_path(self._entry.path))

    def publish(
        self, content: Encoded | None, wanted: Wanted, approve: Approval, *, hot_only: bool
    ) -> ColdFile | None:
        """The recorded entry, or None if it was not approved. No content makes no file."""
        pending = self._entry
        try:
            written = self._tier.files.write(pending, content) if content else pending
        except StoreError:
            was_condemned = self._tier.current().files.get(pending.id) != pending
            if was_condemned:
                return None
            raise

        def change(draft: Draft) -> ColdFile | None:
            if file_in(draft, pending.id) != pending:
                return None
            approved = approve(draft, written)
            if approved is not None:
                manifest.record(draft, approved)
            return approved

        wanted = replace(wanted, entries=[*wanted.entries, pending.key])
        try:
            recorded = self._writer.transact(wanted, change, hot_only=hot_only)
        except OutcomeUnknownError:
            # The manifest settles it. A commit that has not landed by now never will.
            recorded = self._condemn()
            if recorded is None or recorded.state == "dead":
                raise
        self._is_published = recorded is not None
        return recorded

    def _condemn(self) -> ColdFile | None:
        """Turn the file dead if it is still pending, and return its entry as it now is."""
        entries = condemn(self._writer, self._clock, [self._entry.id], _is_pending)
        return entries[0] if entries else None


def condemn(
    writer: Writer, clock: Clock, ids: Collection[str], is_doomed: Callable[[ColdFile], bool]
) -> list[ColdFile]:
    """Turn the doomed among these files dead, after which no mover can commit them.

    Returns the entries of all of them, as they now are.
    """

    def change(draft: Draft) -> list[ColdFile]:
        entries = [file_in(draft, id) for id in ids]
        files = [file for file in entries if file is not None]
        dead = [file.as_dead(clock()) for file in files if is_doomed(file)]
        spared = [file for file in files if not is_doomed(file)]
        if dead:
            manifest.record(draft, *dead)
        return dead + spared

    if not ids:
        return []
    return writer.write(Wanted(entries=[FILE_PREFIX + id for id in ids]), change)


def _is_pending(file: ColdFile) -> bool:
    return file.state == "pending"
