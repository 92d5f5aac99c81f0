"""Tunes the garbage collector: for good in casegraph's own processes, and for a while in others."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, importing the libraries or reading a history sets off hundreds of collections
that free nothing."""


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Of blocks that overlap, only the first changes the threshold, so it is always put back."""
    before, *_ = gc.get_threshold()
    is_off = before == 0
    if is_off or before >= _OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    collect_seldom()
    try:
        yield
    finally:
        gc.set_threshold(before)
