"""The database that holds the graph. At first use it is chosen, and given its schema and stamp."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import neo4j

from casegraph.core.guarding import Pace
from casegraph.cypher import query, statements
from casegraph.errors import FormatVersionError, StoreError, StoreUnavailableError
from casegraph.settings import FORMER_DATABASE
from casegraph.stores.neo4j_client import Neo4jClient, Transaction
from casegraph.stores.neo4j_errors import NoDatabaseError
from casegraph.stores.store import STORE_FORMAT

T = TypeVar("T")


class Neo4jDatabase:
    def __init__(self, client: Neo4jClient, name: str | None) -> None:
        self.client = client
        self.name = name
        self._prepared = False

    def transaction(self, work: Callable[[Transaction], T], pace: Pace) -> T:
        self._prepare(pace)
        return self.client.transaction(self.name, work, pace)

    def read(self, text: str, given: Mapping[str, Any], pace: Pace = "read") -> list[neo4j.Record]:
        self._prepare(pace)
        return self.client.read(self.name, text, given, pace)

    def _prepare(self, pace: Pace) -> None:
        """Each step may be repeated, so threads and processes may do this at the same time."""
        if self._prepared:
            return
        self.name = self.name or self._default_name(pace)
        version = self._stamp(self.name, pace)["version"]
        if version is None:
            self._create_schema()
        elif version < STORE_FORMAT:
            self._create_schema()
            self._change(query("restamp"))
        elif version > STORE_FORMAT:
            raise FormatVersionError(
                f"Neo4j at {self.client.url} has format {version}, "
                f"and this casegraph reads up to {STORE_FORMAT}. Upgrade casegraph."
            )
        self._prepared = True

    def _default_name(self, pace: Pace) -> str | None:
        """The user's home database, unless a graph was begun in format 1's default one."""
        home = self.client.home_database(pace)
        if home == FORMER_DATABASE:
            return home
        try:
            former = self._stamp(FORMER_DATABASE, pace)
        except NoDatabaseError:
            return home
        return FORMER_DATABASE if former["first_version"] == 1 else home

    def _stamp(self, database: str | None, pace: Pace) -> neo4j.Record:
        (stamp,) = self.client.read(database, query("format"), {}, pace)
        return stamp

    def _create_schema(self) -> None:
        for statement in statements("schema"):
            try:
                self._change(statement)
            except StoreUnavailableError:
                raise
            except StoreError:
                # Another process may have been creating the same rule. Now this does nothing.
                self._change(statement)

    def _change(self, statement: str) -> None:
        given = {"version": STORE_FORMAT}
        self.client.transaction(self.name, lambda tx: tx.run(statement, given), "bulk")
