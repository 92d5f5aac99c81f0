"""Which memories an answer used: the log's hashes, turned back into what they stand for."""

import json
from datetime import timedelta
from typing import Literal

from casegraph.audit.access_log import AccessLog
from casegraph.core.validation import Model
from casegraph.core.values import EPOCH, Id, Time
from casegraph.errors import NotFoundError
from casegraph.facts.resolver import Viewpoint
from casegraph.facts.stores import Stores
from casegraph.index.tenant import Index

_MOST_ASKINGS = 20


class Query(Viewpoint):
    id: Id


class Asking(Model):
    by: str
    time: Time
    milliseconds: float


class UsedMemory(Model):
    """One that has been erased since, or that the caller's roles do not show, has no id."""

    kind: Literal["episode", "fact"]
    id: str | None
    score: float
    about: str


class Explanation(Model):
    query_id: str
    operation: str
    asked: tuple[Asking, ...]
    """The latest times that this question got this answer."""
    used: tuple[UsedMemory, ...]


def explain(query: Query, log: AccessLog, stores: Stores, index: Index) -> Explanation:
    entries = (
        log.latest(query.id, _MOST_ASKINGS) if query.id.isascii() and len(query.id) <= 32 else []
    )
    if not entries:
        raise NotFoundError(
            f"The access log has no query {query.id!r}. Another process's entries take a second."
        )
    used = json.loads(entries[0].body)
    rows = stores.facts.by_key([key for key, _ in used if isinstance(key, str)])
    known: dict[object, tuple[str | None, str]] = {
        row.key: (fact.id, f"{fact.subject} {fact.predicate}")
        if query.sees(fact)
        else (None, "needs a role")
        for row in rows
        if (fact := row.fact)
    }
    if keys := [key for key, _ in used if isinstance(key, int)]:
        for scene in index.view().scenes:
            for listed in scene.find(keys):
                known[listed.key] = listed.id, listed.cause or "open"
    memories = []
    for key, score in used:
        id, about = known.get(key, (None, "erased"))
        memories.append(
            UsedMemory(
                kind="fact" if isinstance(key, str) else "episode", id=id, score=score, about=about
            )
        )
    asked = (
        Asking(
            by=entry.asker,
            time=EPOCH + timedelta(microseconds=entry.asked_us),
            milliseconds=entry.took_us / 1000,
        )
        for entry in entries
    )
    return Explanation(
        query_id=query.id, operation=entries[0].operation, asked=tuple(asked), used=tuple(memories)
    )
