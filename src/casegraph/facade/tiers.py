"""`memory.tiers`: moving episodes between the hot store and cold files."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from casegraph.cold_storage import sweeper, upkeep
from casegraph.cold_storage.manifest import FIRINGS
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.pins import PINS_KEY, pinned, set_pins
from casegraph.cold_storage.references import References
from casegraph.cold_storage.upkeep import Rebalanced
from casegraph.core.keys import id_key
from casegraph.core.validation import Model, checked
from casegraph.core.values import GivenTime, microseconds
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.index.tenant import Index
from casegraph.learning.models import Models
from casegraph.recording.importer import Progress, no_progress
from casegraph.settings import Settings
from casegraph.stores.paging import in_batches
from casegraph.stores.store import Wanted, hot_episodes
from casegraph.upkeep import retention
from casegraph.upkeep.eraser import Eraser
from casegraph.upkeep.receipts import Receipt
from casegraph.upkeep.selectors import ChosenId, ChosenName


class Stats(Model):
    hot: int
    cold: int
    open: int
    pinned: int
    erased: int
    hot_bytes: int
    """Of records and vectors, without the store's own overhead."""
    cold_bytes: int
    cold_files: int
    dead_rows: int
    scenes: dict[str, dict[str, int]]


class LiveFile(Model):
    path: str
    dead_rows: tuple[int, ...]


class Swept(Model):
    deleted: int
    unknown: tuple[str, ...]
    erasures_finished: int


class _Choice(Model):
    ids: tuple[ChosenId, ...] = ()
    scene: ChosenName | None = None
    since: GivenTime | None = None


class Tiers:
    def __init__(
        self,
        mover: Mover,
        eraser: Eraser,
        index: Index,
        models: Models,
        references: References,
        settings: Settings,
        expiries: Sequence[Callable[[], object]],
    ) -> None:
        self._mover, self._eraser, self._index = mover, eraser, index
        self._models = models
        self._references, self._settings, self._expiries = references, settings, expiries

    def rebalance(self, *, dry_run: bool = False, progress: Progress = no_progress) -> Rebalanced:
        """Move to the cold tier what need not be hot, and bring back what is often used."""
        often = self._references.often_used(timedelta(days=self._settings.reference_days))
        return upkeep.rebalance(self._mover, often, self._settings, dry_run, progress)

    def restore(
        self,
        ids: str | Iterable[str] = (),
        *,
        scene: str | None = None,
        since: datetime | str | None = None,
        pin: bool = False,
    ) -> int:
        """Bring episodes back to the hot store, and return how many were cold. Only a pin keeps them there."""
        return len(self._mover.restore(self._chosen(ids, scene, since), pin=pin))

    def unpin(
        self,
        ids: str | Iterable[str] = (),
        *,
        scene: str | None = None,
        since: datetime | str | None = None,
    ) -> None:
        """Let episodes go cold again."""
        keys = set(map(id_key, self._chosen(ids, scene, since)))
        self._mover.writer.write(
            Wanted(entries=[PINS_KEY]),
            lambda draft: set_pins(draft, pinned(draft.snapshot.entries) - keys),
        )

    def compact(self, progress: Progress = no_progress) -> int:
        """Join small cold files and drop dead rows, and return how many files were replaced."""
        return upkeep.compact(self._mover, progress)

    def sweep(self) -> Swept:
        """Finish interrupted erasures, and delete the files and log entries whose time is up."""
        finished = self._eraser.resume()
        deleted = sweeper.sweep(self._mover, timedelta(hours=self._settings.sweep_hours))
        unknown = sweeper.unknown_files(self._mover)
        self._mover.tier.purge()
        self._references.expire(timedelta(days=self._settings.reference_days))
        for expire in self._expiries:
            expire()
        return Swept(deleted=deleted, unknown=tuple(unknown), erasures_finished=len(finished))

    def abandon(self, path: str) -> int:
        """Give up a missing or corrupt cold file that has no backup, and return how many episodes are lost with it."""
        file = self._mover.abandon(str(path).replace("\\", "/"))
        self._models.discard(file.partition.scene)
        return file.live_rows

    def retain(self) -> Receipt | None:
        """Erase the resolved, unpinned episodes that are older or more than the retention settings allow."""
        days, most = self._settings.retention_days, self._settings.retention_count
        if days is None and most is None:
            return None
        ids = retention.expired(self._index.view(), self._mover.clock(), days, most)
        return self._eraser.erase("retention", None, ids) if ids else None

    def files(self) -> Sequence[LiveFile]:
        """The live cold files and their dead rows, for reading them with other tools."""
        tier = self._mover.tier
        files = sorted(tier.current().live.values(), key=lambda file: file.path)
        return [
            LiveFile(path=tier.files.folder.locate(file.path), dead_rows=file.dead_rows)
            for file in files
        ]

    def stats(self) -> Stats:
        """How much each tier holds."""
        state, writer = self._mover.tier.current(), self._mover.writer
        scenes = {
            name: {"hot": 0, "cold": sum(file.live_rows for file in files)}
            for name, files in state.scenes.items()
        }
        size = unresolved = 0
        for stored in hot_episodes(writer.store, writer.tenant):
            scenes.setdefault(stored.scene, {"hot": 0, "cold": 0})["hot"] += 1
            size += len(stored.record) + len(stored.vectors)
            unresolved += stored.episode().cause is None
        return Stats(
            hot=sum(each["hot"] for each in scenes.values()),
            cold=sum(each["cold"] for each in scenes.values()),
            open=unresolved,
            pinned=len(pinned(self._mover.tier.entries())),
            erased=sum(len(e.keys) for e in state.tombstones.values() if e.erasure != FIRINGS),
            hot_bytes=size,
            cold_bytes=sum(file.size for file in state.live.values()),
            cold_files=len(state.live),
            dead_rows=sum(len(file.dead_rows) for file in state.live.values()),
            scenes={name: scenes[name] for name in sorted(scenes) if any(scenes[name].values())},
        )

    def _chosen(
        self, ids: str | Iterable[str], scene: str | None, since: datetime | str | None
    ) -> list[str]:
        choice = checked(
            _Choice, dict(ids=[ids] if isinstance(ids, str) else ids, scene=scene, since=since)
        )
        if bool(choice.ids) == bool(choice.scene or choice.since):
            raise InvalidInputError("Name episodes either by id, or by scene and time.")
        if choice.ids:
            return [id for batch in in_batches(choice.ids, self._existing) for id in batch]
        start = microseconds(choice.since) if choice.since else None
        scenes = self._index.existing(choice.scene).scenes
        return [listed.id for each in scenes for listed in each.listing(since=start)]

    def _existing(self, ids: Sequence[str]) -> list[str]:
        held = self._mover.writer.read(Wanted(ids)).snapshot.episodes
        missing = [id for id in ids if id not in held]
        if missing:
            raise NotFoundError(f"There is no episode {missing[0]!r}.")
        return list(held)
