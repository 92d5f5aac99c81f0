"""Connections to one memory's database, which is opened and brought up to date at its first use."""

import os
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, Engine, exc, false, select

from casegraph.core.guarding import Guard, Pace, about_to_commit
from casegraph.errors import (
    InvalidInputError,
    OutcomeUnknownError,
    StoreError,
    StoreUnavailableError,
)
from casegraph.settings import Settings
from casegraph.sql import migrations
from casegraph.sql.addresses import server_of
from casegraph.sql.backend import Backend
from casegraph.sql.schema import Schema

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

MOST_IN_A_LIST = 500
"""Oracle allows 1,000 values in an IN list."""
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
    def __init__(
        self,
        schema: Schema,
        settings: Settings,
        guard: Guard | None = None,
        backend: Backend | None = None,
    ) -> None:
        """Without `backend`, it is the server that the schema's setting names."""
        self._schema = schema
        self._guard = guard or Guard(schema.title, settings)
        self._backend = backend or server_of(schema, settings)
        self._timeout = settings.bulk_timeout
        lock_seconds = settings.write_timeout * _LOCK_SHARE_OF_DEADLINE
        self._write_lock_seconds = min(lock_seconds, settings.bulk_timeout)
        self._pool_size = settings.facts_pool_size
        self._name = f"{schema.title} ({self._backend.kind} at {self._backend.place})"
        self._pools: dict[int, _Pool] = {}
        self.is_remote = self._backend.is_remote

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
        return self._backend.exists()

    def scrub(self) -> None:
        """Remove the traces of deleted rows from a SQLite file. A server's are out of reach."""
        if not self.is_remote and self.exists():
            with self.reading() as connection:
                self._backend.scrub(connection)

    def check_privileges(self) -> None:
        """Raise unless the account may read and change every table. No row is touched."""
        if self.exists():
            self.timed(self._try_each_table, "bulk")

    def _try_each_table(self) -> None:
        with self.writing() as connection:
            for table in self._schema.metadata.tables.values():
                key = next(iter(table.columns))
                connection.execute(select(key).where(false()))
                connection.execute(table.insert().from_select([key], select(key).where(false())))
                connection.execute(table.update().where(false()).values({key: key}))
                connection.execute(table.delete().where(false()))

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
                    raise self._schema.bad_options() from None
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
                migrations.migrate(connection, self._schema, self._backend, self._timeout)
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
                f"Check that it is running, and check {self._schema.variable}."
            ) from None
        except TypeError:
            raise self._schema.bad_options() from None

    def _commit(self, connection: Connection) -> None:
        try:
            connection.commit()
        except BaseException as error:
            # A failed commit may leave the transaction open, and the next user must not inherit it.
            connection.invalidate()
            if isinstance(error, exc.DBAPIError) and error.connection_invalidated:
                raise OutcomeUnknownError(
                    f"{self._name} did not answer a commit, so the write may have been applied. "
                    "Repeat it with the same id."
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
        privilege = self._backend.missing_privilege(cause)
        if privilege:
            return StoreError(
                f"{self._name} refused {_action(error)}: {reason}. "
                f"The account in {self._schema.variable} needs {privilege}."
            )
        return StoreError(f"{self._name} failed: {reason}.")


def _action(error: Exception) -> str:
    """The failed statement's verb, which is also the name of the privilege that it needs."""
    statement = (getattr(error, "statement", None) or "").replace("OR REPLACE ", "")
    verb = re.match(r"\s*(CREATE (UNIQUE )?\w+|\w+)", statement)
    return verb[1] if verb else "a statement"


def _cause(error: Exception) -> BaseException:
    return getattr(error, "orig", None) or error


def timed(pace: Pace) -> Callable[[F], F]:
    """For a method of a store that keeps its database in `_database`."""

    def decorate(method: F) -> F:
        @wraps(method)
        def run(self: Any, *arguments: Any, **named: Any) -> Any:
            return self._database.timed(lambda: method(self, *arguments, **named), pace)

        return cast(F, run)

    return decorate
