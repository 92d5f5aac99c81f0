"""The connection to Neo4j: timeouts, first-use schema, and the driver's errors turned into ours."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import neo4j
from neo4j import exceptions

from casegraph.cypher import query, statements
from casegraph.errors import (
    FormatVersionError,
    InvalidInputError,
    OutcomeUnknownError,
    StoreError,
    StoreUnavailableError,
)
from casegraph.graph_model.store import STORE_FORMAT
from casegraph.guarding import Guard, Pace, about_to_commit
from casegraph.settings import Settings

T = TypeVar("T")


class Neo4jClient:
    def __init__(self, url: str, settings: Settings, guard: Guard) -> None:
        if "@" in url:
            raise InvalidInputError(
                "CASEGRAPH_GRAPH_URL must not hold credentials. Use CASEGRAPH_GRAPH_USER and CASEGRAPH_GRAPH_PASSWORD."
            )
        self.url = url
        self._database = settings.graph_database
        self._guard = guard
        self._planned: set[Hashable] = set()
        self._prepared = False
        password = settings.graph_password
        try:
            if not url.startswith(("bolt", "neo4j")) or not urlsplit(url).hostname:
                raise ValueError("it needs a bolt or neo4j scheme, and a host")
            self._driver = neo4j.GraphDatabase.driver(
                url,
                auth=(settings.graph_user, password.get_secret_value()) if password else None,
                telemetry_disabled=True,
                notifications_min_severity="OFF",
                connection_timeout=guard.longest,
                connection_acquisition_timeout=guard.longest,
                max_transaction_retry_time=1,
            )
        except (exceptions.ConfigurationError, ValueError) as error:
            raise InvalidInputError(
                f"CASEGRAPH_GRAPH_URL is not a Neo4j address such as bolt://127.0.0.1:7687: {error}"
            ) from None

    def transaction(self, work: Callable[[neo4j.ManagedTransaction], T], pace: Pace, shape: Hashable) -> T:
        """Run `work` on the cluster's writer, which alone is sure to have every acknowledged write."""

        def committed(tx: neo4j.ManagedTransaction) -> T:
            result = work(tx)
            about_to_commit()
            return result

        return self._guarded(lambda: self._execute(committed), pace, shape)

    def one(self, name: str, **parameters: Any) -> neo4j.Record:
        """A statement that writes."""
        return self.transaction(lambda tx: tx.run(query(name), parameters).single(strict=True), "write", name)

    def read(self, names: tuple[str, ...], parameters: dict[str, Any], pace: Pace = "read") -> neo4j.Record:
        """A statement that only reads. It commits by itself, which saves a round trip."""
        text = neo4j.Query(query(*names), timeout=self._guard.longest)

        def once() -> neo4j.Record:
            with self._driver.session(database=self._database) as session:
                return session.run(text, parameters).single(strict=True)

        def run() -> neo4j.Record:
            with self._translated():
                try:
                    return once()
                except (exceptions.DriverError, exceptions.TransientError):
                    # The driver retries only whole transactions, as after a pooled connection has died.
                    return self._execute(lambda tx: tx.run(query(*names), parameters).single(strict=True))

        return self._guarded(run, pace, names)

    def close(self) -> None:
        self._driver.close()

    def _guarded(self, run: Callable[[], T], pace: Pace, shape: Hashable) -> T:
        """The server plans a statement at its first use, which can take seconds, so that use counts as bulk."""
        if not self._prepared:
            self._guard.call(self._prepare, pace, self._driver.verify_connectivity)
        patient = pace == "bulk" or shape not in self._planned
        result = self._guard.call(run, pace, self._driver.verify_connectivity if patient else None)
        self._planned.add(shape)
        return result

    def _execute(self, work: Callable[[neo4j.ManagedTransaction], T]) -> T:
        with self._translated(), self._driver.session(database=self._database) as session:
            return session.execute_write(neo4j.unit_of_work(timeout=self._guard.longest)(work))

    def _prepare(self) -> None:
        def run(text: str) -> list[neo4j.Record]:
            return self._execute(lambda tx: list(tx.run(text, version=STORE_FORMAT)))

        found = run(query("format"))[0]["version"]
        if found is not None and found > STORE_FORMAT:
            raise FormatVersionError(
                f"Neo4j at {self.url} has format {found}, and this casegraph reads up to {STORE_FORMAT}. "
                "Upgrade casegraph."
            )
        if found is None:
            for statement in statements("schema"):
                try:
                    run(statement)
                except StoreError:
                    # Another process may be creating the same rule; once it has, the statement is a no-op.
                    run(statement)
        elif found < STORE_FORMAT:
            run(query("restamp"))
        self._prepared = True

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except exceptions.IncompleteCommit as error:
            raise OutcomeUnknownError(
                f"Neo4j at {self.url} did not answer a commit. Repeat the write with the same id."
            ) from error
        except exceptions.AuthError as error:
            raise StoreError(
                f"Neo4j at {self.url} refused the login. Check CASEGRAPH_GRAPH_USER and CASEGRAPH_GRAPH_PASSWORD."
            ) from error
        except (exceptions.DriverError, exceptions.TransientError) as error:
            raise StoreUnavailableError(
                f"Neo4j at {self.url} is not answering. Start it (`casegraph neo4j up`) or check CASEGRAPH_GRAPH_URL."
            ) from error
        except exceptions.Neo4jError as error:
            kind = (
                StoreUnavailableError if "Timed" in str(error.code) or "LockClient" in str(error.code) else StoreError
            )
            raise kind(f"Neo4j at {self.url} failed: {error.message}") from error
