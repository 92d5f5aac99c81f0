"""Which memories an answer used: the log's hashes, turned back into what they stand for."""

import json
from datetime import timedelta
from typing import Literal, NamedTuple

from casegraph.audit.access_log import AccessLog
from casegraph.core.validation import Model
from casegraph.core.values import EPOCH, Id, Time
from casegraph.errors import NotFoundError
from casegraph.facts.resolver import Viewpoint
from casegraph.facts.rows import KEY_DIGITS
from casegraph.facts.stores import Stores
from casegraph.index.tenant import Index

_MOST_ASKINGS = 20
"""How many of the times that a question was asked are shown. Chosen by judgement."""


class ExplainRequest(Viewpoint):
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


class _Description(NamedTuple):
    id: str | None
    about: str


_ERASED = _Description(None, "erased")
_HIDDEN = _Description(None, "needs a role")


def explain(query: ExplainRequest, log: AccessLog, stores: Stores, index: Index) -> Explanation:
    fits_its_column = query.id.isascii() and len(query.id) <= KEY_DIGITS
    entries = log.latest(query.id, _MOST_ASKINGS) if fits_its_column else []
    if not entries:
        raise NotFoundError(
            f"The access log has no query {query.id!r}. Another process's entries take a second."
        )
    latest = entries[0]
    asked = [
        Asking(
            by=entry.asker,
            time=EPOCH + timedelta(microseconds=entry.asked_us),
            milliseconds=entry.took_us / 1000,
        )
        for entry in entries
    ]
    used = _memories(json.loads(latest.body), query, stores, index)
    return Explanation(
        query_id=query.id, operation=latest.operation, asked=tuple(asked), used=tuple(used)
    )


def _memories(
    used: list[tuple[str | int, float]], viewpoint: Viewpoint, stores: Stores, index: Index
) -> list[UsedMemory]:
    """In the log, a fact's key is a string and an episode's is a number."""
    fact_keys = [key for key, _ in used if isinstance(key, str)]
    episode_keys = [key for key, _ in used if isinstance(key, int)]
    known: dict[str | int, _Description] = {}
    for row in stores.facts.by_key(fact_keys):
        if row.fact and viewpoint.sees(row.fact):
            known[row.key] = _Description(row.fact.id, f"{row.fact.subject} {row.fact.predicate}")
        elif row.fact:
            known[row.key] = _HIDDEN
    if episode_keys:
        for scene in index.view().scenes:
            for listed in scene.find(episode_keys):
                known[listed.key] = _Description(listed.id, listed.cause or "open")
    memories = []
    for key, score in used:
        found = known.get(key, _ERASED)
        kind = "fact" if isinstance(key, str) else "episode"
        memories.append(UsedMemory(kind=kind, id=found.id, score=score, about=found.about))
    return memories
