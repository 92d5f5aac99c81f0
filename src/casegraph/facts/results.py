"""What `memory.facts` returns."""

from typing import Any, Literal

from casegraph.core.validation import Model
from casegraph.core.values import Time
from casegraph.facts.models import Fact, Trust

Effect = Literal["added", "updated", "unchanged", "merged", "held", "rejected", "erased"]


class Candidate(Model):
    id: str
    value: Any
    unit: str | None
    scene: str
    source: str
    trust: Trust
    valid_from: Time
    won: bool
    why: str


class Resolution(Model):
    """`value` is None where nothing applies or wins.

    `fact` is the winner, or the weightiest part of an average.
    """

    subject: str
    predicate: str
    scenes: tuple[str, ...]
    value: Any = None
    unit: str | None = None
    reason: str
    conflict: bool = False
    disputed: tuple[str, ...] = ()
    """The scenes in which equally trusted sources disagree, and only the later date decided."""
    multiple: bool = False
    """Whether the predicate holds several values, of which `value` is the list."""
    fact: Fact | None = None
    candidates: tuple[Candidate, ...] = ()
    query_id: str = ""


class FactHit(Model):
    """A current value or document chunk.

    One that is stale or in conflict has an `error`, and no value.
    """

    id: str
    subject: str
    predicate: str
    text: str = ""
    value: Any = None
    unit: str | None = None
    score: float
    similarity: float
    freshness: float
    heading: str | None = None
    line: int | None = None
    fact: Fact | None = None
    error: str | None = None


class FactImport(Model):
    added: int = 0
    updated: int = 0
    """Rows that superseded a value from the same source."""
    unchanged: int = 0
    merged: int = 0
    """Rows that only reworded the current value."""
    held: int = 0
    rejected: int = 0
    erased: int = 0
    """Rows of an old export that were passed over, because their facts have been erased."""
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Flushed(Model):
    applied: int
    refused: tuple[str, ...] = ()
    """Why each write that could not be applied was refused."""
