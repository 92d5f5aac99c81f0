"""Knows which tasks may have idled out, so that looking for them costs nothing while none has."""

import heapq
import threading
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta

from casegraph.core.values import Clock


class IdleWatch:
    def __init__(self, idle: timedelta, clock: Clock) -> None:
        self._idle = idle
        self._clock = clock
        self._lock = threading.Lock()
        self._listed: datetime | None = None
        self._expiries: list[tuple[datetime, str]] = []
        """A heap."""

    def due(self, list_keys: Callable[[], Iterable[str]]) -> Iterator[str]:
        """The keys to look at now. Call `expect` for each task that lives on."""
        now = self._clock()
        with self._lock:
            # A task that was opened after a listing lives for at least the idle time.
            must_list = self._listed is None or not timedelta(0) <= now - self._listed < self._idle
            if must_list:
                self._listed, self._expiries = now, []
            keys = []
            while self._expiries and self._earliest() <= now:
                _, key = heapq.heappop(self._expiries)
                keys.append(key)
        yield from list_keys() if must_list else keys

    def expect(self, key: str, expires: datetime) -> None:
        with self._lock:
            heapq.heappush(self._expiries, (expires, key))

    def _earliest(self) -> datetime:
        expires, _ = self._expiries[0]
        return expires
