"""A fact as the store holds it, and the hashed keys that it is found by."""

import hashlib
from typing import NamedTuple

from casegraph.core.terms import fold
from casegraph.facts.models import Claim, Fact

NEVER = 2**62
"""A time in microseconds that is later than any date, and fits a BIGINT column."""
KEY_DIGITS = 32
"""The width of the tables' key columns."""


class FactRow(NamedTuple):
    """An erased fact leaves a row without `fact`, which stops an old export from reviving it."""

    key: str
    topic: str
    chain: str
    version: int
    from_us: int
    """Its `valid_from`, in microseconds."""
    fact: Fact | None
    stamp: int = 0
    """A random number that is new at each write; 0 until it is stored."""
    used_us: int | None = None
    """When an answer last used it, in microseconds."""


class ChangedRow(NamedTuple):
    """A row, with the vectors that were stored for it and the key of their embedder."""

    row: FactRow
    embedder: str | None
    packed: bytes | None


class RowNames(NamedTuple):
    """An erased row has none."""

    key: str
    seq: int
    stamp: int
    subject: str | None
    predicate: str | None
    scene: str | None


class Vectors(NamedTuple):
    key: str
    stamp: int
    embedder: str
    packed: bytes


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:KEY_DIGITS]


def plain_name(name: str) -> str:
    """Stored keys are made from this, so it is part of the format."""
    return " ".join(fold(name).split())


def topic_name(subject: str, predicate: str) -> str:
    return f"{plain_name(subject)}\0{plain_name(predicate)}"


def chain_name(claim: Claim) -> str:
    topic = topic_name(claim.subject, claim.predicate)
    parts = [topic, claim.scene, fold(claim.source), claim.holder]
    if claim.multiple:
        # Each value has its own chain, and each owner too, so that erasing one spares the others.
        parts += [claim.answer, claim.unit or "", claim.owner or ""]
    return "\0".join(parts)


def topic_key(tenant: str, subject: str, predicate: str) -> str:
    return digest(tenant, topic_name(subject, predicate))
