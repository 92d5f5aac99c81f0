"""The embedded hot store."""

import sqlite3
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from casegraph.graph_model.models import Episode
from casegraph.stores.sqlite_file import SqliteFile
from casegraph.stores.store import (
    BATCH_BYTES,
    STORE_FORMAT,
    Changes,
    Commit,
    Entry,
    Head,
    Snapshot,
    StoredEpisode,
    Wanted,
    check_batch,
)

_SCHEMA = """
CREATE TABLE tenants (
    tenant TEXT PRIMARY KEY, seq INTEGER NOT NULL, digest INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE episodes (
    tenant TEXT NOT NULL, id TEXT NOT NULL, scene TEXT NOT NULL,
    seq INTEGER NOT NULL, stamp INTEGER NOT NULL,
    embedder TEXT NOT NULL, record BLOB NOT NULL, vectors BLOB NOT NULL,
    UNIQUE (tenant, id), UNIQUE (tenant, seq)
);
CREATE TABLE decisions (
    tenant TEXT NOT NULL, id TEXT NOT NULL, episode TEXT NOT NULL, PRIMARY KEY (tenant, id)
) WITHOUT ROWID;
CREATE TABLE notes (
    tenant TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (tenant, key)
);
CREATE TABLE entries (
    tenant TEXT NOT NULL, key TEXT NOT NULL,
    seq INTEGER NOT NULL, stamp INTEGER NOT NULL, body TEXT NOT NULL,
    UNIQUE (tenant, key), UNIQUE (tenant, seq)
)
"""
_EPISODES = "SELECT id, scene, seq, stamp, embedder, record, vectors FROM episodes WHERE tenant = ?"
_ENTRIES = "SELECT key, seq, stamp, body FROM entries WHERE tenant = ?"
_DECISIONS = "SELECT id, episode FROM decisions WHERE tenant = ?"
_ANY_LATER = "SELECT 1 FROM episodes WHERE tenant = ? AND seq > ? LIMIT 1"
_SEQUENCE_NUMBERS = (
    "SELECT seq FROM episodes WHERE tenant = ? UNION ALL SELECT seq FROM entries WHERE tenant = ?"
)
_NOTES = "SELECT key, body FROM notes WHERE tenant = ? AND key BETWEEN ? AND ?"
_KEYS_PER_STATEMENT = 900
"""Older builds of SQLite take at most 999 parameters."""


class SqliteStore:
    def __init__(self, path: Path, timeout: float) -> None:
        self._file = SqliteFile(path, _SCHEMA, STORE_FORMAT, timeout)

    def head(self, tenant: str) -> Head:
        with self._file.connection() as db:
            return _head(db, tenant)

    def read(self, tenant: str, wanted: Wanted) -> Snapshot:
        with self._file.transaction(write=False) as db:
            return _read(db, tenant, wanted)

    def changes(self, tenant: str, after: int, limit: int) -> Changes:
        with self._file.transaction(write=False) as db:
            episodes = _page(db, tenant, after, limit)
            last = episodes[-1].seq if episodes else after
            more = db.execute(_ANY_LATER, (tenant, last)).fetchall()
            entries = db.execute(f"{_ENTRIES} AND seq > ? ORDER BY seq", (tenant, after))
            return Changes(_head(db, tenant), episodes, list(map(Entry._make, entries)), bool(more))

    def transact(
        self, tenant: str, wanted: Wanted, change: Callable[[Snapshot], Commit | None]
    ) -> None:
        with self._file.transaction(write=True) as db:
            commit = change(_read(db, tenant, wanted))
            if commit is None:
                return
            check_batch(len(commit.episodes), commit.size)
            _save(db, tenant, commit)

    def sequence_numbers(self, tenant: str) -> list[int]:
        with self._file.connection() as db:
            return [seq for (seq,) in db.execute(_SEQUENCE_NUMBERS, (tenant, tenant))]

    def put_note(self, tenant: str, key: str, body: str) -> None:
        with self._file.transaction(write=True) as db:
            db.execute("REPLACE INTO notes VALUES (?, ?, ?)", (tenant, key, body))

    def notes(self, tenant: str, prefix: str) -> dict[str, str]:
        with self._file.connection() as db:
            return dict(db.execute(_NOTES, (tenant, prefix, prefix + chr(sys.maxunicode))))

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        with self._file.transaction(write=True) as db:
            db.executemany(
                "DELETE FROM notes WHERE tenant = ? AND key = ?", [(tenant, key) for key in keys]
            )

    def tenants(self) -> list[str]:
        with self._file.connection() as db:
            rows = db.execute("SELECT tenant FROM tenants ORDER BY tenant")
            return [tenant for (tenant,) in rows]

    def audit(self, tenant: str) -> list[str]:
        with self._file.connection() as db:
            return [
                f"{self._file.path}: {fault}"
                for (fault,) in db.execute("PRAGMA quick_check")
                if fault != "ok"
            ]

    def scrub(self) -> None:
        self._file.scrub()

    def describe(self) -> str:
        return self._file.describe()

    def close(self) -> None:
        self._file.close()


