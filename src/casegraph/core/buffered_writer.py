"""Writes in the background, so that a slow or dead store never holds up an answer."""

import atexit
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_CAPACITY = 100_000
"""Bounds the memory that a stalled store can cost. Chosen by judgement."""


class BufferedWriter(Generic[T]):
    """Collects items, and hands them to `write` after a delay, at `flush`, or at exit.

    Calls of `write` never overlap, and get the items in order. A batch may be empty.
    """

    def __init__(
        self, write: Callable[[list[T]], None], delay_seconds: float, capacity: int = _CAPACITY
    ) -> None:
        self._write = write
        self._delay_seconds = delay_seconds
        self._capacity = capacity
        self._buffer_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self._waiting: list[T] = []
        self._timer: threading.Timer | None = None
        self.dropped = 0
        """How many items have found the buffer full."""

    def add(self, item: T) -> None:
        """It never waits for a write."""
        with self._buffer_lock:
            if len(self._waiting) >= self._capacity:
                self.dropped += 1
            else:
                self._waiting.append(item)
            # A forked process inherits the timer, but not its thread.
            if self._timer is None or not self._timer.is_alive():
                self._timer = threading.Timer(self._delay_seconds, self.flush)
                self._timer.daemon = True
                self._timer.start()
                atexit.register(self.flush)

    def flush(self) -> None:
        """Returns once `write` has had every item that was added before the call."""
        with self._write_lock:
            with self._buffer_lock:
                batch = self._waiting
                self._waiting = []
                if self._timer is not None:
                    self._timer.cancel()
                    self._timer = None
                    atexit.unregister(self.flush)
            self._write(batch)
