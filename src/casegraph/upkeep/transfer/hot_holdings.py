"""What the hot store holds of a tenant.

Sequence numbers and stamps travel unchanged. Outboxes, receipts and models refer to them.
"""

import json
from collections.abc import Iterable, Iterator, Sequence

from casegraph.errors import ConflictError
from casegraph.stores.store import (
    Commit,
    Entry,
    EpisodeStore,
    EpisodeWrite,
    Head,
    Snapshot,
    StoredEpisode,
    Wanted,
    hot_episodes,
)
from casegraph.upkeep.transfer.holding import Item, StoreName, hash_of
from casegraph.upkeep.transfer.own_stores import OWN_STORES_KEY

_BATCH = 500
"""By judgement: the round trips hardly count, and the journal's note stays small."""
_LEASE_FIELDS = {
    "job": ("holder", "lease_ends"),
    "model": ("lessee", "leased_from", "leased_until"),
}
"""By the first part of an entry's key. A lease belongs to a process of the source."""
_TOKENS = "\x1ftokens"
"""In place of a tenant, for the notes that hold every tenant's tokens."""


class _InHotStore:
    store: StoreName = "graph"
    batch = _BATCH

    def __init__(self, hot: EpisodeStore, tenant: str) -> None:
        self._hot = hot
        self._tenant = tenant


class Episodes(_InHotStore):
    part = "hot episodes"

    def scan(self) -> Iterator[Item]:
        return map(self._item, hot_episodes(self._hot, self._tenant))

    def load(self, keys: Sequence[str]) -> list[Item]:
        found = self._hot.read(self._tenant, Wanted(episodes=keys)).episodes
        return [self._item(found[id]) for id in keys if id in found]

    def add(self, items: Sequence[Item]) -> None:
        episodes: list[StoredEpisode] = [item.content for item in items]
        writes = [EpisodeWrite(stored, stored.episode(), None) for stored in episodes]

        def change(snapshot: Snapshot) -> Commit:
            _require_absent(snapshot)
            return Commit(_toggled(snapshot.head, episodes), episodes=writes)

        self._hot.transact(self._tenant, Wanted(episodes=[item.key for item in items]), change)

    def drop(self, keys: Sequence[str]) -> None:
        def change(snapshot: Snapshot) -> Commit:
            held = list(snapshot.episodes.values())
            removed = [stored.episode() for stored in held]
            return Commit(_toggled(snapshot.head, held), removed=removed)

        self._hot.transact(self._tenant, Wanted(episodes=keys), change)

    def _item(self, stored: StoredEpisode) -> Item:
        fingerprint = hash_of(self.part, *stored)
        return Item(stored.id, fingerprint, fingerprint, stored)


class Entries(_InHotStore):
    """Rules, curation, the manifest, tombstones, receipts, outboxes and the jobs' states."""

    part = "rules and other entries"

    def scan(self) -> Iterator[Item]:
        entries = self._hot.changes(self._tenant, after=0, limit=1).entries
        # Which other stores belong to a hot store is true of that one alone.
        return (self._item(entry) for entry in entries if entry.key != OWN_STORES_KEY)

    def load(self, keys: Sequence[str]) -> list[Item]:
        found = self._hot.read(self._tenant, Wanted(entries=keys)).entries
        return [self._item(entry) for entry in found.values()]

    def add(self, items: Sequence[Item]) -> None:
        entries: list[Entry] = [item.content for item in items]

        def change(snapshot: Snapshot) -> Commit:
            _require_absent(snapshot)
            return Commit(_toggled(snapshot.head, entries), entries=entries)

        self._hot.transact(self._tenant, Wanted(entries=[item.key for item in items]), change)

    def drop(self, keys: Sequence[str]) -> None:
        def change(snapshot: Snapshot) -> Commit:
            held = list(snapshot.entries.values())
            return Commit(_toggled(snapshot.head, held), unset=list(snapshot.entries))

        self._hot.transact(self._tenant, Wanted(entries=keys), change)

    def _item(self, entry: Entry) -> Item:
        kind, _, _ = entry.key.partition("/")
        if kind not in _LEASE_FIELDS:
            fingerprint = hash_of(self.part, *entry)
            return Item(entry.key, fingerprint, fingerprint, entry)
        fields = json.loads(entry.body)
        kept = {name: value for name, value in fields.items() if name not in _LEASE_FIELDS[kind]}
        released = entry._replace(body=json.dumps(kept))
        return Item(entry.key, hash_of(self.part, *released), None, released)


class Notes(_InHotStore):
    """First diagnoses, counts of uses, and what the LLM has read."""

    part = "notes"

    def scan(self) -> Iterator[Item]:
        return (self._item(key, body) for key, body in self._bodies("").items())

    def load(self, keys: Sequence[str]) -> list[Item]:
        found = {key: self._bodies(key).get(key) for key in keys}
        return [self._item(key, body) for key, body in found.items() if body is not None]

    def add(self, items: Sequence[Item]) -> None:
        for item in items:
            self._hot.put_note(self._tenant, item.key, item.content)

    def drop(self, keys: Sequence[str]) -> None:
        self._hot.drop_notes(self._tenant, keys)

    def _bodies(self, prefix: str) -> dict[str, str]:
        return self._hot.notes(self._tenant, prefix)

    def _item(self, key: str, body: str) -> Item:
        return Item(key, hash_of(self.part, key, body), None, body)


class Tokens(Notes):
    part = "tokens"

    def __init__(self, hot: EpisodeStore, tenant: str) -> None:
        super().__init__(hot, _TOKENS)
        self._granted_tenant = tenant

    def _bodies(self, prefix: str) -> dict[str, str]:
        return {
            key: body
            for key, body in super()._bodies(prefix).items()
            if json.loads(body)["tenant"] == self._granted_tenant
        }

    def _item(self, key: str, body: str) -> Item:
        item = super()._item(key, body)
        return item._replace(mark=item.fingerprint)


def carry_counter(source: EpisodeStore, destination: EpisodeStore, tenant: str) -> None:
    """A removal takes a number that no item keeps, and an outbox may have read up to it."""
    seq = source.head(tenant).seq

    def change(snapshot: Snapshot) -> Commit | None:
        return Commit(Head(seq, snapshot.head.digest)) if snapshot.head.seq < seq else None

    destination.transact(tenant, Wanted(), change)


def _toggled(head: Head, items: Iterable[StoredEpisode | Entry]) -> Head:
    """The head with these items put in, or taken out."""
    for item in items:
        head = Head(max(head.seq, item.seq), head.digest ^ item.stamp)
    return head


def _require_absent(snapshot: Snapshot) -> None:
    if snapshot.episodes or snapshot.entries:
        raise ConflictError("Something else is writing to the destination. Stop it, and try again.")
