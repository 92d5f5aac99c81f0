"""Listing and traversal. They need no embedder, and give one answer on every store."""

import base64
import heapq
import json
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from casegraph.core.postings import Mask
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
Via = Literal["cause", "evidence"]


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
    """An episode that has a confirmed cause or an evidence source, `shared`, as `through` has."""

    id: str
    scene: str
    depth: int
    through: str
    via: Via
    shared: str


class SceneSummary(Model):
    name: str
    episodes: int
    resolved: int
    conditions: tuple[str, ...]
    """The names of those that callers gave."""
    read_conditions: tuple[str, ...] = ()
    """The names of those that were only read in telemetry."""


class _Cursor(NamedTuple):
    age: int
    """The negative of its time, so that the newest sorts first."""
    id: str


class _Member(NamedTuple):
    """An episode in a part. Ids are unique, so these sort by id."""

    id: str
    part: Part
    position: int

    @classmethod
    def at(cls, part: Part, position: int) -> "_Member":
        return cls(part.segment.catalog.ids.text_at(position), part, position)

    def episode(self) -> Episode:
        return self.part.episode(self.position)


class _Link(NamedTuple):
    through: str
    via: Via
    shared: str


def summaries(view: View) -> list[SceneSummary]:
    return [
        SceneSummary(
            name=scene.name,
            episodes=scene.count(),
            resolved=sum(scene.causes.values()),
            conditions=tuple(sorted(scene.names - scene.read_names)),
            read_conditions=tuple(sorted(scene.read_names)),
        )
        for scene in view.scenes
    ]


def page(view: View, listing: Listing) -> Page:
    after = None if listing.cursor is None else _decoded(listing.cursor)
    streams = [_newest_first(part, listing.status, after) for part in _parts(view)]
    # One more than is shown tells whether there is another page.
    found = list(islice(heapq.merge(*streams), listing.limit + 1))
    shown = found[: listing.limit]
    cursor = None
    if len(found) > len(shown):
        last, _ = shown[-1]
        cursor = base64.urlsafe_b64encode(json.dumps(last).encode()).decode()
    return Page(episodes=tuple(member.episode() for _, member in shown), cursor=cursor)


def everything(view: View) -> Iterator[Episode]:
    """Every episode, in order of id."""

    def members(part: Part) -> Iterator[_Member]:
        return (_Member.at(part, position) for position in np.flatnonzero(part.alive).tolist())

    for member in heapq.merge(*map(members, _parts(view))):
        yield member.episode()


def related(view: View, start: Episode, walk: Walk) -> list[Related]:
    """The nearest `walk.limit` episodes, by depth and then id."""
    found: list[Related] = []
    seen, frontier = {start.id}, [start]
    followed: set[object] = set()
    for depth in range(1, walk.depth + 1):
        reached: dict[_Member, _Link] = {}
        for episode in frontier:
            for link, part, positions in _neighbours(view, episode, followed):
                # Positions are in order of id, so those past this many cannot be among the nearest.
                for position in positions[: walk.limit + len(seen)]:
                    member = _Member.at(part, position)
                    if member.id not in seen:
                        reached.setdefault(member, link)
        frontier = []
        for member in sorted(reached)[: walk.limit - len(found)]:
            frontier.append(member.episode())
            how = reached[member]._asdict()
            found.append(Related(id=member.id, scene=member.part.segment.scene, depth=depth, **how))
        seen |= {member.id for member in reached}
    return found


def _parts(view: View) -> list[Part]:
    return [part for scene in view.scenes for part in parts_of(scene)]


def _neighbours(
    view: View, episode: Episode, followed: set[object]
) -> Iterator[tuple[_Link, Part, list[int]]]:
    """By each cause and source that has not yet been followed."""
    cause = episode.scene, episode.cause
    if episode.cause and cause not in followed:
        followed.add(cause)
        link = _Link(episode.id, "cause", episode.cause)
        for part in _parts(view):
            if part.segment.scene == episode.scene and episode.cause in part.cause_codes:
                sharing = part.alive & (part.segment.catalog.cause == part.cause_codes[link.shared])
                yield link, part, np.flatnonzero(sharing).tolist()
    for key, name in evidence_links(episode).items():
        if key in followed:
            continue
        followed.add(key)
        for part in _parts(view):
            citing = part.segment.catalog.links.holding(key)
            yield _Link(episode.id, "evidence", name), part, citing[part.alive[citing]].tolist()


def _newest_first(
    part: Part, status: Status | None, after: _Cursor | None
) -> Iterator[tuple[_Cursor, _Member]]:
    catalog = part.segment.catalog
    chosen, age = _with_status(part, status), -catalog.time
    if after:
        first_later_id = bisect_right(range(len(age)), after.id, key=catalog.ids.text_at)
        has_later_id = np.arange(len(age)) >= first_later_id
        chosen = chosen & ((age > after.age) | ((age == after.age) & has_later_id))
    positions = np.flatnonzero(chosen)
    for position in positions[np.argsort(age[positions], kind="stable")]:
        member = _Member.at(part, int(position))
        yield _Cursor(int(age[position]), member.id), member


def _with_status(part: Part, status: Status | None) -> Mask:
    if status is None:
        return part.alive
    if status == "resolved":
        return part.confirmed
    still_open = part.alive & ~part.confirmed
    still_open[part.segment.catalog.duplicates] = False
    return still_open


def _decoded(cursor: str) -> _Cursor:
    try:
        age, id = json.loads(base64.urlsafe_b64decode(cursor))
        return _Cursor(int(np.int64(age)), str(id))
    except (ValueError, TypeError, OverflowError, RecursionError):
        message = "cursor: pass the `cursor` of the previous page, unchanged."
        raise InvalidInputError(message) from None
