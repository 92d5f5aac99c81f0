"""One SQLite file that many threads and processes share."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from casegraph.errors import FormatVersionError, StoreError, StoreUnavailableError


class SqliteFile:
    def __init__(self, path: Path, schema: str, format_version: int, timeout: float) -> None:
        self.path = path
        self._schema = schema
        self._format = format_version
        self._timeout = timeout
        self._idle: dict[int, list[sqlite3.Connection]] = {}

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        # Connections are kept per process, as one must not be used on both sides of a fork.
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            try:
                connection = idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                connection.rollback()
                idle.append(connection)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                raise StoreUnavailableError(f"{self.path} stayed locked for {self._timeout:g} s. Try again.") from error
            raise StoreError(f"SQLite failed on {self.path}: {error}.") from error

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        """A consistent view. With `write`, the file's write lock is taken before anything is read."""
        with self.connection() as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.commit()

    def scrub(self) -> None:
        with self.connection() as connection:
            scrub(connection, self.path)

    def close(self) -> None:
        for connection in self._idle.pop(os.getpid(), []):
            connection.close()

    def _connect(self) -> sqlite3.Connection:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Switching to WAL does not wait for other processes, so first opens take turns.
            with FileLock(f"{self.path}.lock", timeout=self._timeout):
                if not self.path.exists():
                    self.path.touch(mode=0o600)
                connection = sqlite3.connect(self.path, self._timeout, isolation_level=None, check_same_thread=False)
                try:
                    self._prepare(connection)
                except BaseException:
                    connection.close()
                    raise
                return connection
        except OSError as error:
            raise StoreError(f"Cannot open {self.path}: {error}. Check CASEGRAPH_HOME.") from error

    def _prepare(self, connection: sqlite3.Connection) -> None:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > self._format:
            raise FormatVersionError(
                f"{self.path} has format {found}, and this casegraph reads up to {self._format}. Upgrade casegraph."
            )
        if found == 0:
            # An episode with its vector takes just over half of a default page, which would leave the rest empty.
            connection.execute("PRAGMA page_size=8192")
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
        if found == 0:
            connection.executescript(f"BEGIN IMMEDIATE; {self._schema}; PRAGMA user_version={self._format}; COMMIT")
        elif found < self._format:
            # Formats so far share their tables. The new stamp makes older versions refuse the file.
            connection.executescript(f"BEGIN IMMEDIATE; PRAGMA user_version={self._format}; COMMIT")


def scrub(connection: sqlite3.Connection, path: object) -> None:
    """Even with secure_delete, old copies of a row stay in the log, and in the slack of pages that were split."""
    connection.execute("VACUUM")
    # A checkpoint reports that it was held up, and does not raise. It does not wait for another checkpoint.
    for _ in range(20):
        if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            return
        time.sleep(0.1)
    raise StoreUnavailableError(f"A long reader of {path} keeps its log from being emptied. Try again.")
