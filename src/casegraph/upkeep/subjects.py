"""Finds the episodes of an erasure's subject, in both tiers."""

from collections.abc import Iterator

from casegraph.cold_storage.files import ColdRowNames
from casegraph.cold_storage.mover import Mover
from casegraph.cold_storage.state import ColdState
from casegraph.cold_storage.upkeep import cold_ids
from casegraph.core.keys import id_key, owner_key
from casegraph.stores.store import StoredEpisode, hot_episodes
from casegraph.upkeep.receipts import Receipt


def belongs(stored: StoredEpisode, receipt: Receipt) -> bool:
    """Whether an episode is the subject's. Retention has no subject, and is given its episodes."""
    if receipt.kind == "episode":
        return id_key(stored.id) == receipt.subject
    if receipt.kind == "owner":
        owner = stored.episode().owner
        return owner is not None and owner_key(owner) == receipt.subject
    return True


def remaining(mover: Mover, receipt: Receipt) -> list[str]:
    """An episode that changes tier between the two looks is caught, as they are then repeated."""
    if receipt.kind == "retention":
        return []
    tier = mover.tier
    while True:
        state = tier.current()
        hot = hot_episodes(mover.writer.store, mover.writer.tenant)
        found = [stored.id for stored in hot if belongs(stored, receipt)]
        found += tier.reading(lambda cold: _cold(mover, cold, receipt), state)
        if found or tier.current().stamp == state.stamp:
            return list(dict.fromkeys(found))


def owners(mover: Mover) -> set[str]:
    """Everyone who owns an episode."""
    hot = hot_episodes(mover.writer.store, mover.writer.tenant)
    found = {stored.episode().owner for stored in hot}
    found |= mover.tier.reading(lambda state: {row.owner for row in _cold_rows(mover, state)})
    return {owner for owner in found if owner}


def _cold(mover: Mover, state: ColdState, receipt: Receipt) -> list[str]:
    if receipt.kind == "tenant":
        return [row.id for row in _cold_rows(mover, state)]
    return cold_ids(mover, state, [] if receipt.subject is None else [receipt.subject])


def _cold_rows(mover: Mover, state: ColdState) -> Iterator[ColdRowNames]:
    """The names of each cold episode."""
    for file in state.live.values():
        if not file.live_rows:
            continue
        for row, names in enumerate(mover.tier.files.names(file)):
            if row not in file.dead:
                yield names
