"""Moves a whole tenant to other stores, and later removes the copy that it left behind."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from casegraph.core.validation import Model
from casegraph.errors import CasegraphError, ConflictError, InvalidInputError, NotFoundError
from casegraph.facade.parts import WiredParts
from casegraph.recording.importer import Progress
from casegraph.settings import Settings
from casegraph.telemetry.sources import Paths
from casegraph.upkeep.receipts import read_receipts
from casegraph.upkeep.transfer.census import Census
from casegraph.upkeep.transfer.destination import (
    Destination,
    addresses,
    changed_settings,
    destination_settings,
)
from casegraph.upkeep.transfer.holding import Holding, StoreName, hash_of
from casegraph.upkeep.transfer.hot_holdings import carry_counter
from casegraph.upkeep.transfer.journal import Journal
from casegraph.upkeep.transfer.mirror import Mirror, MovedPart

if TYPE_CHECKING:
    from casegraph.facade.transfer_sides import Side

_IN_WORDS: dict[StoreName, str] = {
    "graph": "hot store",
    "facts": "facts database",
    "working": "store of tasks",
    "cold": "cold folder",
    "home": "home",
}


class MoveReport(Model):
    tenant: str
    verified: bool
    """Whether the destination was read back and equals the source. Not so in a dry run."""
    parts: tuple[MovedPart, ...]
    shared: tuple[str, ...]
    """The stores that both sides use. What is in them is neither copied nor removed."""
    settings: dict[str, str | None]
    """What to change to use the destination, without passwords. None means to unset it."""


@dataclass(frozen=True)
class _Route:
    source: "Side"
    destination: "Side"
    shared: list[StoreName]
    journal: Journal
    census: Census

    def holdings(self, side: "Side") -> list[Holding]:
        return [each for each in side.holdings() if each.store not in self.shared]


def move(
    parts: WiredParts, to: Destination, paths: Paths | None, dry_run: bool, progress: Progress
) -> MoveReport:
    from casegraph.facade.transfer_sides import MODELS

    settings = _settings_at(parts, to, paths)
    with _opened(parts, settings, progress, may_write=not dry_run) as route:
        # Without a cold_url models are not published, so no erasure would look for them there.
        left = () if settings.cold_url else (MODELS,)
        source = [each for each in route.holdings(route.source) if each.part not in left]
        destination = [each for each in route.holdings(route.destination) if each.part not in left]
        mirror = Mirror(source, destination, route.census, route.journal, progress)
        route.census.take("source", source)
        if "graph" not in route.shared and not route.census.written("source"):
            raise NotFoundError(
                f"The tenant {settings.tenant!r} has nothing here, so nothing was moved. "
                "The source is the memory that the settings, --home and --tenant name."
            )
        mirror.survey_destination()
        _refuse_to_spread_a_clearing(route)
        route.source.check_cold_files()
        if dry_run:
            return _report(parts, settings, route, mirror.plan(), verified=False)
        moved = mirror.run()
        if "graph" not in route.shared:
            carry_counter(route.source.hot, route.destination.hot, settings.tenant)
            route.destination.handover().withdraw()
        route.destination.clear_remnants()
        route.journal.reach("verified")
        return _report(parts, settings, route, moved, verified=True)


def remove_moved(
    parts: WiredParts,
    to: Destination,
    paths: Paths | None,
    discard_changes: bool,
    progress: Progress,
) -> MoveReport:
    settings = _settings_at(parts, to, paths)
    with _opened(parts, settings, progress, may_write=True) as route:
        standing = route.journal.read()
        if standing is None or standing.stage == "copying":
            raise ConflictError(
                "No move to this destination has finished, so nothing was removed. Move first."
            )
        source = route.holdings(route.source)
        route.census.take("source", source)
        route.destination.check_cold_files()
        _refuse_to_remove_the_last_copy(route, discard_changes)
        if standing.stage == "verified":
            _compare_erasures(route, discard_changes)
        mirror = Mirror(source, (), route.census, route.journal, progress)
        mirror.check_removal(standing, discard_changes)
        if "cold" in route.shared and "graph" not in route.shared:
            route.source.handover().record()
        removed = mirror.remove_source(discard_changes)
        route.source.clear_remnants()
        return _report(parts, settings, route, removed, verified=True)


def _settings_at(parts: WiredParts, to: Destination, paths: Paths | None) -> Settings:
    if paths is None:
        raise InvalidInputError("Only Python and the command line move a tenant.")
    return destination_settings(parts.settings, to)


@contextmanager
def _opened(
    parts: WiredParts, settings: Settings, progress: Progress, *, may_write: bool
) -> Iterator[_Route]:
    # It loads SQLAlchemy, which is slow to import.
    from casegraph.facade.transfer_sides import Side, is_one_store

    here, there = addresses(parts.settings), addresses(settings)
    shared = [store for store in here if here[store] == there[store]]
    parts.flush()
    with ExitStack() as stack:
        stack.enter_context(_alone(parts.settings))
        if not may_write and not settings.home.exists():
            # Even reading an embedded store would create it.
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings = settings.model_copy(update={"home": scratch})
        source = stack.enter_context(closing(Side(parts.settings)))
        source.reach()
        with _naming_the_destination():
            destination = stack.enter_context(closing(Side(settings)))
            destination.reach()
            if may_write:
                shared = [
                    store
                    for store in here
                    if store in shared or is_one_store(store, source, destination)
                ]
        if len(shared) == len(here):
            raise InvalidInputError("The destination is the source itself, so nothing was done.")
        # The journal is in the destination's hot store, so that one's address is not needed.
        ends = [
            (here[store], None if store == "graph" else there[store])
            for store in here
            if store not in shared
        ]
        journal = Journal(destination.hot, settings.tenant, route=hash_of(*ends))
        census = stack.enter_context(closing(Census(progress)))
        yield _Route(source, destination, shared, journal, census)


@contextmanager
def _alone(source: Settings) -> Iterator[None]:
    """Two moves at once would each take the other's work for a stranger's writes."""
    name = hash_of(source.tenant, *addresses(source).values())
    lock = FileLock(Path(tempfile.gettempdir()) / f"casegraph-move-{name}.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ConflictError("This tenant is being moved already. Wait for that to end.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _naming_the_destination() -> Iterator[None]:
    """A store's errors name its setting, which a user would take for the source's."""
    try:
        yield
    except CasegraphError as error:
        error.args = (f"At the destination, whose settings come from --to: {error}",)
        raise


def _refuse_to_spread_a_clearing(route: _Route) -> None:
    """Whoever erases the whole source after a move most likely means only the old copy."""
    standing = route.journal.read()
    if standing is None or standing.stage != "verified":
        return
    known = route.destination.entries()
    receipts = read_receipts(route.source.entries())
    if any(each.kind == "tenant" and each.key not in known for each in receipts):
        raise ConflictError(
            "The whole source was erased after it was moved, so nothing was done. "
            "To erase the destination too, run `casegraph erase --all` there."
        )


def _refuse_to_remove_the_last_copy(route: _Route, discard_changes: bool) -> None:
    """A store may have lost everything since the move, as Redis does without persistence.

    Single items are not looked for, as a destination in use changes and deletes them.
    """
    written = route.census.written("source")
    needed = {each.store for each in route.holdings(route.source) if each.part in written}
    # The home holds only the queue of facts, which empties by itself.
    for store in sorted(needed - {"home"}):
        holdings = [each for each in route.holdings(route.destination) if each.store == store]
        if any(item.mark for holding in holdings for item in holding.scan()):
            continue
        problem = (
            f"The destination's {_IN_WORDS[store]} has nothing of this tenant, so the source has "
            "the only copy, and nothing was removed."
        )
        # No use of a tenant empties its hot store: even an erasure leaves its receipt.
        if store == "graph":
            raise ConflictError(f"{problem} Check the address, or move again.")
        if not discard_changes:
            raise ConflictError(
                f"{problem} If it was all finished or deleted there, add --discard-changes."
            )


def _compare_erasures(route: _Route, discard_changes: bool) -> None:
    """Of those since the move. Both sides have the receipts of the earlier ones."""
    here, there = route.source.entries(), route.destination.entries()
    at_source = [each for each in read_receipts(here) if each.key not in there]
    at_destination = [each for each in read_receipts(there) if each.key not in here]
    if any(each.kind == "tenant" for each in at_destination):
        if discard_changes:
            return
        raise ConflictError(
            "The whole destination was erased after the move, so the source has the only copy, "
            "and nothing was removed. To delete that too, add --discard-changes."
        )
    repeated = {(each.kind, each.subject) for each in at_destination}
    # Whoever erases the whole source after a move means only the old copy.
    owed = {(each.kind, each.subject) for each in at_source if each.kind != "tenant"} - repeated
    if owed:
        raise ConflictError(
            "An owner or an episode was erased from the source after the move, and is still at "
            "the destination, so nothing was removed. Run the move again, or erase it there too."
        )


def _report(
    parts: WiredParts, settings: Settings, route: _Route, moved: list[MovedPart], *, verified: bool
) -> MoveReport:
    return MoveReport(
        tenant=settings.tenant,
        verified=verified,
        parts=tuple(moved),
        shared=tuple(_IN_WORDS[store] for store in route.shared),
        settings=changed_settings(parts.settings, settings),
    )
