"""The hot store on Neo4j.

Each trajectory is written as real nodes and relationships, for people to query. Its Episode node
also holds the whole record in one property, and that is what casegraph reads: Neo4j is only
read-committed, so a walk over several nodes could see half of a concurrent write.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os.path import commonprefix
from typing import Any, NamedTuple

import neo4j

from casegraph.cypher import query
from casegraph.errors import StoreError
from casegraph.graph_model.curation import CURATION_KEY, Curation, read_curation
from casegraph.graph_model.models import OPENING
from casegraph.stores.neo4j_client import Transaction
from casegraph.stores.neo4j_database import Neo4jDatabase
from casegraph.stores.neo4j_links import relink_page
from casegraph.stores.neo4j_rows import moves_links, relinking, statements_of
from casegraph.stores.store import (
    BATCH_BYTES,
    Changes,
    Commit,
    Entry,
    Head,
    Snapshot,
    StoredEpisode,
    Wanted,
    check_batch,
)

log = logging.getLogger("casegraph.neo4j")

_QUICK_BYTES = 200_000
"""Writing more than this may make thousands of nodes, so it gets a batch's time."""
_NOTES_AT_ONCE = 1000
"""Neo4j holds all that a transaction deletes in memory."""
_AUDITED_NODES = 200_000
"""In one page of an audit, during which the tenant's writers wait."""


class _Locked(NamedTuple):
    snapshot: Snapshot
    curation: Curation
    is_linked: bool
    """Whether every episode's links are as that curation has them."""


class Neo4jStore:
    def __init__(self, database: Neo4jDatabase) -> None:
        self._database = database

    def head(self, tenant: str) -> Head:
        (found,) = self._database.read(query("head"), {"tenant": tenant})
        return _head(found)

    def read(self, tenant: str, wanted: Wanted) -> Snapshot:
        (found,) = self._database.read(
            query("tenant", "read"), _given(tenant, wanted), "bulk" if wanted.is_batch else "read"
        )
        return _snapshot(found, wanted)

    def changes(self, tenant: str, after: int, limit: int) -> Changes:
        given = {"tenant": tenant, "after": after, "limit": limit, "bytes": BATCH_BYTES}
        (found,) = self._database.read(query("changes"), given, "bulk")
        episodes = [_stored(row) for row in found["episodes"]]
        entries = [Entry(*row) for row in found["entries"]]
        return Changes(_head(found), episodes, entries, found["more"])

    def transact(
        self, tenant: str, wanted: Wanted, change: Callable[[Snapshot], Commit | None]
    ) -> None:
        def work(tx: Transaction) -> tuple[Commit | None, _Locked]:
            locked = _lock_and_read(tx, tenant, wanted)
            commit = change(locked.snapshot)
            if commit is None:
                return None, locked
            check_batch(len(commit.episodes), commit.size)
            if commit.size > _QUICK_BYTES or commit.removed:
                tx.take_longer()
            for statement in statements_of(tenant, commit, locked.curation):
                tx.run(statement.text, statement.given)
            return commit, locked

        commit, locked = self._database.transaction(work, "bulk" if wanted.is_batch else "write")
        try:
            if commit and moves_links(commit, locked.curation):
                self._relink_all(tenant)
            elif commit and not locked.is_linked:
                self._relink_page(tenant)
        except StoreError as error:
            # The write stands, and no answer rests on the links. The next write carries on.
            log.warning("The graph's links are not yet up to date: %s", error)

    def sequence_numbers(self, tenant: str) -> list[int]:
        (found,) = self._database.read(query("sequence_numbers"), {"tenant": tenant}, "bulk")
        return [*found["episodes"], *found["entries"]]

    def put_note(self, tenant: str, key: str, body: str) -> None:
        given = {"tenant": tenant, "key": key, "body": body}
        self._database.transaction(lambda tx: tx.run(query("put_note"), given), "write")

    def notes(self, tenant: str, prefix: str) -> dict[str, str]:
        found = self._database.read(query("notes"), {"tenant": tenant, "prefix": prefix})
        return {note["key"]: note["body"] for note in found}

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _NOTES_AT_ONCE):
            self._drop_notes(tenant, keys[start : start + _NOTES_AT_ONCE])

    def tenants(self) -> list[str]:
        return sorted(found["tenant"] for found in self._database.read(query("tenants"), {}))

    def audit(self, tenant: str) -> list[str]:
        self._relink_all(tenant)
        broken: list[str] = []
        after = 0
        while after is not None:
            given = {"tenant": tenant, "after": after, "nodes": _AUDITED_NODES}
            (page,) = self._database.read(query("audit"), given, "bulk")
            broken += page["broken"]
            after = page["last"]
        return [f"The graph of episode {id!r} has lost or gained nodes or links." for id in broken]

    def scrub(self) -> None:
        """Neo4j's store files and transaction logs are beyond a client's reach."""

    def describe(self) -> str:
        self._database.transaction(lambda tx: tx.run(query("rehearse"), {}), "write")
        (server,) = self._database.read(query("version"), {})
        place = f"{self._database.client.url}, database {self._database.name}"
        return f"Neo4j {server['version']} {server['edition']} at {place}"

    def close(self) -> None:
        self._database.client.close()

    def _relink_all(self, tenant: str) -> None:
        is_done = False
        while not is_done:
            is_done = self._relink_page(tenant)

    def _relink_page(self, tenant: str) -> bool:
        return relink_page(self._database, tenant, partial(self._relink, tenant))

    def _relink(self, tenant: str, ids: Sequence[str]) -> None:
        def work(tx: Transaction) -> None:
            locked = _lock_and_read(tx, tenant, Wanted(episodes=ids))
            episodes = [stored.episode() for stored in locked.snapshot.episodes.values()]
            for statement in relinking(tenant, episodes, locked.curation):
                tx.run(statement.text, statement.given)

        self._database.transaction(work, "bulk")

    def _drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        given = {"tenant": tenant, "keys": list(keys)}
        self._database.transaction(lambda tx: tx.run(query("drop_notes"), given), "bulk")


