"""The embedded working store."""

import sqlite3
import time
from pathlib import Path

from casegraph.stores.sqlite_file import SqliteFile
from casegraph.working_memory.store import StoredTask, Swap, new_stamp

_FILE_FORMAT = 1
"""That of the tables. Each task states its own."""
_SCHEMA = """
CREATE TABLE tasks (
    tenant TEXT NOT NULL,
    key TEXT NOT NULL,
    stamp TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (tenant, key)
);
CREATE TABLE turns (
    place INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    key TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX turns_of_a_task ON turns (tenant, key, place)
"""
_THIS = "WHERE tenant = ? AND key = ?"


class SqliteTaskStore:
    def __init__(self, path: Path, timeout: float) -> None:
        self._file = SqliteFile(path, _SCHEMA, _FILE_FORMAT, timeout)

    def load(self, tenant: str, key: str) -> StoredTask:
        with self._file.connection() as db:
            rows = db.execute(f"SELECT stamp, body FROM tasks {_THIS}", (tenant, key)).fetchall()
        stamp, body = rows[0] if rows else ("", None)
        return StoredTask(now=time.time_ns() // 1000, stamp=stamp, body=body)

    def swap(self, tenant: str, key: str, stamp: str, new: Swap) -> bool:
        with self._file.transaction(write=True) as db:
            if _stamp(db, tenant, key) != stamp:
                return False
            db.execute(
                "REPLACE INTO tasks VALUES (?, ?, ?, ?)",
                (tenant, key, new_stamp(), new.body),
            )
            if new.clear_older:
                db.execute(f"DELETE FROM turns {_THIS}", (tenant, key))
            db.executemany(
                "INSERT INTO turns VALUES (NULL, ?, ?, ?)",
                [(tenant, key, turn) for turn in new.older],
            )
            return True

    def older(self, tenant: str, key: str, start: int) -> list[str]:
        with self._file.connection() as db:
            rows = db.execute(
                f"SELECT body FROM turns {_THIS} ORDER BY place LIMIT -1 OFFSET ?",
                (tenant, key, start),
            )
            return [body for (body,) in rows]

    def delete(self, tenant: str, key: str, stamp: str | None = None) -> None:
        with self._file.transaction(write=True) as db:
            if stamp in (None, _stamp(db, tenant, key)):
                for table in ("tasks", "turns"):
                    db.execute(f"DELETE FROM {table} {_THIS}", (tenant, key))

    def keys(self, tenant: str) -> list[str]:
        if not self._file.path.exists():
            return []
        with self._file.connection() as db:
            rows = db.execute("SELECT key FROM tasks WHERE tenant = ?", (tenant,))
            return [key for (key,) in rows]

    def scrub(self) -> None:
        if self._file.path.exists():
            self._file.scrub()

    def describe(self) -> str:
        return self._file.describe()

    def close(self) -> None:
        self._file.close()


def _stamp(db: sqlite3.Connection, tenant: str, key: str) -> str:
    """Empty if there is no task."""
    stamps = [stamp for (stamp,) in db.execute(f"SELECT stamp FROM tasks {_THIS}", (tenant, key))]
    return stamps[0] if stamps else ""
