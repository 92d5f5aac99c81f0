"""What a working store must do. It swaps whole tasks, and knows nothing of their rules."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple, Protocol

TASK_FORMAT = 2
"""2 added who wrote a task and its deliveries. A task of format 1 reads as it is."""


class StoredTask(NamedTuple):
    now: int
    """The store's clock, in microseconds."""
    stamp: str
    """New at every write, and empty if there is no task."""
    body: str | None


def new_stamp() -> str:
    return secrets.token_hex(8)


class Swap(NamedTuple):
    body: str
    keep_seconds: float
    """How long the store must keep it if no sweep comes."""
    older: Sequence[str] = ()
    """Turns to add to the task's older ones."""
    clear_older: bool = False


class TaskStore(Protocol):
    """Safe to share between threads. `tenant` and `key` are hashes."""

    def load(self, tenant: str, key: str) -> StoredTask: ...

    def swap(self, tenant: str, key: str, stamp: str, new: Swap) -> bool:
        """Write all of it if the task still has this stamp, and otherwise nothing."""

    def older(self, tenant: str, key: str, start: int) -> list[str]: ...

    def delete(self, tenant: str, key: str, stamp: str | None = None) -> None:
        """With a stamp, only if the task still has it."""

    def keys(self, tenant: str) -> list[str]: ...

    def scrub(self) -> None: ...

    def describe(self) -> str:
        """The kind, version and place. It raises if a write would, and changes no task."""

    def close(self) -> None: ...
