"""A process's searchable copy of a tenant's facts. It catches up before every search."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats, Longs, Mask
from casegraph.core.values import Clock, microseconds
from casegraph.embedding.embedders import Embedder
from casegraph.embedding.vector_space import VectorSpace
from casegraph.errors import StoreError
from casegraph.facts.chunks import Chunk, chunks
from casegraph.facts.models import DOCUMENT, Fact
from casegraph.facts.rows import NEVER, ChangedRow, FactRow, Vectors, digest
from casegraph.facts.scenes import loose_key
from casegraph.facts.stores import Stores
from casegraph.index.table import Table, TableBuilder
from casegraph.stores.store import Head

_CHUNKING = 1
"""Raise it when chunks or their texts change, so that stored vectors are made again."""
_ROWS_AT_ONCE = 256
"""Rows whose texts are embedded, and whose vectors are stored, together. Chosen by judgement."""
_STORED_FLOAT = np.dtype("<f4")


class Passage(NamedTuple):
    """A fact, or one chunk of a document."""

    key: str
    fact: Fact
    chunk: Chunk | None
    vector: bytes = b""

    @property
    def text(self) -> str:
        if self.chunk is None:
            return self.fact.text
        return f"{self.fact.subject} {self.chunk.heading}\n{self.chunk.text}"

    @property
    def title(self) -> str:
        """What it is about."""
        return f"{self.fact.subject} {self.chunk.heading if self.chunk else ''}"

    @property
    def words(self) -> str:
        """All that a question may name it by."""
        return f"{self.text} {self.fact.scene} {self.fact.holder}"

    def cosine(self, vector: NDArray[np.float32]) -> float:
        return float(np.frombuffer(self.vector, _STORED_FLOAT) @ vector)

    @property
    def line(self) -> int:
        return self.chunk.line if self.chunk else 0


@dataclass(frozen=True)
class FactSegment:
    """Passages that were indexed together. Each array has one entry a passage."""

    passages: Sequence[Passage]
    table: Table
    start: Longs
    end: Longs
    """With `start`, when it holds, in microseconds."""
    importance: Floats
    vouched: Mask
    alive: Mask
    """False once its row has changed."""
    places: dict[str, list[int]] = field(repr=False)
    """Where each row's passages are, by the row's key."""
    embedder: Embedder

    def without(self, keys: Sequence[str]) -> "FactSegment":
        alive = self.alive.copy()
        alive[[at for key in keys for at in self.places.get(key, ())]] = False
        return replace(self, alive=alive)

    def labelled(self, name: str, values: Sequence[str]) -> Mask:
        mask = np.zeros(len(self.passages), bool)
        for value in values:
            mask[self.table.terms.holding(key_of(name, value))] = True
        return mask


class FactIndex:
    def __init__(self, stores: Stores, space: VectorSpace, clock: Clock) -> None:
        self._stores = stores
        self._space = space
        self._clock = clock
        self._lock = threading.Lock()
        self._start_with(space.embedder)

    def _start_with(self, embedder: Embedder) -> None:
        self._embedder = embedder
        # The name of a user's function proves nothing about its vectors, so those are never stored.
        is_identified = embedder.pinned or embedder.is_model
        self._embedder_key = digest(embedder.name, _CHUNKING) if is_identified else None
        self.forget()

    def forget(self) -> None:
        self._head = Head()
        self._stamps: dict[str, int] = {}
        self._digest = 0
        """The XOR of the stamps, which equals the store's when this copy is current."""
        self._segments: tuple[FactSegment, ...] = ()
        self._latest_end: datetime | None = None
        """Of the facts that were left out because they had ended."""

    def segments(self) -> tuple[FactSegment, ...]:
        head = self._stores.facts.head()
        embedder = self._space.in_use() if head.seq else self._embedder
        with self._lock:
            if embedder.name != self._embedder.name:
                self._start_with(embedder)
            if self._latest_end and self._latest_end > self._clock():
                # The clock has been put back, so some of them hold again.
                self.forget()
            if head.digest != self._digest:
                try:
                    self._catch_up(head)
                    if self._digest != head.digest and self._stores.facts.head() == head:
                        # The database has another history than we followed, as after a restore.
                        self.forget()
                        self._catch_up(head)
                except BaseException:
                    self.forget()
                    raise
            return self._segments

    def _catch_up(self, head: Head) -> None:
        changes = self._stores.facts.changes(self._head.seq)
        fresh: list[Passage] = []
        for start in range(0, len(changes), _ROWS_AT_ONCE):
            fresh += self._passages(changes[start : start + _ROWS_AT_ONCE])
        rows = [change.row for change in changes]
        for row in rows:
            self._digest ^= row.stamp ^ self._stamps.get(row.key, 0)
            self._stamps[row.key] = row.stamp
        changed_keys = [row.key for row in rows]
        segments = [segment.without(changed_keys) for segment in self._segments]
        # A new segment absorbs those that are no larger, so there are only ever a few.
        while segments and segments[-1].alive.sum() <= len(fresh):
            last = segments.pop()
            fresh += [last.passages[at] for at in np.flatnonzero(last.alive).tolist()]
        if fresh:
            segments.append(_segment(fresh, self._embedder))
        self._head = head
        self._segments = tuple(segments)

    def _passages(self, changes: Sequence[ChangedRow]) -> list[Passage]:
        """Those of the accepted facts that have not ended, with their vectors."""
        now = self._clock()
        ready: list[Passage] = []
        unembedded: list[tuple[FactRow, list[Passage]]] = []
        for row, embedder_key, packed in changes:
            fact = row.fact
            if fact and fact.end and fact.end <= now:
                self._latest_end = max(self._latest_end or fact.end, fact.end)
            elif fact and fact.state == "accepted":
                passages = _passages_of(row.key, fact)
                if packed and embedder_key == self._embedder_key:
                    ready += _with_vectors(passages, packed)
                elif passages:
                    unembedded.append((row, passages))
        return ready + self._embedded(unembedded)

    def _embedded(self, rows: Sequence[tuple[FactRow, list[Passage]]]) -> list[Passage]:
        texts = [passage.text for _, passages in rows for passage in passages]
        vectors = iter(self._embedder.embed(texts).astype(_STORED_FLOAT))
        embedded: list[Passage] = []
        to_store = []
        for row, passages in rows:
            packed = b"".join(next(vectors).tobytes() for _ in passages)
            embedded += _with_vectors(passages, packed)
            if self._embedder_key and packed:
                to_store.append(Vectors(row.key, row.stamp, self._embedder_key, packed))
        if to_store:
            # Storing them only saves other processes the work.
            with suppress(StoreError):
                self._stores.facts.put_vectors(to_store)
        return embedded


