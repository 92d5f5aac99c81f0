"""How every SQLite file is opened and written, so that many threads and processes can share it.

Before 3.51.3, SQLite can lose a commit that restarts the write-ahead log just as a checkpoint
begins (https://sqlite.org/wal.html#walresetbug). Its automatic checkpoints run without the write
lock, so they are turned off, and `begin_write` checkpoints while holding that lock.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from casegraph.errors import FormatVersionError, StoreError, StoreUnavailableError

# An episode with its vector takes just over half of a default page, leaving the rest empty.
_PAGE_BYTES = 8192
# SQLite's own checkpoints also come every 1,000 pages.
LOG_LIMIT_BYTES = 1000 * _PAGE_BYTES
# On macOS, a plain fsync leaves data in the drive's cache; other systems ignore `fullfsync`.
# A restarted log is cut to `journal_size_limit`, so a longer one is due for a checkpoint.
_PRAGMAS = f"""
PRAGMA page_size={_PAGE_BYTES};
PRAGMA synchronous=FULL;
PRAGMA fullfsync=ON;
PRAGMA secure_delete=ON;
PRAGMA wal_autocheckpoint=0;
PRAGMA journal_size_limit={LOG_LIMIT_BYTES};
PRAGMA journal_mode=WAL;
"""
# A checkpoint does not wait for another, which takes well under two seconds.
_CHECKPOINT_TRIES = 20
_CHECKPOINT_PAUSE_SECONDS = 0.1
# The rest of an extended result code says which kind of that error it is.
_PRIMARY_CODE_BITS = 0xFF


class SqliteFile:
    """A file with a schema and a format stamp, and a pool of connections to it."""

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
                connection = connect(self.path, self._timeout, self._bring_up_to_date)
            try:
                yield connection
            finally:
                connection.rollback()
                idle.append(connection)
        except sqlite3.Error as error:
            if is_busy(error):
                raise _stayed_locked(self.path, self._timeout) from error
            raise StoreError(f"SQLite failed on {self.path}: {error}.") from error

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        """A consistent view. With `write`, the write lock is taken before anything is read."""
        with self.connection() as connection:
            if write:
                begin_write(connection, self.path, self._timeout)
            else:
                connection.execute("BEGIN")
            yield connection
            connection.commit()

    def scrub(self) -> None:
        with self.connection() as connection:
            scrub(connection, self.path)

    def describe(self) -> str:
        """Raises for a file that cannot be opened or written. Its write is rolled back."""
        with self.connection() as connection:
            begin_write(connection, self.path, self._timeout)
            connection.execute(f"PRAGMA user_version={self._format}")
            return f"SQLite {sqlite3.sqlite_version} at {self.path}"

    def close(self) -> None:
        for connection in self._idle.pop(os.getpid(), []):
            connection.close()

    def _bring_up_to_date(self, connection: sqlite3.Connection) -> None:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > self._format:
            raise FormatVersionError(
                f"{self.path} has format {found}, "
                f"and this casegraph reads up to {self._format}. Upgrade casegraph."
            )
        if found < self._format:
            # Formats so far share their tables. The new stamp makes older versions refuse the file.
            tables = self._schema if found == 0 else ""
            stamp = f"PRAGMA user_version={self._format}"
            connection.executescript(f"BEGIN IMMEDIATE; {tables}; {stamp}; COMMIT")


def connect(
    path: Path, timeout: float, prepare: Callable[[sqlite3.Connection], None] | None = None
) -> sqlite3.Connection:
    """Open the file, which is made private if it is new. One process at a time runs `prepare`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Switching to WAL does not wait for other processes, so first opens take turns.
        with FileLock(f"{path}.lock", timeout=timeout), ExitStack() as on_failure:
            if not path.exists():
                path.touch(mode=0o600)
            connection = on_failure.enter_context(closing(_unconfigured(path, timeout)))
            connection.executescript(_PRAGMAS)
            if prepare:
                prepare(connection)
            on_failure.pop_all()
            return connection
    except Timeout as error:
        raise _stayed_locked(path, timeout) from error
    except OSError as error:
        raise StoreError(f"Cannot open {path}: {error}. Check CASEGRAPH_HOME.") from error


def begin_write(connection: sqlite3.Connection, path: Path, timeout: float) -> None:
    """Take the write lock, which a transaction that has already read could not wait for."""
    if _log_bytes(path) > LOG_LIMIT_BYTES:
        _checkpoint(connection, path, timeout)
    connection.execute("BEGIN IMMEDIATE")


def scrub(connection: sqlite3.Connection, path: object) -> None:
    """Even with secure_delete, old copies of a row stay in the log and in split pages."""
    connection.execute("VACUUM")
    for _ in range(_CHECKPOINT_TRIES):
        # This kind of checkpoint takes the write lock by itself.
        held_up, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not held_up:
            return
        time.sleep(_CHECKPOINT_PAUSE_SECONDS)
    raise StoreUnavailableError(
        f"A long reader of {path} keeps its log from being emptied. Try again."
    )


def is_busy(error: BaseException) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_BITS
    return primary_code == sqlite3.SQLITE_BUSY


def _checkpoint(holder: sqlite3.Connection, path: Path, timeout: float) -> None:
    """Copy the log into the file while `holder` keeps all writers out. It waits for no reader."""
    # A connection in a transaction cannot checkpoint, so it takes a second one.
    with closing(_unconfigured(path, timeout)) as copier:
        copier.executescript(_PRAGMAS)
        holder.execute("BEGIN IMMEDIATE")
        try:
            copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        finally:
            # Only a transaction that begins after the checkpoint can restart the log.
            holder.rollback()


def _unconfigured(path: Path, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


def _log_bytes(path: Path) -> int:
    # SQLite keeps the log beside the real file, and not beside a link to it.
    real = path.resolve() if path.is_symlink() else path
    try:
        return Path(f"{real}-wal").stat().st_size
    except FileNotFoundError:
        return 0


def _stayed_locked(path: Path, timeout: float) -> StoreUnavailableError:
    return StoreUnavailableError(f"{path} stayed locked for {timeout:g} s. Try again.")
