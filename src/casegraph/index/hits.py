"""What the index gives out. All of it is plain data."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

RELEVANT = 0.35
"""The least closeness at which an episode counts as similar: a third of the way from chance."""

CRITICAL = 0.9
"""The least severity of a critical lesson. Of the named severities only `critical` has it."""

Among = (
    Literal[
        "teaching", "not teaching", "confirmed lessons", "unconfirmed lessons", "critical lessons"
    ]
    | None
)


class Place(NamedTuple):
    """Where an episode is in the view that gave it out, which can read it from there."""

    part: int
    position: int


class Teacher(NamedTuple):
    """Which episode teaches, since when, and a hash of what."""

    confirmed_at: int
    key: int
    content: int


class Hit(NamedTuple):
    """An episode, scored by its best decision point."""

    id: str
    scene: str
    cause: str | None
    tier: Literal["hot", "cold"]
    place: Place
    revision: int
    """A hash of its record, by which to remember what was read from it."""
    teacher: Teacher
    decision: int
    """The position of the decision point that matched."""
    score: float
    closeness: float
    conditions: float
    text: float
    text_weight: float
    embedding: float
    keywords: float
    recency: float


class Listed(NamedTuple):
    """An episode as a listing shows it, without reading its record."""

    id: str
    key: int
    time: int
    """In microseconds."""
    cause: str | None
    tier: Literal["hot", "cold"]
    place: Place


def rank(score: float, id: str) -> tuple[float, str]:
    """Sorts the best first, and equals by id."""
    return -score, id


def best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: rank(hit.score, hit.id))
