"""Carrying on after a store was changed from outside."""

from functools import partial

from casegraph.recording.writer import Writer
from casegraph.stores.store import Commit, Head, Snapshot, Wanted, hot_episodes


def accept_changes(writer: Writer) -> None:
    """Take what the store now holds as the truth, after episodes were removed outside casegraph."""
    store, tenant = writer.store, writer.tenant
    while True:
        head = store.head(tenant)
        digest = 0
        for stored in hot_episodes(store, tenant):
            digest ^= stored.stamp
        for entry in store.changes(tenant, 0, 0).entries:
            digest ^= entry.stamp
        store.transact(tenant, Wanted(), partial(_set_digest, head, digest))
        if store.head(tenant).seq == head.seq:
            return


def _set_digest(head: Head, digest: int, snapshot: Snapshot) -> Commit | None:
    """The digest is right only if nothing was written while it was added up."""
    return Commit(Head(head.seq, digest)) if snapshot.head == head else None
