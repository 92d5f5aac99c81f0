"""The keys and hashes of all that each side holds, in a temporary file that SQLite unlinks."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from casegraph.recording.importer import Progress
from casegraph.upkeep.transfer.holding import Holding, Item

Side = Literal["source", "destination", "source afterwards"]

_ITEMS_A_REPORT = 500
"""By judgement: often enough that a progress bar moves."""
_SCHEMA = """
CREATE TABLE items (side, part, key, fingerprint, mark, UNIQUE (side, part, key));
CREATE INDEX in_order ON items (side, part);
"""
_UNMATCHED = """
FROM items AS ours WHERE side = :side AND part = :part AND NOT EXISTS (
    SELECT 1 FROM items
    WHERE side = :other AND part = :part AND key = ours.key AND fingerprint = ours.fingerprint
)
"""


class Census:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def take(self, side: Side, holdings: Sequence[Holding]) -> None:
        self._db.execute("DELETE FROM items WHERE side = ?", (side,))
        for holding in holdings:
            for done, item in enumerate(holding.scan()):
                if done % _ITEMS_A_REPORT == 0:
                    self._progress(f"Reading {holding.part} ({side})", done, None)
                row = (side, holding.part, item.key, item.fingerprint, item.mark)
                self._db.execute("REPLACE INTO items VALUES (?, ?, ?, ?, ?)", row)

    def replace(self, side: Side, *, by: Side) -> None:
        self._db.execute("DELETE FROM items WHERE side = ?", (side,))
        self._db.execute("UPDATE items SET side = ? WHERE side = ?", (side, by))

    def count(self, side: Side, part: str) -> int:
        query = "SELECT count(*) FROM items WHERE side = ? AND part = ?"
        (count,) = self._db.execute(query, (side, part)).fetchone()
        return int(count)

    def saw(self, side: Side, part: str, item: Item) -> bool:
        """Whether it had this item, with this content."""
        query = "SELECT fingerprint FROM items WHERE side = ? AND part = ? AND key = ?"
        return (item.fingerprint,) in self._db.execute(query, (side, part, item.key)).fetchall()

    def written(self, side: Side) -> dict[str, int]:
        """How many items each part has, but for those that a question may have left."""
        query = "SELECT part, count(*) FROM items WHERE side = ? AND mark NOT NULL GROUP BY part"
        return dict(self._db.execute(query, (side,)))

    def digest(self, side: Side, without: Collection[str] = ()) -> int:
        rows = self._db.execute("SELECT mark FROM items WHERE side = ?", (side,))
        return digest_of(mark for (mark,) in rows if mark not in without)

    def count_unmatched(self, side: Side, other: Side, part: str) -> int:
        given = {"side": side, "other": other, "part": part}
        (count,) = self._db.execute(f"SELECT count(*) {_UNMATCHED}", given).fetchone()
        return int(count)

    def unmatched(
        self, side: Side, other: Side, holding: Holding
    ) -> Iterator[dict[str, str | None]]:
        """Batches of the keys, with their marks, that `other` lacks or has with other content."""
        given = {"side": side, "other": other, "part": holding.part}
        rows = self._db.execute(f"SELECT key, mark {_UNMATCHED} ORDER BY rowid", given)
        return map(dict, iter(lambda: rows.fetchmany(holding.batch), []))

    def differing(self, side: Side, other: Side, holdings: Sequence[Holding]) -> list[str]:
        return [
            holding.part
            for holding in holdings
            if self.count_unmatched(side, other, holding.part)
            or self.count_unmatched(other, side, holding.part)
        ]

    def close(self) -> None:
        self._db.close()


def digest_of(marks: Iterable[str | None]) -> int:
    """Their XOR, so that a mark can be put in or taken out."""
    total = 0
    for mark in filter(None, marks):
        total ^= int(mark, 16)
    return total