def _lock_and_read(tx: Transaction, tenant: str, wanted: Wanted) -> _Locked:
    with_curation = replace(wanted, entries=list({*wanted.entries, CURATION_KEY}))
    (found,) = tx.run(query("lock", "read"), _given(tenant, with_curation))
    snapshot = _snapshot(found, wanted)
    entries = {key: entry for key, entry in snapshot.entries.items() if key in wanted.entries}
    return _Locked(
        replace(snapshot, entries=entries), read_curation(snapshot.entries), bool(found["linked"])
    )


def _given(tenant: str, wanted: Wanted) -> dict[str, Any]:
    return {
        "tenant": tenant,
        "episodes": list(wanted.episodes),
        "common_start": commonprefix(list(wanted.episodes)),  # noqa: RUF071 (these are no paths)
        "decisions": [id for id in wanted.decisions if not id.endswith(OPENING)],
        "entries": list(wanted.entries),
        "is_batch": wanted.is_batch,
        "bytes": BATCH_BYTES,
    }


def _head(found: neo4j.Record) -> Head:
    return Head(found["seq"] or 0, found["digest"] or 0)


def _stored(row: list[Any]) -> StoredEpisode:
    id, scene, seq, stamp, embedder, record, vectors = row
    return StoredEpisode(id, scene, seq, stamp, embedder, record.encode(), bytes(vectors))


def _snapshot(found: neo4j.Record, wanted: Wanted) -> Snapshot:
    # Without the lock, a node may be deleted while it is read. Its properties are then null.
    episodes = [_stored(row) for row in found["episodes"] if None not in row]
    entries = [Entry(*row) for row in found["entries"] if None not in row]
    if wanted.is_batch:
        # The server sends nothing of a batch that is too large, but it can count only characters.
        size = max(found["measured"], sum(stored.size for stored in episodes))
        check_batch(found["count"], size)
    return Snapshot(
        head=_head(found),
        episodes={stored.id: stored for stored in episodes},
        decisions=dict(found["decisions"]),
        entries={entry.key: entry for entry in entries},
    )
