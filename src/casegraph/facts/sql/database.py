"""Connections to the facts database, which is opened and brought up to date at its first use."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, Engine, exc, make_url

from casegraph.errors import InvalidInputError, OutcomeUnknownError, StoreError, StoreUnavailableError
from casegraph.facts.sql import migrations
from casegraph.facts.sql.backend import Backend
from casegraph.facts.sql.oracle import Oracle
from casegraph.facts.sql.postgresql import Postgresql
from casegraph.facts.sql.sqlite import Sqlite
from casegraph.graph_model import sqlite_file
from casegraph.guarding import Guard, Pace, about_to_commit
from casegraph.settings import Settings

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class DuplicateKeyError(StoreError):
    """A write broke a constraint, and was not applied."""


@dataclass
class _Pool:
    lock: threading.Lock = field(default_factory=threading.Lock)
    engine: Engine | None = None
    migrated: bool = False


class Database:
    def __init__(self, settings: Settings, guard: Guard | None = None) -> None:
        self._guard = guard or Guard("The facts database", settings)
        self._backend = _backend(settings)
        self._timeout = settings.bulk_timeout
        self._name = f"The facts database ({self._backend.kind} at {self._backend.place})"
        self._pools: dict[int, _Pool] = {}
        self.is_remote = not isinstance(self._backend, Sqlite)

    def timed(self, work: Callable[[], T], pace: Pace) -> T:
        """Run `work` within its deadline and behind the breaker. An embedded file needs neither."""
        if not self.is_remote:
            return work()
        if not self._pool().migrated:
            self._created()
            self._guard.call(self._engine, pace, self._ping)
        return self._guard.call(work, pace, self._ping if pace == "bulk" else None)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Not a snapshot: each statement sees all that was committed before it."""
        with self._connection(self._engine()) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits on leaving, and rolls back on any error."""
        with self._connection(self._engine()) as connection:
            self._backend.begin(connection)
            yield connection
            about_to_commit()
            self._commit(connection)

    def exists(self) -> bool:
        return not isinstance(self._backend, Sqlite) or self._backend.path.exists()

    def scrub(self) -> None:
        """Remove the traces of deleted rows from a SQLite file. A server's files are its administrator's."""
        if not self.is_remote and self.exists():
            with self.reading() as connection:
                sqlite_file.scrub(
                    cast(sqlite3.Connection, connection.connection.driver_connection), self._backend.place
                )

    def describe(self) -> str:
        """The kind, version and place. Raises StoreError for a server that cannot hold all of Unicode."""
        if not self.exists():
            return f"SQLite {sqlite3.sqlite_version} at {self._backend.place}"
        return self.timed(self._described, "read")

    def _described(self) -> str:
        with self.reading() as connection:
            self._backend.check(connection)
            version = ".".join(map(str, connection.dialect.server_version_info or ()))
        return f"{self._backend.kind} {version} at {self._backend.place}"

    def close(self) -> None:
        """Close the idle connections. The next use opens the database again."""
        pool = self._pools.pop(os.getpid(), None)
        if pool and pool.engine:
            pool.engine.dispose()

    def _pool(self) -> _Pool:
        """Pools are kept per process, as neither a connection nor a lock may be used on both sides of a fork."""
        return self._pools.get(os.getpid()) or self._pools.setdefault(os.getpid(), _Pool())

    def _ping(self) -> None:
        self._created().connect().close()

    def _created(self) -> Engine:
        pool = self._pool()
        if pool.engine is None:
            with pool.lock:
                try:
                    pool.engine = pool.engine or self._backend.engine()
                except (exc.ArgumentError, exc.InvalidRequestError, ValueError):
                    raise _bad_url("has options that its driver does not accept") from None
        return pool.engine

    def _engine(self) -> Engine:
        pool, engine = self._pool(), self._created()
        if pool.migrated:
            return engine
        # Connecting comes before the lock, so that threads do not queue to time out on a server that is down.
        with self._connection(engine) as connection, pool.lock:
            if not pool.migrated:
                migrations.migrate(connection, self._backend, self._timeout)
                pool.migrated = True
        return engine

    @contextmanager
    def _connection(self, engine: Engine) -> Iterator[Connection]:
        try:
            connection = engine.connect()
        except exc.TimeoutError:
            raise StoreUnavailableError(
                f"{self._name} had no free connection for {self._timeout:g} s. Raise CASEGRAPH_FACTS_POOL_SIZE."
            ) from None
        except (exc.DBAPIError, OSError) as error:
            if not self.is_remote:
                raise self._translated(error) from None
            raise StoreUnavailableError(
                f"{self._name} cannot be reached: {self._backend.reason(_cause(error))}. "
                "Check that it is running, and check CASEGRAPH_FACTS_URL."
            ) from None
        except TypeError:
            raise _bad_url("has options that its driver does not accept") from None
        try:
            with connection:
                yield connection
        except (exc.StatementError, sqlite3.Error) as error:
            # The driver's error is not chained, because it may quote the row.
            raise self._translated(error) from None

    def _commit(self, connection: Connection) -> None:
        try:
            connection.commit()
        except BaseException as error:
            # A failed commit may leave the transaction open, and the next user must not inherit it.
            connection.invalidate()
            if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
                raise OutcomeUnknownError(
                    f"{self._name} did not answer a commit, so the write may have been applied. Repeating it is safe."
                ) from None
            raise

    def _translated(self, error: Exception) -> StoreError:
        cause = _cause(error)
        from_driver = isinstance(error, exc.DBAPIError | sqlite3.Error)
        reason = self._backend.reason(cause) if from_driver else type(cause).__name__
        if isinstance(error, exc.IntegrityError):
            return DuplicateKeyError(f"{self._name} refused a write: {reason}.")
        if getattr(error, "connection_invalidated", False) or self._backend.is_passing(cause):
            return StoreUnavailableError(f"{self._name} is unavailable: {reason}. Try again.")
        return StoreError(f"{self._name} failed: {reason}.")


def _cause(error: Exception) -> BaseException:
    return getattr(error, "orig", None) or error


def _backend(settings: Settings) -> Backend:
    if settings.facts_url is None:
        return Sqlite(settings.home / "facts.db", settings.bulk_timeout)
    text = settings.facts_url.get_secret_value()
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise _bad_url("is not a URL") from None
    if url.drivername in ("sqlite", "sqlite+pysqlite"):
        if url.host or url.query or not url.database or url.database == ":memory:":
            raise _bad_url("must name a SQLite file, and nothing else")
        return Sqlite(Path(url.database).expanduser().absolute(), settings.bulk_timeout)
    # The rest of such a password would be read as the host, and shown in errors.
    if text.count("@") > 1:
        raise _bad_url("has more than one @; write one in a name or password as %40")
    if url.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        return Postgresql(url, settings)
    if url.drivername in ("oracle", "oracle+oracledb"):
        return Oracle(url, settings)
    raise _bad_url("names a database or driver that is not supported")


def _bad_url(problem: str) -> InvalidInputError:
    return InvalidInputError(
        f"Setting facts_url (CASEGRAPH_FACTS_URL) {problem}. Use oracle://USER:PASSWORD@HOST:1521/?service_name=NAME, "
        "postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE."
    )


def timed(pace: Pace) -> Callable[[F], F]:
    """For a method of a store that keeps its database in `_database`."""

    def decorate(method: F) -> F:
        @wraps(method)
        def run(self: Any, *arguments: Any, **named: Any) -> Any:
            return self._database.timed(lambda: method(self, *arguments, **named), pace)

        return cast(F, run)

    return decorate
