"""`memory.tiers`: moving episodes between the hot store and cold files."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from casegraph.cold_storage import sweeper
from casegraph.cold_storage.compaction import compact
from casegraph.cold_storage.rebalancing import Rebalanced, rebalance
from casegraph.core.validation import Model
from casegraph.facade.parts import WiredParts
from casegraph.recording.importer import Progress, no_progress
from casegraph.upkeep import inventory, retention
from casegraph.upkeep.inventory import LiveFile as LiveFile
from casegraph.upkeep.inventory import Stats as Stats
from casegraph.upkeep.receipts import Receipt
from casegraph.upkeep.selectors import chosen_ids


class Swept(Model):
    deleted: int
    unknown: tuple[str, ...]
    erasures_finished: int


class Tiers:
    def __init__(self, parts: WiredParts) -> None:
        self._parts = parts
        self._mover = parts.mover
        self._reference_window = timedelta(days=parts.settings.reference_days)

    def rebalance(self, *, dry_run: bool = False, progress: Progress = no_progress) -> Rebalanced:
        """Move to the cold tier what need not be hot, and bring back what is often used."""
        often_used = self._parts.references.often_used(self._reference_window)
        return rebalance(self._mover, often_used, self._parts.settings, dry_run, progress)

    def restore(
        self,
        ids: str | Iterable[str] = (),
        *,
        scene: str | None = None,
        since: datetime | str | None = None,
        pin: bool = False,
    ) -> int:
        """Bring episodes back to the hot store, and return how many were cold.

        Only a pin keeps them there.
        """
        chosen = chosen_ids(self._parts.writer, self._parts.index, ids, scene, since)
        return len(self._mover.restore(chosen, pin=pin))

    def unpin(
        self,
        ids: str | Iterable[str] = (),
        *,
        scene: str | None = None,
        since: datetime | str | None = None,
    ) -> None:
        """Let episodes go cold again."""
        self._mover.unpin(chosen_ids(self._parts.writer, self._parts.index, ids, scene, since))

    def compact(self, progress: Progress = no_progress) -> int:
        """Join small cold files and drop dead rows, and return how many files were replaced."""
        return compact(self._mover, progress)

    def sweep(self) -> Swept:
        """Finish interrupted erasures, and delete the files and log entries whose time is up."""
        parts = self._parts
        finished = parts.eraser.resume()
        grace = timedelta(hours=parts.settings.sweep_hours)
        deleted = sweeper.sweep(self._mover, grace) + parts.window_upkeep.sweep(grace)
        unknown = sweeper.unknown_files(self._mover)
        parts.cold.purge()
        parts.references.expire(self._reference_window)
        parts.tasks.sweep()
        parts.access_log.expire()
        parts.scorecard.expire()
        parts.first_diagnoses.sweep()
        return Swept(deleted=deleted, unknown=tuple(unknown), erasures_finished=len(finished))

    def abandon(self, path: str) -> int:
        """Give up a missing or corrupt cold file, or window of telemetry, that has no backup.

        Returns how many episodes are lost with it.
        """
        name = str(path).replace("\\", "/")
        if self._parts.windows.abandon(name):
            return 0
        file = self._mover.abandon(name)
        self._parts.models.discard(file.partition.scene)
        return file.live_rows

    def retain(self) -> Receipt | None:
        """Erase the resolved, unpinned episodes that the retention settings no longer allow.

        Those that are older than `telemetry_days` lose only their raw telemetry.
        """
        parts = self._parts
        receipt = retention.retain(parts.index, parts.eraser, parts.settings, parts.clock())
        if parts.settings.telemetry_days is not None:
            parts.window_upkeep.expire(parts.settings.telemetry_days)
        return receipt

    def files(self) -> Sequence[LiveFile]:
        """The live cold files and their dead rows, for reading them with other tools."""
        return inventory.live_files(self._parts.cold)

    def sizes(self) -> inventory.Sizes:
        """How many episodes each tier holds. Unlike `stats`, it reads none of them."""
        return inventory.sizes(self._parts.index, self._parts.cold)

    def stats(self) -> Stats:
        """How much each tier holds."""
        return inventory.stats(self._mover)
