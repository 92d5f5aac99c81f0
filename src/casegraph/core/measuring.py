"""Times the operations of the three memories, for a host that keeps metrics.

They are measured below every interface, so HTTP, MCP and the console count alike.
Outside `collecting`, as in a program that only uses the library, nothing is kept.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from casegraph.errors import StoreError

OPERATIONS = {
    "episodic": ("recall", "diagnose", "context", "read", "write", "import"),
    "semantic": ("resolve", "search", "context", "read", "write", "import"),
    "working": ("context", "read", "write"),
}
LOOKUPS = {
    "episodic": ("recall", "diagnose"),
    "semantic": ("resolve", "search"),
    "working": ("task",),
}


class Timing(NamedTuple):
    memory: str
    operation: str
    seconds: float
    store_failed: bool


class Lookup(NamedTuple):
    memory: str
    lookup: str
    is_hit: bool


@dataclass
class Measurements:
    timings: list[Timing] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)


_collected: ContextVar[Measurements | None] = ContextVar("measurements", default=None)
_is_timing = ContextVar("is_timing", default=False)


@contextmanager
def collecting() -> Iterator[Measurements]:
    """Gathers what is measured in this context, and in the threads that inherit it."""
    measurements = Measurements()
    token = _collected.set(measurements)
    try:
        yield measurements
    finally:
        _collected.reset(token)


@contextmanager
def measured(memory: str, operation: str) -> Iterator[None]:
    """Also a decorator. An operation within another is part of that one, and is not counted."""
    measurements = _collected.get()
    if measurements is None or _is_timing.get():
        yield
        return
    token = _is_timing.set(True)
    began = time.perf_counter()
    store_failed = False
    try:
        yield
    except StoreError:
        store_failed = True
        raise
    finally:
        _is_timing.reset(token)
        seconds = time.perf_counter() - began
        measurements.timings.append(Timing(memory, operation, seconds, store_failed))


def note_lookup(memory: str, lookup: str, *, is_hit: bool) -> None:
    measurements = _collected.get()
    if measurements is not None:
        measurements.lookups.append(Lookup(memory, lookup, is_hit))
