"""A fact as the store holds it, and the hashed keys that it is found by."""

import hashlib
from typing import NamedTuple

from casegraph.core.terms import fold
from casegraph.facts.models import Claim, Fact

NEVER = 2**62


class FactRow(NamedTuple):
    """An erased fact leaves a row without `fact`, which stops an old export from reviving it."""

    key: str
    topic: str
    chain: str
    version: int
    from_us: int
    fact: Fact | None
    stamp: int = 0
    """0 until it is stored."""
    used_us: int | None = None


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
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:32]


def plain_name(name: str) -> str:
    """Stored keys are made from this, so it is part of the format."""
    return " ".join(fold(name).split())


def topic_name(subject: str, predicate: str) -> str:
    return f"{plain_name(subject)}\0{plain_name(predicate)}"


def chain_name(claim: Claim) -> str:
    return "\0".join(
        (topic_name(claim.subject, claim.predicate), claim.scene, fold(claim.source), claim.holder)
    )


def topic_key(tenant: str, subject: str, predicate: str) -> str:
    return digest(tenant, topic_name(subject, predicate))