def _passages_of(key: str, fact: Fact) -> list[Passage]:
    if fact.kind == DOCUMENT:
        return [Passage(key, fact, chunk) for chunk in chunks(fact.value)]
    return [Passage(key, fact, None)]


def _with_vectors(passages: Sequence[Passage], packed: bytes) -> list[Passage]:
    size = len(packed) // len(passages)
    return [
        each._replace(vector=packed[at * size : (at + 1) * size])
        for at, each in enumerate(passages)
    ]


def _segment(passages: Sequence[Passage], embedder: Embedder) -> FactSegment:
    table = TableBuilder()
    places: dict[str, list[int]] = defaultdict(list)
    for at, passage in enumerate(passages):
        fact = passage.fact
        labels = {
            "scene": loose_key(fact.scene),
            "kind": fact.kind,
            "role": fact.role or "",
            "holder": fact.holder,
        }
        table.add(passage.text, {}, [key_of(name, value) for name, value in labels.items()])
        places[passage.key].append(at)
    facts = [passage.fact for passage in passages]
    return FactSegment(
        passages,
        table.build([passage.vector for passage in passages]),
        start=np.array([_start(fact) for fact in facts]),
        end=np.array([microseconds(fact.end) if fact.end else NEVER for fact in facts]),
        importance=np.array([fact.importance for fact in facts]),
        vouched=np.array([fact.vouched for fact in facts]),
        alive=np.ones(len(facts), bool),
        places=places,
        embedder=embedder,
    )


def _start(fact: Fact) -> int:
    """What took effect when it was recorded is in force, even if this machine's clock is behind."""
    is_scheduled = fact.valid_from > fact.recorded
    return microseconds(fact.valid_from) if is_scheduled else -NEVER
