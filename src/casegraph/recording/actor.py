"""Who is writing."""

from contextvars import ContextVar

ACTOR: ContextVar[str | None] = ContextVar("actor", default=None)
"""The name of the token that a server is acting for, in this request."""


def is_trusted() -> bool:
    """A program that opens the memory itself could confirm anything. A token may not."""
    return ACTOR.get() is None
