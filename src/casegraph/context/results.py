"""What `memory.context` returns."""

from typing import Literal

from casegraph.core.validation import Model
from casegraph.core.values import Time

Source = Literal["working", "episodic", "semantic"]
Phase = Literal["diagnosing", "fixing"]


class Item(Model):
    memory: Source
    kind: str
    id: str
    text: str
    score: float
    time: Time
    trust: str
    """A fact's own level.

    Other items are `confirmed`, `unconfirmed`, `inferred` by casegraph, or `untrusted` for a turn.
    """
    pinned: bool = False
    """Whether it goes in ahead of the shares."""
    essential: bool = False
    """Whether it goes in next, even beyond its memory's share."""

    @property
    def is_hearsay(self) -> bool:
        """Whether it comes from outside this incident, and no curator stands behind it."""
        is_own = self.memory == "working" or self.kind in ("incident", "tried")
        return not is_own and self.trust in ("unconfirmed", "untrusted")


class Context(Model):
    text: str
    tokens: int
    items: tuple[Item, ...]
    omitted: int
    """How many items did not fit."""
    degraded: bool = False
    reason: str | None = None
    advice: str | None = None
    skipped: str | None = None
    """Why nothing was looked up, if the turn needed nothing."""
    query_id: str = ""
