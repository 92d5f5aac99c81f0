"""The manifest: entries in the hot store that say which cold files count, and which episodes are erased."""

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
FIRINGS = "firings"
"""In place of an erasure's id, on tombstones that mark erased episodes' alerts."""
_LONGEST_FOLDER = 200


class Partition(NamedTuple):
    scene: str
    year: int
    month: int


class ColdFile(Model):
    """A file is pending until it is committed, live until it is replaced, then retired, and dead once it may go."""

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
    """For a dead file: no mover can still write it, so its entry may go as soon as it has gone."""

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

    def as_dead(self, now: datetime) -> "ColdFile":
        """Only the id stays: it is enough to know the file by, and says nothing of what it held."""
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
    return path.rpartition("/")[2].partition(".")[0]


def file_in(draft: Draft, id: str) -> ColdFile | None:
    entry = draft.snapshot.entries.get(FILE_PREFIX + id)
    return parse_file(entry) if entry else None


def record(draft: Draft, *files: ColdFile) -> None:
    """Write manifest entries, and move the pointer by which every process learns that the tiers have changed."""
    for file in files:
        draft.set(file.key, file.model_dump_json(exclude_defaults=True))
    draft.set(TIERS_KEY, "{}")


@lru_cache(maxsize=1 << 14)
def parse_file(entry: Entry) -> ColdFile:
    return ColdFile.model_validate_json(entry.body)


@lru_cache(maxsize=1 << 10)
def parse_tombstones(entry: Entry) -> Tombstones:
    return Tombstones.model_validate_json(entry.body)


def _safe(name: str) -> str:
    """Percent-encoded, as Hive readers expect. Capitals are too, as some file systems would not tell them apart."""
    encoded = "".join(
        f"%{ord(c):02X}" if "A" <= c <= "Z" or c == "." else quote(c, safe="") for c in name
    )
    if len(encoded) <= _LONGEST_FOLDER:
        return encoded
    return f"{_safe(name[:12])}%20{hashlib.sha256(name.encode()).hexdigest()[:32]}"
