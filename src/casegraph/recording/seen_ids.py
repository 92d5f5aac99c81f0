"""The ids that an import has met. There may be millions, so they spill to a nameless file."""

import sqlite3
from typing import NamedTuple

from casegraph.core.scratch import unwritable_scratch

_CACHE_KIBIBYTES = 65_536
"""By judgement. It holds about a million ids."""


class FirstRow(NamedTuple):
    content: int
    """A hash of it."""
    place: str


class SeenIds:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            f"""PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -{_CACHE_KIBIBYTES};
            CREATE TABLE seen (id TEXT PRIMARY KEY, content INTEGER, place BLOB) WITHOUT ROWID;"""
        )

    def earlier(self, id: str, content: int, place: str) -> FirstRow | None:
        """The first row that had this id. If there was none, this one is remembered."""
        # A file's name need not be valid Unicode.
        row = id, content, place.encode(errors="backslashreplace")
        try:
            inserted = self._database.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise unwritable_scratch(error) from error
        if inserted.rowcount:
            return None
        found = self._database.execute("SELECT content, place FROM seen WHERE id = ?", (id,))
        first_content, first_place = found.fetchone()
        return FirstRow(first_content, first_place.decode())

    def close(self) -> None:
        self._database.close()
