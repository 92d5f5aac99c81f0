"""A fact as the store holds it, and the hashed keys that it is found by."""

import hashlib
from typing import NamedTuple

from casegraph.facts.models import Claim, Fact
from casegraph.recall.terms import fold

NEVER = 2**62


class Row(NamedTuple):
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


class Vectors(NamedTuple):
    key: str
    stamp: int
    embedder: str
    packed: bytes


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:32]


def topic_name(subject: str, predicate: str) -> str:
    """Names match whatever their case and spacing."""
    return "\0".join(" ".join(fold(name).split()) for name in (subject, predicate))


def chain_name(claim: Claim) -> str:
    return "\0".join((topic_name(claim.subject, claim.predicate), claim.scene, fold(claim.source), claim.holder))


def topic_key(tenant: str, subject: str, predicate: str) -> str:
    return digest(tenant, topic_name(subject, predicate))
