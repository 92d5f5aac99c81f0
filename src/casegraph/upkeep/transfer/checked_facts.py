"""A store of facts that takes no write once its tenant has moved out of it."""

from typing import TypeVar

from casegraph.core.guarding import Pace
from casegraph.facts.sql.store import Change, FactStore
from casegraph.sql.database import Database
from casegraph.upkeep.transfer.own_stores import StoresInUse

T = TypeVar("T")


class CheckedFactStore(FactStore):
    def __init__(self, database: Database, tenant: str, in_use: StoresInUse) -> None:
        super().__init__(database, tenant)
        self._in_use = in_use

    def transact(self, change: Change[T], pace: Pace) -> T:
        self._in_use.before_writing("facts")
        return super().transact(change, pace)
