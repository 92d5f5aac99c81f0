"""Carrying on after a store was changed from outside."""

from casegraph.graph_model.store import Commit, Head, Snapshot, Wanted, hot_episodes
from casegraph.recording.writer import Writer


def accept_changes(writer: Writer) -> None:
    """Take what the store now holds as the truth, after episodes were removed outside casegraph."""
    while True:
        head = writer.store.head(writer.tenant)
        digest = 0
        for stored in hot_episodes(writer.store, writer.tenant):
            digest ^= stored.stamp
        for entry in writer.store.changes(writer.tenant, 0, 0).entries:
            digest ^= entry.stamp

        def change(snapshot: Snapshot, head: Head = head, digest: int = digest) -> Commit | None:
            return Commit(Head(head.seq, digest)) if snapshot.head == head else None

        writer.store.transact(writer.tenant, Wanted(), change)
        if writer.store.head(writer.tenant).seq == head.seq:
            return
