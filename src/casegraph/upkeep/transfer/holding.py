"""What a move needs of each kind of data: to list it, add to it and drop from it."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

StoreName = Literal["graph", "facts", "working", "cold", "home"]
IN_WORDS: dict[StoreName, str] = {
    "graph": "hot store",
    "facts": "facts database",
    "working": "store of tasks",
    "cold": "cold folder",
    "home": "home",
}

_HASH_BYTES = 16
"""128 bits, so that no difference goes unseen by chance."""


class Item(NamedTuple):
    key: str
    fingerprint: str
    """A hash of all that is stored of it."""
    mark: str | None
    """A hash of what only a write changes. None for what may come or go without one."""
    content: Any


class Holding(Protocol):
    """One kind of a tenant's data, in one store."""

    @property
    def part(self) -> str:
        """Its name in a report."""

    @property
    def store(self) -> StoreName: ...

    @property
    def batch(self) -> int:
        """The most keys in one call. A call may still raise `TooLargeError`, and change nothing."""

    def scan(self) -> Iterable[Item]:
        """Every item, in the order in which they are to be added. Contents may be left out."""

    def load(self, keys: Sequence[str]) -> list[Item]:
        """Those that still exist."""

    def add(self, items: Sequence[Item]) -> None:
        """Items that are not there. Each arrives whole or not at all."""

    def drop(self, keys: Sequence[str]) -> None: ...


def hash_of(*fields: object) -> str:
    total = hashlib.blake2b(digest_size=_HASH_BYTES)
    for field in fields:
        data = field if isinstance(field, bytes) else ascii(field).encode()
        total.update(b"%d:" % len(data))
        total.update(data)
    return total.hexdigest()
