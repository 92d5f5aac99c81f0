"""A circuit breaker: once half of a store's latest calls have failed, the next ones fail at once."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from casegraph.errors import StoreUnavailableError

_WINDOW = 10
_LEAST_CALLS = 4


class Breaker:
    def __init__(self, name: str, share: float, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.name, self.clock = name, clock
        self._share, self._seconds = share, seconds
        self._lock = threading.Lock()
        self._failed: deque[bool] = deque(maxlen=_WINDOW)
        self._opened: float | None = None
        self._probing = False
        self._reason = ""

    @property
    def state(self) -> Literal["closed", "open", "probing"]:
        opened = self._opened
        return "closed" if opened is None else "open" if self.clock() < opened + self._seconds else "probing"

    @contextmanager
    def passing(self) -> Iterator[None]:
        """Only a store that does not answer has failed: a refusal is an answer."""
        with self._lock:
            if (state := self.state) == "open" or (state == "probing" and self._probing):
                raise StoreUnavailableError(
                    f"{self.name} is left alone for {self._seconds:g} s after repeated failures. {self._reason}"
                )
            probe = state == "probing"
            self._probing |= probe
        failure = None
        try:
            yield
        except StoreUnavailableError as error:
            failure = str(error)
            raise
        finally:
            self._count(failure, probe)

    def _count(self, failure: str | None, probe: bool) -> None:
        with self._lock:
            self._reason = failure or self._reason
            if probe:
                self._probing, self._opened = False, self.clock() if failure else None
            elif self._opened is None:
                self._failed.append(bool(failure))
                calls = len(self._failed)
                if failure and calls >= _LEAST_CALLS and sum(self._failed) >= self._share * calls:
                    self._opened = self.clock()
                    self._failed.clear()
