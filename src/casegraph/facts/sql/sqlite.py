"""The facts database as one file that many threads and processes share."""

import sqlite3
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, Engine, QueuePool, create_engine

from casegraph.sql.backend import Backend
from casegraph.stores import sqlite_file


class Sqlite(Backend):
    kind = "SQLite"
    is_remote = False

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self.place = str(path)
        self._timeout = timeout

    def engine(self) -> Engine:
        return create_engine(
            "sqlite://",
            creator=lambda: sqlite_file.connect(self.path, self._timeout),
            poolclass=QueuePool,
            pool_size=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def begin(self, connection: Connection, lock_seconds: float | None = None) -> None:
        """A file has no deadline to keep, so it always waits for as long as a batch may take."""
        if not connection.in_transaction():
            connection.begin()
        sqlite_file.begin_write(_driver(connection), self.path, self._timeout)

    def exists(self) -> bool:
        return self.path.exists()

    def scrub(self, connection: Connection) -> None:
        sqlite_file.scrub(_driver(connection), self.path)

    def is_passing(self, error: BaseException) -> bool:
        return sqlite_file.is_busy(error)

    def reason(self, error: BaseException) -> str:
        if self.is_passing(error):
            return f"it stayed locked for {self._timeout:g} s"
        # A failure to decode goes on to quote the stored text.
        reason, _, _ = str(error).partition(" with text ")
        return reason


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)
