"""Switches that libraries take only from the environment, which belongs to the host program."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Overlapping changes would restore each other's values.
_locks: dict[int, threading.RLock] = {}


@contextmanager
def temporary_environment(**values: str) -> Iterator[None]:
    """Set variables for a brief step, such as an import, then put back what was there."""
    with _locks.setdefault(os.getpid(), threading.RLock()):
        before = {name: os.environ.get(name) for name in values}
        os.environ.update(values)
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
