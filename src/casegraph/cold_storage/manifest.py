"""The manifest: entries in the hot store that say which cold files count, and what is erased."""

import base64
import hashlib
import uuid
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple
from urllib.parse import quote

import numpy as np

from casegraph.core.postings import Longs
from casegraph.core.validation import Model
from casegraph.core.values import Time
from casegraph.recording.draft import Draft
from casegraph.stores.store import TIERS_KEY, Entry

FILE_PREFIX = "cold/"
TOMBSTONE_PREFIX = "erased/"
DELETION_PREFIX = "deleted/"
"""In the form of tombstones, but they only purge caches and models, and stop no write."""
FIRINGS = "firings"
"""In place of an erasure's id, on tombstones that mark erased episodes' alerts."""

_LONGEST_FOLDER = 200
"""File systems allow 255 bytes in a name, and `scene=` or `tenant=` takes some."""
_SHOWN_CHARACTERS = 12
"""Of a longer name. Each may take 12 bytes once encoded, which leaves room for the hash."""
_HASH_DIGITS = 32
"""128 bits, so that two long names never share a folder."""
_PARSED_FILES = 16_384
_PARSED_TOMBSTONES = 1024
"""Entries kept parsed. Both by judgement, to hold a large memory's whole manifest."""


class Partition(NamedTuple):
    scene: str
    year: int
    month: int


class ColdFile(Model):
    """A file's entry in the manifest.

    It is pending until it is committed, then live, retired once replaced, and dead once it may go.
    """

    id: str
    state: Literal["pending", "live", "retired", "dead"]
    since: Time
    path: str = ""
    partition: Partition = Partition("", 0, 0)
    rows: int = 0
    size: int = 0
    sha256: str = ""
    embedder: str = ""
    """The fingerprint of its vectors, if it has any."""
    dead_rows: tuple[int, ...] = ()
    """Rows whose episode has come back to the hot store, or been erased."""
    final: bool = False
    """For a dead file: no mover can still write it, so its entry may go with it."""

    @property
    def key(self) -> str:
        return FILE_PREFIX + self.id

    @property
    def live_rows(self) -> int:
        return self.rows - len(self.dead_rows)

    @cached_property
    def dead(self) -> frozenset[int]:
        return frozenset(self.dead_rows)

    def changed(self, **fields: object) -> "ColdFile":
        return ColdFile.model_validate(self.model_dump() | fields)

    def without(self, rows: Iterable[int]) -> "ColdFile":
        return self.changed(dead_rows=sorted({*self.dead_rows, *rows}))

    def as_retired(self, now: datetime) -> "ColdFile":
        return self.changed(state="retired", since=now)

    def as_dead(self, now: datetime) -> "ColdFile":
        """Only the id stays: it is enough to know the file by, and tells nothing of its rows."""
        return ColdFile(id=self.id, state="dead", since=now, final=self.state != "pending")


class Tombstones(Model):
    """The hashed ids of a batch of erased episodes."""

    erasure: str
    packed: str
    scenes: tuple[int, ...] = ()
    """Format 1 wrote the keys of their scenes too. Nothing reads them."""

    @classmethod
    def of(cls, erasure: str, keys: Iterable[int]) -> "Tombstones":
        packed = base64.b64encode(np.fromiter(keys, "<i8").tobytes()).decode()
        return cls(erasure=erasure, packed=packed)

    @cached_property
    def keys(self) -> Longs:
        return np.frombuffer(base64.b64decode(self.packed), "<i8")


def sorted_keys(batches: Iterable[Tombstones]) -> Longs:
    none = np.zeros(0, np.int64)
    return np.sort(np.concatenate([none, *(batch.keys for batch in batches)]))


def pending_file(tenant: str, partition: Partition, now: datetime) -> ColdFile:
    id = uuid.uuid4().hex
    folders = f"scene={_safe(partition.scene)}/year={partition.year}/month={partition.month}"
    return ColdFile(
        id=id,
        state="pending",
        since=now,
        path=f"{tenant_folder(tenant)}/{folders}/{id}.parquet",
        partition=partition,
    )


def tenant_folder(tenant: str) -> str:
    return f"tenant={_safe(tenant)}"


def file_id_of(path: str) -> str:
    _folders, _, name = path.rpartition("/")
    id, _, _suffix = name.partition(".")
    return id


def file_in(draft: Draft, id: str) -> ColdFile | None:
    entry = draft.snapshot.entries.get(FILE_PREFIX + id)
    return parse_file(entry) if entry else None


def record(draft: Draft, *files: ColdFile) -> None:
    """Write entries, and move the pointer by which every process learns that the tiers changed."""
    for file in files:
        draft.set(file.key, file.model_dump_json(exclude_defaults=True))
    draft.set(TIERS_KEY, "{}")


@lru_cache(maxsize=_PARSED_FILES)
def parse_file(entry: Entry) -> ColdFile:
    return ColdFile.model_validate_json(entry.body)


@lru_cache(maxsize=_PARSED_TOMBSTONES)
def parse_tombstones(entry: Entry) -> Tombstones:
    return Tombstones.model_validate_json(entry.body)


def _safe(name: str) -> str:
    """A folder's name: percent-encoded, as Hive readers expect."""
    encoded = "".join(_encoded(character) for character in name)
    if len(encoded) <= _LONGEST_FOLDER:
        return encoded
    digest = hashlib.sha256(name.encode()).hexdigest()
    return f"{_safe(name[:_SHOWN_CHARACTERS])}%20{digest[:_HASH_DIGITS]}"


def _encoded(character: str) -> str:
    """Some file systems ignore case or drop a final dot, so capitals and dots are encoded too."""
    if "A" <= character <= "Z" or character == ".":
        return f"%{ord(character):02X}"
    return quote(character, safe="")
