"""The facts database as one file that many threads and processes share."""

import sqlite3
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, QueuePool, create_engine

from casegraph.errors import StoreError, StoreUnavailableError
from casegraph.facts.sql.backend import Backend


class Sqlite(Backend):
    kind = "SQLite"

    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self.place = str(path)
        self._timeout = timeout

    def engine(self) -> Engine:
        return create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def begin(self, connection: Connection) -> None:
        # A transaction that has read cannot wait for the write lock, so it is taken first.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def is_passing(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY

    def reason(self, error: BaseException) -> str:
        if self.is_passing(error):
            return f"it stayed locked for {self._timeout:g} s"
        return str(error).partition(" with text ")[0]

    def _connect(self) -> sqlite3.Connection:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Switching to WAL does not wait for other processes, so first opens take turns.
            with FileLock(f"{self.path}.lock", timeout=self._timeout):
                if not self.path.exists():
                    self.path.touch(mode=0o600)
                connection = sqlite3.connect(self.path, self._timeout, isolation_level=None, check_same_thread=False)
                try:
                    connection.executescript(
                        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
                    )
                except BaseException:
                    connection.close()
                    raise
                return connection
        except Timeout as error:
            raise StoreUnavailableError(f"{self.path} stayed locked for {self._timeout:g} s. Try again.") from error
        except OSError as error:
            raise StoreError(f"Cannot open {self.path}: {error}. Check CASEGRAPH_HOME.") from error
