"""The holders of the episodes themselves, and of the files that are derived from them."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from casegraph.cold_storage import sweeper
from casegraph.cold_storage.manifest import (
    DELETION_PREFIX,
    FILE_PREFIX,
    TOMBSTONE_PREFIX,
    ColdFile,
    file_id_of,
    parse_file,
)
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.state import ColdState
from casegraph.cold_storage.tier import ColdTier
from casegraph.cold_storage.upkeep import rewrite_all
from casegraph.cold_storage.windows import GENERATION_KEY
from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key, owner_key
from casegraph.core.postings import Longs
from casegraph.embedding.vector_space import EMBEDDER_KEY
from casegraph.errors import ColdFileError
from casegraph.stores.store import TIERS_KEY, Entry, Wanted, hot_episodes
from casegraph.upkeep.receipts import RECEIPT_PREFIX, read_receipts
from casegraph.upkeep.transfer.own_stores import OWN_STORES_KEY

_OUTLIVE_A_TENANT = (
    FILE_PREFIX,
    TOMBSTONE_PREFIX,
    DELETION_PREFIX,
    RECEIPT_PREFIX,
    TIERS_KEY,
    EMBEDDER_KEY,
    GENERATION_KEY,
    OWN_STORES_KEY,
    "job/",
    "notify/",
)
"""The entries that hold none of its content, and that its erasure itself relies on."""


class HotStoreHolder:
    """It comes last, as it also clears the space that the other holders have freed in the store."""

    part = "hot store"

    def __init__(self, mover: Mover) -> None:
        self._writer = mover.writer
        self._tier = mover.tier

    def erase(self, erasure: Erasure) -> None:
        if erasure.kind == "tenant":
            keys = [key for key in self._tier.entries() if not key.startswith(_OUTLIVE_A_TENANT)]
            self._writer.write(Wanted(entries=keys), lambda draft: draft.unset(*keys))
        self._writer.store.scrub()

    def inspect(self, erasure: Erasure) -> list[str]:
        hot = hot_episodes(self._writer.store, self._writer.tenant)
        if erasure.covers_keys([id_key(stored.id) for stored in hot]).any():
            return ["The hot store holds an erased episode."]
        return []


class ColdFileHolder:
    part = "cold files"

    def __init__(self, mover: Mover) -> None:
        self._mover = mover
        self._tier = mover.tier

    def erase(self, erasure: Erasure) -> None:
        # A pending file may hold rows that were read before the tombstones were laid.
        self._mover.condemn(lambda file: file.state == "pending")
        rewrite_all(self._mover, lambda state: _with_dead_rows_of(erasure, state))
        # While a move keeps the folder's files, those that hold nothing of it need not delay it.
        is_held = sweeper.handover_of(self._mover).stands()
        if not is_held or self._replaced_but_holding(erasure, self._tier.current()):
            self._mover.condemn(lambda file: file.state == "retired")
        sweeper.delete_dead(self._mover)

    def inspect(self, erasure: Erasure) -> list[str]:
        paths = self._mover.listing()
        locate = self._tier.files.folder.locate
        holding = self._tier.reading(lambda state: _with_dead_rows_of(erasure, state))
        state = self._tier.current()
        if erasure.kind != "past":
            holding += self._replaced_but_holding(erasure, state)
        residue = [f"{locate(file.path)} holds an erased episode." for file in holding]
        overdue = _dead_before_the_last_erasure(self._tier.entries())
        return residue + [
            f"{locate(path)} should have been deleted; `casegraph jobs once sweep` does it."
            for path in paths
            if file_id_of(path) in overdue
        ]

    def _replaced_but_holding(self, erasure: Erasure, state: ColdState) -> list[ColdFile]:
        found = []
        for file in state.files.values():
            if file.state != "retired":
                continue
            # One that cannot be read was abandoned, or has just been swept.
            with suppress(ColdFileError):
                names = self._tier.files.names(file)
                held = [id_key(row.id) for row in names]
                held += [owner_key(row.owner) for row in names if row.owner]
                if np.isin(held, _keys_of(erasure)).any():
                    found.append(file)
        return found


class CacheHolder:
    """Other machines purge their own folders when they first see the tombstones."""

    part = "caches and models"

    def __init__(self, tier: ColdTier) -> None:
        self._tier = tier

    def erase(self, erasure: Erasure) -> None:
        self._tier.purge()

    def inspect(self, erasure: Erasure) -> list[str]:
        holding = self._tier.cache_folder.holding(erasure.keys)
        return [f"The cache file {path} came from an erased episode." for path in holding]


def _keys_of(erasure: Erasure) -> Longs:
    """A cold row is found by the key of its id or of its owner."""
    return erasure.keys if erasure.owner is None else np.append(erasure.keys, erasure.owner)


def _with_dead_rows_of(erasure: Erasure, state: ColdState) -> list[ColdFile]:
    """An owner's dead row counts even if its episode lives on with another owner."""
    files = [file for file in state.live.values() if file.dead_rows]
    if erasure.kind == "tenant":
        return files
    rows = state.rows(_keys_of(erasure), files)
    holding = {found.file.id for found in rows if found.row in found.file.dead}
    return [file for file in files if file.id in holding]


def _dead_before_the_last_erasure(entries: Mapping[str, Entry]) -> set[str]:
    """By the store's own order, which no wrong clock can upset."""
    finished = [each for each in read_receipts(entries) if each.finished]
    last = max((entries[each.key].seq for each in finished), default=0)
    of_files = [entry for key, entry in entries.items() if key.startswith(FILE_PREFIX)]
    earlier = [parse_file(entry) for entry in of_files if entry.seq < last]
    return {file.id for file in earlier if file.state == "dead"}
