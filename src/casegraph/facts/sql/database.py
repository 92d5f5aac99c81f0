"""Connections to the facts database, which is opened and brought up to date at its first use."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, Engine, exc, make_url

from casegraph.core.guarding import Guard, Pace, about_to_commit
from casegraph.errors import (
    InvalidInputError,
    OutcomeUnknownError,
    StoreError,
    StoreUnavailableError,
)
from casegraph.facts.sql import migrations
from casegraph.facts.sql.backend import Backend, bad_options, bad_url
from casegraph.facts.sql.oracle import Oracle
from casegraph.facts.sql.postgresql import Postgresql
from casegraph.facts.sql.sqlite import Sqlite
from casegraph.settings import Settings

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# A write stops waiting for a lock a little before its deadline. It can then say why it failed,
# and it frees its connection, so that writers behind a dead client cannot use up the pool.
_LOCK_SHARE_OF_DEADLINE = 0.8
_lock_seconds: ContextVar[float | None] = ContextVar("lock_seconds", default=None)


class DuplicateKeyError(StoreError):
    """A write broke a constraint, and was not applied."""


@dataclass
class _Pool:
    free: threading.Semaphore
    """How many more connections may be in use."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    engine: Engine | None = None
    migrated: bool = False


class Database:
    def __init__(self, settings: Settings, guard: Guard | None = None) -> None:
        self._guard = guard or Guard("The facts database", settings)
        self._backend = _backend(settings)
        self._timeout = settings.bulk_timeout
        lock_seconds = settings.write_timeout * _LOCK_SHARE_OF_DEADLINE
        self._write_lock_seconds = min(lock_seconds, settings.bulk_timeout)
        self._pool_size = settings.facts_pool_size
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
        if pace == "bulk":
            return self._guard.call(work, pace, self._ping)
        token = _lock_seconds.set(self._write_lock_seconds)
        try:
            return self._guard.call(work, pace)
        finally:
            _lock_seconds.reset(token)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Not a snapshot: each statement sees all that was committed before it."""
        with self._connection(self._engine()) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits on leaving, and rolls back on any error."""
        with self._connection(self._engine()) as connection:
            self._backend.begin(connection, _lock_seconds.get())
            yield connection
            about_to_commit()
            self._commit(connection)

    def exists(self) -> bool:
        return not isinstance(self._backend, Sqlite) or self._backend.path.exists()

    def scrub(self) -> None:
        """Remove the traces of deleted rows from a SQLite file. A server's are out of reach."""
        if isinstance(self._backend, Sqlite) and self.exists():
            with self.reading() as connection:
                self._backend.scrub(connection)

    def describe(self) -> str:
        """The kind, version and place."""
        if not self.exists():
            return f"SQLite {sqlite3.sqlite_version} at {self._backend.place}"
        return self.timed(self._described, "read")

    def _described(self) -> str:
        with self.reading() as connection:
            version = ".".join(map(str, connection.dialect.server_version_info or ()))
        return f"{self._backend.kind} {version} at {self._backend.place}"

    def close(self) -> None:
        """Close the idle connections. The next use opens the database again."""
        pool = self._pools.pop(os.getpid(), None)
        if pool and pool.engine:
            pool.engine.dispose()

    def _pool(self) -> _Pool:
        """Each process has its own, as no connection or lock may be shared across a fork."""
        pid = os.getpid()
        pool = self._pools.get(pid)
        if pool:
            return pool
        return self._pools.setdefault(pid, _Pool(free=threading.Semaphore(self._pool_size)))

    def _ping(self) -> None:
        with self._turn():
            self._connect(self._created()).close()

    def _created(self) -> Engine:
        pool = self._pool()
        if pool.engine is None:
            with pool.lock:
                try:
                    pool.engine = pool.engine or self._backend.engine()
                except InvalidInputError:
                    raise
                except (exc.ArgumentError, exc.InvalidRequestError, ValueError):
                    raise bad_options() from None
        return pool.engine

    def _engine(self) -> Engine:
        pool = self._pool()
        engine = self._created()
        if pool.migrated:
            return engine
        # Connect before locking, so that threads do not queue to time out on a dead server.
        with self._connection(engine) as connection, pool.lock:
            if not pool.migrated:
                self._backend.check(connection)
                migrations.migrate(connection, self._backend, self._timeout)
                pool.migrated = True
        return engine

    @contextmanager
    def _connection(self, engine: Engine) -> Iterator[Connection]:
        try:
            with self._turn(), self._connect(engine) as connection:
                yield connection
        except (exc.StatementError, sqlite3.Error) as error:
            # The driver's error is not chained, because it may quote the row.
            raise self._translated(error) from None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Wait for a place in the pool. SQLAlchemy's queue misses one freed by a failed login."""
        if not self.is_remote:
            yield
            return
        free = self._pool().free
        if not free.acquire(timeout=self._timeout):
            raise StoreUnavailableError(
                f"{self._name} had no free connection for {self._timeout:g} s. "
                "Raise CASEGRAPH_FACTS_POOL_SIZE."
            )
        try:
            yield
        finally:
            free.release()

    def _connect(self, engine: Engine) -> Connection:
        try:
            return engine.connect()
        except (exc.DBAPIError, sqlite3.Error, OSError) as error:
            if not self.is_remote:
                raise self._translated(error) from None
            raise StoreUnavailableError(
                f"{self._name} cannot be reached: {self._backend.reason(_cause(error))}. "
                "Check that it is running, and check CASEGRAPH_FACTS_URL."
            ) from None
        except TypeError:
            raise bad_options() from None

    def _commit(self, connection: Connection) -> None:
        try:
            connection.commit()
        except BaseException as error:
            # A failed commit may leave the transaction open, and the next user must not inherit it.
            connection.invalidate()
            if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
                raise OutcomeUnknownError(
                    f"{self._name} did not answer a commit, so the write may have been applied. "
                    "Repeating it is safe."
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
        raise bad_url("is not a URL") from None
    if url.drivername in ("sqlite", "sqlite+pysqlite"):
        if url.host or url.query or not url.database or url.database == ":memory:":
            raise bad_url("must name a SQLite file, and nothing else")
        return Sqlite(Path(url.database).expanduser().absolute(), settings.bulk_timeout)
    # The rest of such a password would be read as the host, and shown in errors.
    if text.count("@") > 1:
        raise bad_url("has more than one @; write one in a name or password as %40")
    if url.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
        return Postgresql(url, settings)
    if url.drivername in ("oracle", "oracle+oracledb"):
        return Oracle(url, settings)
    raise bad_url("names a database or driver that is not supported")


def timed(pace: Pace) -> Callable[[F], F]:
    """For a method of a store that keeps its database in `_database`."""

    def decorate(method: F) -> F:
        @wraps(method)
        def run(self: Any, *arguments: Any, **named: Any) -> Any:
            return self._database.timed(lambda: method(self, *arguments, **named), pace)

        return cast(F, run)

    return decorate
