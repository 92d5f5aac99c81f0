"""The two sides of a move, opened together, and the notes that tie them until it ends."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from casegraph.cold_storage.handover import OpenMove
from casegraph.errors import CasegraphError, ConflictError, InvalidInputError
from casegraph.facade.parts import WiredParts
from casegraph.recording.importer import Progress
from casegraph.settings import Settings
from casegraph.upkeep.transfer.census import Census
from casegraph.upkeep.transfer.destination import (
    addresses,
)
from casegraph.upkeep.transfer.holding import Holding, StoreName, hash_of
from casegraph.upkeep.transfer.journal import Journal

if TYPE_CHECKING:
    from casegraph.facade.transfer_sides import Side


@dataclass(frozen=True)
class Route:
    source: "Side"
    destination: "Side"
    shared: list[StoreName]
    journal: Journal
    census: Census

    def holdings(self, side: "Side") -> list[Holding]:
        return [each for each in side.holdings() if each.store not in self.shared]

    def turned_round(self) -> "Route":
        return replace(self, source=self.destination, destination=self.source)

    @property
    def shares_folder(self) -> bool:
        """Whether two hot stores name the files of one folder."""
        return "cold" in self.shared and "graph" not in self.shared

    def is_tied(self) -> bool:
        here, there = self.source.handover().open_move(), self.destination.handover().open_move()
        if here is None or there is None:
            return False
        return here.id == there.id and (here.side, there.side) == ("source", "destination")

    def tie(self) -> None:
        """Refuses a source that is tied to another. Where the hot store stays, there is one copy.

        The source's note comes last and goes first, so it never lacks its counterpart.
        """
        if self.is_tied():
            return
        self.source.handover().require_own_stores()
        if "graph" in self.shared or not set(self.shared) - {"home"}:
            return
        note = OpenMove(id=uuid.uuid4().hex, side="destination", shares_folder=self.shares_folder)
        self.destination.handover().open(note)
        self.source.handover().open(note.model_copy(update={"side": "source"}))

    def untie(self) -> None:
        if self.is_tied():
            self.source.handover().close()
        there = self.destination.handover().open_move()
        # It may by now be the source of a later move.
        if there and there.side == "destination" and "graph" not in self.shared:
            self.destination.handover().close()


@contextmanager
def opened(
    parts: WiredParts, settings: Settings, progress: Progress, *, may_write: bool
) -> Iterator[Route]:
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
        journal = Journal(
            destination.hot,
            settings.tenant,
            route=hash_of(*ends),
            keeps_hot_store="graph" in shared,
        )
        census = stack.enter_context(closing(Census(progress)))
        yield Route(source, destination, shared, journal, census)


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
