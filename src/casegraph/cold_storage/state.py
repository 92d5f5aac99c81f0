"""The manifest at one moment, and the rows that it makes live."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from casegraph.cold_storage.cache import ColdCache
from casegraph.cold_storage.manifest import (
    DELETION_PREFIX,
    FILE_PREFIX,
    TOMBSTONE_PREFIX,
    ColdFile,
    Tombstones,
    parse_file,
    parse_tombstones,
    sorted_keys,
)
from casegraph.cold_storage.scene_bundles import SceneParts
from casegraph.core.erasure import among
from casegraph.core.postings import Longs, Mask
from casegraph.index.bundle import ColdPart
from casegraph.stores.store import TIERS_KEY, Entry

_MANIFEST_KEYS = (FILE_PREFIX, TOMBSTONE_PREFIX, DELETION_PREFIX, TIERS_KEY)


class FoundRow(NamedTuple):
    key_position: int
    """Which of the keys that were asked for it has."""
    file: ColdFile
    row: int


class ColdState:
    def __init__(self, entries: Mapping[str, Entry], cache: ColdCache) -> None:
        self.entries = entries
        self.stamp = manifest_stamp(entries)
        self.digest = manifest_digest(entries)
        self.files: dict[str, ColdFile] = {}
        self.tombstones: dict[str, Tombstones] = {}
        self.deletions: dict[str, Tombstones] = {}
        for key in sorted(entries):
            if key.startswith(FILE_PREFIX):
                file = parse_file(entries[key])
                self.files[file.id] = file
            elif key.startswith(TOMBSTONE_PREFIX):
                self.tombstones[key] = parse_tombstones(entries[key])
            elif key.startswith(DELETION_PREFIX):
                self.deletions[key] = parse_tombstones(entries[key])
        self.live = {id: file for id, file in self.files.items() if file.state == "live"}
        self.scenes: dict[str, list[ColdFile]] = {}
        for file in self.live.values():
            self.scenes.setdefault(file.partition.scene, []).append(file)
        self._cache = cache
        self._parts: dict[str, SceneParts] = {}

    def parts(self, scene: str) -> tuple[ColdPart, ...]:
        if scene not in self.scenes:
            return ()
        if scene not in self._parts or not self._parts[scene].is_intact():
            self._parts[scene] = self._cache.parts(scene, self.scenes[scene])
        return self._parts[scene].parts

    def live_rows(self, keys: ArrayLike) -> Iterator[FoundRow]:
        """The live rows that have one of the keys."""
        if not np.size(keys):
            return
        wanted = np.asarray(keys, np.int64)
        for file, positions in self._cache.directory.narrowed([*self.live.values()], wanted):
            rows = self._rows_in(file, wanted, positions)
            yield from (found for found in rows if found.row not in file.dead)

    def rows(self, keys: ArrayLike, files: Iterable[ColdFile]) -> Iterator[FoundRow]:
        """The rows of these files that have one of the keys, dead ones too."""
        if not np.size(keys):
            return
        wanted = np.asarray(keys, np.int64)
        in_order = wanted.argsort()
        for file in files:
            yield from self._rows_in(file, wanted, in_order)

    def _rows_in(self, file: ColdFile, keys: Longs, positions: Longs) -> Iterator[FoundRow]:
        """For the keys at these positions."""
        postings = self._cache.keys(file)
        looked_for = keys[positions]
        places = postings.keys.searchsorted(looked_for)
        is_held = postings.keys.take(places, mode="clip") == looked_for
        found = zip(positions[is_held].tolist(), places[is_held].tolist(), strict=True)
        for position, place in sorted(found):
            for row in postings.rows[postings.starts[place] : postings.starts[place + 1]].tolist():
                yield FoundRow(position, file, row)

    @cached_property
    def erased_keys(self) -> Longs:
        return sorted_keys(self.tombstones.values())

    @cached_property
    def deleted_keys(self) -> Longs:
        """Some of these episodes may have been imported again."""
        return sorted_keys(self.deletions.values())

    def erased(self, keys: ArrayLike) -> Mask:
        return among(keys, self.erased_keys)

    @cached_property
    def erasures(self) -> str:
        """Changes with every erasure and deletion."""
        checksum = zlib.crc32(" ".join([*self.tombstones, *self.deletions]).encode())
        return f"{len(self.tombstones)} {checksum}"


def manifest_stamp(entries: Mapping[str, Entry]) -> int:
    """It moves with every change of the manifest. 0 where there has never been one."""
    return entries[TIERS_KEY].stamp if TIERS_KEY in entries else 0


def manifest_digest(entries: Mapping[str, Entry]) -> int:
    """The stamp would not do: after a restore from backup, entries can mix two histories."""
    return sum(entry.stamp for key, entry in entries.items() if key.startswith(_MANIFEST_KEYS))
