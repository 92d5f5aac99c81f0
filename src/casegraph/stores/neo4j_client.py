"""Runs statements on Neo4j: within a deadline, in causal order, and again after a passing fault."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import neo4j
from neo4j.exceptions import DriverError, Neo4jError

from casegraph.core.guarding import Guard, Pace, about_to_commit
from casegraph.cypher import query
from casegraph.errors import StoreUnavailableError
from casegraph.settings import Settings
from casegraph.stores.neo4j_errors import connecting, explained, may_pass, refuses_bookmark
from casegraph.stores.neo4j_pool import Pool

T = TypeVar("T")

_PAUSES = (0, 0.2, 0.6)
"""Seconds before each further try. The first is at once, as a dead connection needs no waiting."""
_BOOKMARK_SECONDS = 10
"""An outage longer than an election may have been a restore from backup.

Neo4j would then wait a minute for the transactions of our bookmarks, which no longer exist.
"""


@dataclass
class Patience:
    """Whether a call may now outlast its timeout, for as long as the server answers pings."""

    granted: bool = False


class Transaction:
    def __init__(self, opened: neo4j.Transaction, planned: set[str], patience: Patience) -> None:
        self._opened = opened
        self._planned = planned
        self._patience = patience

    def run(self, text: str, given: Mapping[str, Any]) -> list[neo4j.Record]:
        if text not in self._planned:
            # The server plans a statement at its first use, which takes seconds when it is busy.
            self.take_longer()
        records = list(self._opened.run(text, given=given))
        self._planned.add(text)
        return records

    def take_longer(self) -> None:
        self._patience.granted = True


class Neo4jClient:
    """Every statement goes to the cluster's writer, which alone has every acknowledged write.

    A `database` of None is the user's home database.
    """

    def __init__(self, url: str, settings: Settings, guard: Guard) -> None:
        self.url = url
        self._guard = guard
        self._pool = Pool(url, settings, guard.longest)
        # With these, a newly elected writer first applies all that this process has seen.
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()
        self._answered_at = time.monotonic()
        self._planned: set[str] = set()

    def transaction(self, database: str | None, work: Callable[[Transaction], T], pace: Pace) -> T:
        """`work` may be called again after a passing fault, so it must have no outside effect."""

        def committed(tx: Transaction) -> T:
            result = work(tx)
            about_to_commit()
            return result

        return self._in_transaction(database, committed, pace, writes=True)

    def read(
        self, database: str | None, text: str, given: Mapping[str, Any], pace: Pace
    ) -> list[neo4j.Record]:
        """A statement that changes nothing, so that it is always safe to repeat."""
        if pace == "bulk" or text not in self._planned:
            return self._in_transaction(
                database, lambda tx: tx.run(text, given), pace, writes=False
            )
        # It commits by itself, which saves two round trips.
        timed = neo4j.Query(text, timeout=self._guard.longest)
        return self._call(database, lambda session, _: list(session.run(timed, given=given)), pace)

    def home_database(self, pace: Pace) -> str | None:
        def ask(session: neo4j.Session, patience: Patience) -> str | None:
            return session.run(query("format")).consume().database

        return self._call(None, ask, pace)

    def close(self) -> None:
        self._pool.discard()

    def _in_transaction(
        self, database: str | None, work: Callable[[Transaction], T], pace: Pace, *, writes: bool
    ) -> T:
        def run(session: neo4j.Session, patience: Patience) -> T:
            with session.begin_transaction(timeout=self._guard.longest) as opened:
                # Not before now, when the connection has proved to be alive.
                patience.granted = pace == "bulk"
                result = work(Transaction(opened, self._planned, patience))
                if not writes:
                    opened.rollback()
                return result

        return self._call(database, run, pace)

    def _call(
        self, database: str | None, work: Callable[[neo4j.Session, Patience], T], pace: Pace
    ) -> T:
        # The first login to a server that has just started is slow. Waiting for a bookmark
        # looks the same from here, and may never end.
        patience = Patience(granted=not self._planned and not self._has_bookmarks())
        waiting = True
        used: neo4j.Driver | None = None

        def attempt() -> T:
            nonlocal used
            with (
                connecting(),
                self._pool.driver() as used,
                used.session(database=database, bookmark_manager=self._bookmarks) as session,
            ):
                return work(session, patience)

        def retrying() -> T:
            pauses = list(_PAUSES)
            while True:
                try:
                    return attempt()
                except (DriverError, Neo4jError) as error:
                    self._recover(error, used)
                    if not (waiting and pauses and may_pass(error)):
                        raise explained(error, self.url) from error
                time.sleep(pauses.pop(0))

        try:
            result = self._guard.call(retrying, pace, lambda: self._ping(patience))
        except StoreUnavailableError:
            # A connection that was dropped in silence shows itself only as a timeout.
            if used:
                self._pool.discard(used)
            if time.monotonic() - self._answered_at > _BOOKMARK_SECONDS:
                self._forget_bookmarks()
            raise
        finally:
            waiting = False
        self._answered_at = time.monotonic()
        return result

    def _recover(self, error: DriverError | Neo4jError, used: neo4j.Driver | None) -> None:
        if isinstance(error, DriverError):
            self._pool.discard(used)
            # The server may have restarted, or another may have taken over, without our plans.
            self._planned.clear()
        elif refuses_bookmark(error):
            self._forget_bookmarks()

    def _has_bookmarks(self) -> bool:
        return bool(self._bookmarks.get_bookmarks())

    def _forget_bookmarks(self) -> None:
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()

    def _ping(self, patience: Patience) -> None:
        if not patience.granted:
            raise TimeoutError
        with self._pool.driver() as driver:
            driver.verify_connectivity()
