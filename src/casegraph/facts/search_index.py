"""A process's derived copy of a tenant's facts, in recall's tables. It catches up before every search."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats, Longs, Mask
from casegraph.core.values import Clock, microseconds
from casegraph.embedding.embedders import Embedder
from casegraph.errors import StoreError
from casegraph.facts.chunks import Chunk, chunks
from casegraph.facts.models import DOCUMENT, Fact
from casegraph.facts.rows import FactRow, Vectors, digest
from casegraph.facts.scenes import loose_key
from casegraph.facts.stores import Stores
from casegraph.index.table import Table, TableBuilder
from casegraph.stores.store import Head

_CHUNKING = 1
"""Raise it when chunks or their texts change, so that stored vectors are made again."""
_ROWS_AT_ONCE = 256


class Passage(NamedTuple):
    """A fact, or one chunk of a document."""

    key: str
    fact: Fact
    chunk: Chunk | None
    vector: bytes = b""

    @property
    def text(self) -> str:
        return (
            f"{self.fact.subject} {self.chunk.heading}\n{self.chunk.text}"
            if self.chunk
            else self.fact.text
        )


@dataclass(frozen=True)
class Shelf:
    passages: Sequence[Passage]
    table: Table
    start: Longs
    end: Longs
    importance: Floats
    vouched: Mask
    alive: Mask
    places: dict[str, list[int]] = field(repr=False)

    def labelled(self, name: str, values: Sequence[str]) -> Mask:
        mask = np.zeros(len(self.passages), bool)
        for value in values:
            mask[self.table.terms.holding(key_of(name, value))] = True
        return mask


class FactIndex:
    def __init__(self, stores: Stores, embedder: Embedder, clock: Clock) -> None:
        self._stores, self.embedder, self._clock = stores, embedder, clock
        self._lock = threading.Lock()
        # The name of a user's function proves nothing about its vectors, so those are never stored.
        self._mark = (
            digest(embedder.name, _CHUNKING) if embedder.pinned or embedder.is_model else None
        )
        self.forget()

    def forget(self) -> None:
        self._head, self._stamps, self._digest = Head(), dict[str, int](), 0
        self._shelves: tuple[Shelf, ...] = ()
        self._latest_end: datetime | None = None
        """Of the facts that were left out because they had ended."""

    def shelves(self) -> tuple[Shelf, ...]:
        head = self._stores.facts.head()
        with self._lock:
            if self._latest_end and self._latest_end > self._clock():
                # The clock has been put back, so some of them hold again.
                self.forget()
            if head.digest != self._digest:
                try:
                    self._catch_up(head)
                    if self._digest != head.digest and self._stores.facts.head() == head:
                        # The database is on another history than the one we followed, as after a restore.
                        self.forget()
                        self._catch_up(head)
                except BaseException:
                    self.forget()
                    raise
            return self._shelves

    def _catch_up(self, head: Head) -> None:
        changes = self._stores.facts.changes(self._head.seq)
        fresh: list[Passage] = []
        for start in range(0, len(changes), _ROWS_AT_ONCE):
            fresh += self._passages(changes[start : start + _ROWS_AT_ONCE])
        for row, _, _ in changes:
            self._digest ^= row.stamp ^ self._stamps.get(row.key, 0)
            self._stamps[row.key] = row.stamp
        shelves = []
        for shelf in self._shelves:
            alive = shelf.alive.copy()
            alive[[at for row, _, _ in changes for at in shelf.places.get(row.key, ())]] = False
            shelves.append(replace(shelf, alive=alive))
        while shelves and shelves[-1].alive.sum() <= len(fresh):
            last = shelves.pop()
            fresh += [last.passages[at] for at in np.flatnonzero(last.alive).tolist()]
        self._head, self._shelves = head, (*shelves, *([_shelf(fresh)] if fresh else ()))

    def _passages(
        self, changes: Sequence[tuple[FactRow, str | None, bytes | None]]
    ) -> list[Passage]:
        done, now = list[Passage](), self._clock()
        missing: list[tuple[FactRow, list[Passage]]] = []
        for row, mark, packed in changes:
            fact = row.fact
            if fact and fact.end and fact.end <= now:
                self._latest_end = max(self._latest_end or fact.end, fact.end)
            elif fact and fact.state == "accepted":
                pieces: Sequence[Chunk | None] = (
                    chunks(fact.value) if fact.kind == DOCUMENT else [None]
                )
                own = [Passage(row.key, fact, piece) for piece in pieces]
                if packed and mark == self._mark:
                    done += _with_vectors(own, packed)
                elif own:
                    missing.append((row, own))
        vectors = iter(
            self.embedder.embed([passage.text for _, own in missing for passage in own]).astype(
                "<f4"
            )
        )
        made = []
        for row, own in missing:
            packed = b"".join(next(vectors).tobytes() for _ in own)
            done += _with_vectors(own, packed)
            made += (
                [Vectors(row.key, row.stamp, self._mark, packed)] if self._mark and packed else []
            )
        if made:
            # Storing them only saves other processes the work.
            with suppress(StoreError):
                self._stores.facts.put_vectors(made)
        return done


def _with_vectors(passages: Sequence[Passage], packed: bytes) -> list[Passage]:
    size = len(packed) // len(passages)
    return [
        each._replace(vector=packed[at * size : (at + 1) * size])
        for at, each in enumerate(passages)
    ]


def _shelf(passages: Sequence[Passage]) -> Shelf:
    table, places = TableBuilder(), dict[str, list[int]]()
    for at, passage in enumerate(passages):
        fact = passage.fact
        labels = {
            "scene": loose_key(fact.scene),
            "kind": fact.kind,
            "role": fact.role or "",
            "holder": fact.holder,
        }
        table.add(passage.text, {}, [key_of(name, value) for name, value in labels.items()])
        places.setdefault(passage.key, []).append(at)
    facts = [passage.fact for passage in passages]
    return Shelf(
        passages,
        table.build([passage.vector for passage in passages]),
        # What took effect when it was recorded is in force, even if this machine's clock is behind.
        start=np.array(
            [microseconds(f.valid_from) if f.valid_from > f.recorded else -(2**62) for f in facts]
        ),
        end=np.array([microseconds(fact.end) if fact.end else 2**62 for fact in facts]),
        importance=np.array([fact.importance for fact in facts]),
        vouched=np.array([fact.vouched for fact in facts]),
        alive=np.ones(len(facts), bool),
        places=places,
    )
