"""Erases the episodes that are older, or more, than a memory is allowed to keep."""

from datetime import datetime, timedelta

import numpy as np

from casegraph.cold_storage.pins import pinned
from casegraph.core.keys import id_key
from casegraph.core.values import microseconds
from casegraph.index.tenant import Index, View
from casegraph.settings import Settings
from casegraph.upkeep.eraser import Eraser
from casegraph.upkeep.receipts import Receipt

_EARLIEST = -(2**63)
"""Before any episode, in microseconds."""


def retain(index: Index, eraser: Eraser, settings: Settings, now: datetime) -> Receipt | None:
    """None if there was nothing to erase."""
    if settings.retention_days is None and settings.retention_count is None:
        return None
    ids = expired(index.view(), now, settings.retention_days, settings.retention_count)
    return eraser.erase("retention", None, ids) if ids else None


def expired(view: View, now: datetime, days: float | None, most: int | None) -> list[str]:
    """Resolved, unpinned episodes that are older than `days`, or beyond the newest `most`."""
    if not view.scenes:
        return []
    times = np.sort(np.concatenate([scene.resolved_times() for scene in view.scenes]))
    oldest_kept = _EARLIEST if days is None else microseconds(now - timedelta(days=days))
    excess = 0 if most is None else len(times) - most
    # Only the episodes up to this time can go, and only their ids are read.
    latest = oldest_kept
    if excess > 0:
        latest = max(latest, int(times[excess - 1]))
    candidates = [
        (listed.time, listed.id)
        for scene in view.scenes
        for listed in scene.listing(causes=scene.causes, until=latest)
    ]
    pins = pinned(view.entries)
    return [
        id
        for rank, (time, id) in enumerate(sorted(candidates))
        if (time < oldest_kept or rank < excess) and id_key(id) not in pins
    ]
