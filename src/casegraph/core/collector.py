"""Tunes the garbage collector, in the processes that are casegraph's own."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, importing the libraries or reading a history sets off hundreds of collections
that free nothing."""


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
