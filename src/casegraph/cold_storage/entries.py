"""A tenant's entries as they are now. A manifest may have thousands, of which few change."""

from collections.abc import Mapping
from typing import NamedTuple

from casegraph.stores.store import Entry, EpisodeStore, Head

_FEW_ENTRIES = 100
"""By judgement: so many are read in about the time of the round trip that might be wasted."""


class _Reading(NamedTuple):
    head: Head
    entries: Mapping[str, Entry]


class EntryReader:
    def __init__(self, store: EpisodeStore, tenant: str) -> None:
        self._store = store
        self._tenant = tenant
        self._last: _Reading | None = None

    def current(self) -> dict[str, Entry]:
        last = self._last
        reading = (last and self._changed_since(last)) or self._since(0)
        self._last = reading if len(reading.entries) > _FEW_ENTRIES else None
        return dict(reading.entries)

    def _changed_since(self, last: _Reading) -> _Reading | None:
        """None unless new and changed entries account for the digest, so that none was removed."""
        head, changed = self._since(last.head.seq)
        digest = last.head.digest
        for key, entry in changed.items():
            digest ^= entry.stamp
            if key in last.entries:
                digest ^= last.entries[key].stamp
        return _Reading(head, {**last.entries, **changed}) if digest == head.digest else None

    def _since(self, seq: int) -> _Reading:
        changes = self._store.changes(self._tenant, seq, 0)  # With no episodes.
        return _Reading(changes.head, {entry.key: entry for entry in changes.entries})
