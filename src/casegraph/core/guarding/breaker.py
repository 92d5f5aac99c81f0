"""A circuit breaker: once half of a store's latest calls have failed, the next ones fail at once.

An open breaker lets one call through now and then, as a probe. The pause between probes grows
with the outage, so a short outage ends soon after the server is back, and a long one costs little.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from casegraph.errors import StoreUnavailableError

_WINDOW = 10
"""How many of the latest calls are counted."""
_LEAST_CALLS = 4
"""Fewer calls than this say too little of a server."""
_SHORTEST_PAUSE = 0.5
"""Seconds. An election or a failover takes a few."""
_PAUSE_SHARE = 0.25
"""Of the outage so far. The breaker therefore lengthens an outage by a quarter at most."""


class Breaker:
    def __init__(
        self,
        name: str,
        failure_share: float,
        longest_pause: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.name = name
        self.clock = clock
        self._failure_share = failure_share
        self._longest_pause = longest_pause
        self._lock = threading.Lock()
        self._failed: deque[bool] = deque(maxlen=_WINDOW)
        self._opened_at: float | None = None
        self._next_probe_at = 0.0
        self._probe_running = False
        self._last_failure = ""

    @property
    def state(self) -> Literal["closed", "open", "probing"]:
        if self._opened_at is None:
            return "closed"
        return "open" if self.clock() < self._next_probe_at else "probing"

    @contextmanager
    def passing(self) -> Iterator[None]:
        """Only a store that does not answer has failed: a refusal is an answer."""
        is_probe = self._admit()
        failed = False
        try:
            yield
        except StoreUnavailableError as error:
            failed = True
            self._last_failure = str(error)
            raise
        finally:
            with self._lock:
                if is_probe:
                    self._end_probe(failed)
                elif self._opened_at is None:
                    self._count(failed)

    def _admit(self) -> bool:
        """Refuses the call, or returns whether it is the probe."""
        with self._lock:
            state = self.state
            if state == "closed":
                return False
            if state == "open" or self._probe_running:
                raise StoreUnavailableError(
                    f"{self.name} is left alone for a moment after repeated failures. "
                    f"{self._last_failure}"
                )
            self._probe_running = True
            return True

    def _count(self, failed: bool) -> None:
        self._failed.append(failed)
        calls = len(self._failed)
        if failed and calls >= _LEAST_CALLS and sum(self._failed) >= self._failure_share * calls:
            self._failed.clear()
            self._pause(outage=0)
            self._opened_at = self.clock()

    def _end_probe(self, failed: bool) -> None:
        self._probe_running = False
        if failed and self._opened_at is not None:
            self._pause(outage=self.clock() - self._opened_at)
        else:
            self._opened_at = None

    def _pause(self, outage: float) -> None:
        pause = max(_SHORTEST_PAUSE, _PAUSE_SHARE * outage)
        self._next_probe_at = self.clock() + min(pause, self._longest_pause)
