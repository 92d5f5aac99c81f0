"""Listing and traversal. Both read the index, so they need no embedder and give one answer on every store."""

import base64
import heapq
import json
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import Id, Name
from casegraph.errors import InvalidInputError
from casegraph.graph_model.models import Episode, Status
from casegraph.index.part import Part
from casegraph.index.scene import parts_of
from casegraph.index.segment import evidence_links
from casegraph.index.tenant import View

MAX_PAGE = 10_000
Limit = Annotated[int, Field(ge=1, le=MAX_PAGE)]


class Listing(Model):
    scene: Name | None = None
    status: Status | None = None
    limit: Limit = 50
    cursor: str | None = None


class Page(Model):
    """Episodes, newest first. Pass `cursor` back for the next page; it is None on the last."""

    episodes: tuple[Episode, ...]
    cursor: str | None


class Walk(Model):
    id: Id
    depth: Annotated[int, Field(ge=1, le=3)] = 1
    limit: Limit = 1000


class Related(Model):
    """An episode that shares a confirmed cause or an evidence source, named by `shared`, with `through`."""

    id: str
    scene: str
    depth: int
    through: str
    via: Literal["cause", "evidence"]
    shared: str


class SceneSummary(Model):
    name: str
    episodes: int
    resolved: int
    conditions: tuple[str, ...]


def summaries(view: View) -> list[SceneSummary]:
    return [
        SceneSummary(
            name=scene.name,
            episodes=scene.count(),
            resolved=sum(scene.causes.values()),
            conditions=tuple(sorted(scene.names)),
        )
        for scene in view.scenes
    ]


def page(view: View, listing: Listing) -> Page:
    after = _decoded(listing.cursor) if listing.cursor is not None else None
    streams = [
        _newest_first(part, listing.status, after)
        for scene in view.scenes
        for part in parts_of(scene)
    ]
    found = list(islice(heapq.merge(*streams), listing.limit + 1))
    shown = found[: listing.limit]
    cursor = (
        base64.urlsafe_b64encode(json.dumps(shown[-1][:2]).encode()).decode()
        if found != shown
        else None
    )
    return Page(
        episodes=tuple(part.stored(at).episode() for _, _, part, at in shown), cursor=cursor
    )


def everything(view: View) -> Iterator[Episode]:
    """Every episode, in order of id."""

    def by_id(part: Part) -> Iterator[tuple[str, Part, int]]:
        return (
            (part.segment.catalog.ids.text_at(at), part, at)
            for at in np.flatnonzero(part.alive).tolist()
        )

    for _, part, position in heapq.merge(
        *(by_id(part) for scene in view.scenes for part in parts_of(scene))
    ):
        yield part.stored(position).episode()


def related(view: View, start: Episode, walk: Walk) -> list[Related]:
    """The nearest `walk.limit` episodes, by depth and then id."""
    found: list[Related] = []
    seen, frontier = {start.id}, [start]
    followed: set[object] = set()
    for depth in range(1, walk.depth + 1):
        reached: dict[str, tuple[Part, int, Episode, Literal["cause", "evidence"], str]] = {}
        for episode in frontier:
            for part, positions, via, shared in _neighbours(view, episode, followed):
                # Positions are in order of id, so those past this many cannot be among the nearest.
                for position in positions[: walk.limit + len(seen)]:
                    if (id := part.segment.catalog.ids.text_at(position)) not in seen:
                        reached.setdefault(id, (part, position, episode, via, shared))
        frontier = []
        for id in sorted(reached)[: walk.limit - len(found)]:
            part, position, through, via, shared = reached[id]
            frontier.append(part.stored(position).episode())
            found.append(
                Related(
                    id=id,
                    scene=frontier[-1].scene,
                    depth=depth,
                    through=through.id,
                    via=via,
                    shared=shared,
                )
            )
        seen |= reached.keys()
    return found


def _neighbours(
    view: View, episode: Episode, followed: set[object]
) -> Iterator[tuple[Part, list[int], Literal["cause", "evidence"], str]]:
    links = {key: name for key, name in evidence_links(episode).items() if key not in followed}
    cause = episode.cause if (episode.scene, episode.cause) not in followed else None
    followed.update(links, [(episode.scene, episode.cause)])
    for scene in view.scenes:
        for part in parts_of(scene) if cause and scene.name == episode.scene else ():
            catalog = part.segment.catalog
            if cause in part.cause_codes:
                sharing = part.alive & (catalog.cause == part.cause_codes[cause])
                yield part, np.flatnonzero(sharing).tolist(), "cause", str(cause)
    for key, name in links.items():
        for part in (part for scene in view.scenes for part in parts_of(scene)):
            citing = part.segment.catalog.links.holding(key)
            yield part, citing[part.alive[citing]].tolist(), "evidence", name


def _newest_first(
    part: Part, status: Status | None, after: tuple[int, str] | None
) -> Iterator[tuple[int, str, Part, int]]:
    catalog = part.segment.catalog
    mask = {None: part.alive, "resolved": part.confirmed, "open": part.alive & ~part.confirmed}[
        status
    ]
    age = -catalog.time
    if after:
        later_id = np.arange(len(age)) >= bisect_right(
            range(len(age)), after[1], key=catalog.ids.text_at
        )
        mask = mask & ((age > after[0]) | ((age == after[0]) & later_id))
    positions = np.flatnonzero(mask)
    for position in positions[np.argsort(age[positions], kind="stable")]:
        yield int(age[position]), catalog.ids.text_at(position), part, int(position)


def _decoded(cursor: str) -> tuple[int, str]:
    try:
        age, id = json.loads(base64.urlsafe_b64decode(cursor))
        return int(np.int64(age)), str(id)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise InvalidInputError(
            "cursor: pass the `cursor` of the previous page, unchanged."
        ) from None
