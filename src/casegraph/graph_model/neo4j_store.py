"""The hot store on Neo4j.

Each trajectory is written as real nodes and relationships, for people to query. Its Episode node also holds the whole
record in one property, and that is what casegraph reads: Neo4j is only read-committed, so a walk over several nodes
could see half of a concurrent write.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import neo4j

from casegraph.cypher import query
from casegraph.graph_model.models import OPENING, Episode
from casegraph.graph_model.neo4j_client import Neo4jClient
from casegraph.graph_model.projection import cause_links, decision_tree, episode_node, reflection_node
from casegraph.graph_model.store import Changes, Commit, Entry, EpisodeWrite, Head, Snapshot, StoredEpisode, Wanted
from casegraph.guarding import Pace


class Neo4jStore:
    def __init__(self, client: Neo4jClient) -> None:
        self._client = client

    def head(self, tenant: str) -> Head:
        return _head(self._client.read(("head",), {"tenant": tenant}))

    def read(self, tenant: str, wanted: Wanted) -> Snapshot:
        pace: Pace = "bulk" if _is_batch(wanted) else "read"
        return _snapshot(self._client.read(("tenant", "read"), _parameters(tenant, wanted), pace))

    def changes(self, tenant: str, after: int, limit: int) -> Changes:
        found = self._client.read(
            ("changes",), dict(tenant=tenant, after=after, limit=limit), "bulk" if limit else "read"
        )
        episodes = [_stored(row) for row in found["episodes"]]
        entries = [Entry(*row) for row in found["entries"]]
        return Changes(_head(found), episodes[:limit], entries, len(episodes) > limit)

    def transact(self, tenant: str, wanted: Wanted, change: Callable[[Snapshot], Commit | None]) -> None:
        def work(tx: neo4j.ManagedTransaction) -> None:
            commit = change(_snapshot(_one(tx, query("lock", "read"), _parameters(tenant, wanted))))
            if commit is None:
                return
            writes, groups = _split(tenant, commit.episodes) if _is_batch(wanted) else (commit.episodes, [])
            rows = [_row(tenant, write) for write in writes]
            old = [
                {"id": row["id"], "keep": row["keep"]} for row, write in zip(rows, writes, strict=True) if write.before
            ]
            if old := old + [{"id": episode.id, "keep": 0} for episode in commit.removed]:
                tx.run(query("prune"), tenant=tenant, episodes=old)
            if commit.removed or commit.unset:
                ids = [episode.id for episode in commit.removed]
                tx.run(query("remove"), tenant=tenant, episodes=ids, entries=list(commit.unset))
            if groups:
                tx.run(query("create"), tenant=tenant, groups=groups)
            entries = [entry._asdict() for entry in commit.entries]
            tx.run(query("save"), tenant=tenant, episodes=rows, entries=entries, **commit.head._asdict())

        # Each kind of write has its own entries, and may need statements that the server has not yet planned.
        shape = bool(wanted.episodes), *sorted({key.partition("/")[0] for key in wanted.entries})
        self._client.transaction(work, "bulk" if _is_batch(wanted) else "write", shape)

    def put_note(self, tenant: str, key: str, body: str) -> None:
        self._client.one("put_note", tenant=tenant, key=key, body=body)

    def notes(self, tenant: str, prefix: str) -> dict[str, str]:
        return dict(self._client.read(("notes",), dict(tenant=tenant, prefix=prefix))["notes"])

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        self._client.one("drop_notes", tenant=tenant, keys=list(keys))

    def tenants(self) -> list[str]:
        return sorted(self._client.read(("tenants",), {})["tenants"])

    def audit(self, tenant: str) -> list[str]:
        broken, after = list[str](), 0
        while (page := self._client.read(("audit",), dict(tenant=tenant, after=after), "bulk"))["last"]:
            broken, after = broken + page["broken"], page["last"]
        return [f"The graph of episode {id!r} has lost or gained nodes." for id in broken]

    def scrub(self) -> None:
        """Neo4j's store files and transaction logs are beyond a client's reach."""

    def describe(self) -> str:
        server = self._client.read(("version",), {})
        return f"Neo4j {server['version']} {server['edition']} at {self._client.url}"

    def close(self) -> None:
        self._client.close()


def _is_batch(wanted: Wanted) -> bool:
    return len(wanted.episodes) > 10


def _one(tx: neo4j.ManagedTransaction, text: str, parameters: dict[str, Any]) -> neo4j.Record:
    return tx.run(text, parameters).single(strict=True)


def _parameters(tenant: str, wanted: Wanted) -> dict[str, Any]:
    decisions = [id for id in wanted.decisions if not id.endswith(OPENING)]
    return {
        "tenant": tenant,
        "episodes": list(wanted.episodes),
        "decisions": decisions,
        "entries": list(wanted.entries),
    }


def _head(found: neo4j.Record) -> Head:
    return Head(found["seq"] or 0, found["digest"] or 0)


def _stored(row: list[Any]) -> StoredEpisode:
    id, scene, seq, stamp, embedder, record, vectors = row
    return StoredEpisode(id, scene, seq, stamp, embedder, record.encode(), bytes(vectors))


def _snapshot(found: neo4j.Record) -> Snapshot:
    return Snapshot(
        head=_head(found),
        episodes={row[0]: _stored(row) for row in found["episodes"]},
        decisions=dict(found["decisions"]),
        entries={row[0]: Entry(*row) for row in found["entries"]},
    )


def _split(tenant: str, writes: Sequence[EpisodeWrite]) -> tuple[list[EpisodeWrite], list[dict[str, Any]]]:
    """The writes that need save.cypher, and the others as create.cypher takes them."""
    rest, groups = [], defaultdict(list)
    for stored, after, before in writes:
        episode = after or stored.episode()
        opening = episode.decisions[0]
        node = None if before or episode.proposals else _node(tenant, stored, episode)
        if node and node["nodes"] == 1 + bool(episode.cause) and opening.time == episode.time:
            # The driver takes longer to pack a datetime than all the other properties together.
            point = decision_tree(opening, 0)["node"] | {"tenant": tenant}
            del node["time"], point["timestamp"]
            row = {"node": node, "opening": point, "time": episode.time.isoformat()}
            groups[episode.scene, episode.cause].append(row)
        else:
            rest.append(EpisodeWrite(stored, episode, before))
    return rest, [
        {"scene": scene, "causes": [cause] if cause else [], "rows": rows} for (scene, cause), rows in groups.items()
    ]


def _node(tenant: str, stored: StoredEpisode, episode: Episode) -> dict[str, Any]:
    own = {"tenant": tenant, "record": stored.record.decode(), "nodes": _nodes(episode)}
    return episode_node(episode) | stored._asdict() | own


def _row(tenant: str, write: EpisodeWrite) -> dict[str, Any]:
    stored, episode, before = write.stored, write.after or write.stored.episode(), write.before
    keep = 0
    for old, new in zip(before.decisions if before else (), episode.decisions, strict=False):
        if old != new:
            break
        keep += 1
    return {
        "id": stored.id,
        "keep": keep,
        "previous": episode.decisions[keep - 1].id if keep else None,
        "node": _node(tenant, stored, episode),
        "decisions": [decision_tree(new, position) for position, new in enumerate(episode.decisions[keep:], keep)],
        "reflections": [reflection_node(reflection) for reflection in episode.reflections],
        "causes": cause_links(episode),
    }


def _nodes(episode: Episode) -> int:
    """How many nodes hang from the episode, for `audit`."""
    steps = sum(1 + len(decision.evidence) + len(decision.outcomes) for decision in episode.decisions)
    return steps + len(episode.all_reflections) + len(cause_links(episode))