def _head(db: sqlite3.Connection, tenant: str) -> Head:
    rows = db.execute("SELECT seq, digest FROM tenants WHERE tenant = ?", (tenant,)).fetchall()
    return Head(*rows[0]) if rows else Head()


def _page(db: sqlite3.Connection, tenant: str, after: int, limit: int) -> list[StoredEpisode]:
    page: list[StoredEpisode] = []
    size = 0
    select = f"{_EPISODES} AND seq > ? ORDER BY seq LIMIT ?"
    with closing(db.execute(select, (tenant, after, limit))) as rows:
        for stored in map(StoredEpisode._make, rows):
            page.append(stored)
            size += stored.size
            if size >= BATCH_BYTES:
                break
    return page


def _read(db: sqlite3.Connection, tenant: str, wanted: Wanted) -> Snapshot:
    def matching(select: str, column: str, keys: Sequence[str]) -> Generator[Any, None, None]:
        for start in range(0, len(keys), _KEYS_PER_STATEMENT):
            chunk = keys[start : start + _KEYS_PER_STATEMENT]
            places = ",".join("?" * len(chunk))
            statement = f"{select} AND {column} IN ({places})"
            # A cursor that is left half read would pin its snapshot, and the log with it.
            with closing(db.execute(statement, (tenant, *chunk))) as rows:
                yield from rows

    decisions = dict(matching(_DECISIONS, "id", wanted.decisions))
    ids = list(dict.fromkeys([*wanted.episodes, *decisions.values()]))
    episodes: dict[str, StoredEpisode] = {}
    size = 0
    with closing(matching(_EPISODES, "id", ids)) as rows:
        for stored in map(StoredEpisode._make, rows):
            episodes[stored.id] = stored
            size += stored.size
            if wanted.is_batch:
                check_batch(len(episodes), size)
    entries = map(Entry._make, matching(_ENTRIES, "key", wanted.entries))
    return Snapshot(_head(db, tenant), episodes, decisions, {entry.key: entry for entry in entries})


def _save(db: sqlite3.Connection, tenant: str, commit: Commit) -> None:
    db.execute("REPLACE INTO tenants VALUES (?, ?, ?)", (tenant, *commit.head))
    db.executemany(
        "REPLACE INTO entries VALUES (?, ?, ?, ?, ?)",
        [(tenant, *entry) for entry in commit.entries],
    )
    db.executemany(
        "DELETE FROM entries WHERE tenant = ? AND key = ?",
        [(tenant, key) for key in commit.unset],
    )
    db.executemany(
        "DELETE FROM episodes WHERE tenant = ? AND id = ?",
        [(tenant, episode.id) for episode in commit.removed],
    )
    _save_decisions(db, tenant, commit)
    db.executemany(
        "REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(tenant, *write.stored) for write in commit.episodes],
    )


def _save_decisions(db: sqlite3.Connection, tenant: str, commit: Commit) -> None:
    """Keep the table that leads from a decision to its episode."""
    gone = [(tenant, id) for episode in commit.removed for id in _later_decisions(episode)]
    new = []
    for stored, after, before in commit.episodes:
        held, holds = _later_decisions(before), _later_decisions(after)
        gone += [(tenant, id) for id in held - holds]
        new += [(tenant, id, stored.id) for id in holds - held]
    db.executemany("DELETE FROM decisions WHERE tenant = ? AND id = ?", gone)
    db.executemany("INSERT INTO decisions VALUES (?, ?, ?)", new)


def _later_decisions(episode: Episode | None) -> set[str]:
    return {decision.id for decision in episode.decisions[1:]} if episode else set()
