"""One server's timeouts and breaker."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

from casegraph.errors import OutcomeUnknownError, StoreUnavailableError
from casegraph.guarding.breaker import Breaker
from casegraph.guarding.deadline import AbandonedError, Attempt
from casegraph.settings import Settings

T = TypeVar("T")
Pace = Literal["read", "write", "bulk"]


class Guard:
    def __init__(self, name: str, settings: Settings) -> None:
        self.breaker = Breaker(name, settings.breaker_failures, settings.breaker_seconds)
        self._seconds = {"read": settings.read_timeout, "write": settings.write_timeout, "bulk": settings.write_timeout}
        self.longest = max(settings.bulk_timeout, *self._seconds.values())

    def call(self, work: Callable[[], T], pace: Pace, ping: Callable[[], object] | None = None) -> T:
        """With `ping`, the call may take up to the bulk timeout, for as long as the server still answers that."""
        seconds, began = self._seconds[pace], time.monotonic()
        with self.breaker.passing():
            attempt = Attempt(work)
            try:
                while not attempt.wait(seconds):
                    if not (ping and time.monotonic() - began < self.longest and _answers(ping, seconds)):
                        break
            finally:
                committing = attempt.abandon()
            if attempt.wait(0):
                with suppress(AbandonedError):
                    return attempt.result()
            late = f"{self.breaker.name} did not answer in {time.monotonic() - began:.3g} s"
            if committing:
                raise OutcomeUnknownError(f"{late}, so the write may have been applied. Repeat it with the same id.")
            raise StoreUnavailableError(f"{late}. Nothing was written. Check the server, and try again.")


def _answers(ping: Callable[[], object], seconds: float) -> bool:
    attempt = Attempt(ping)
    try:
        if not attempt.wait(seconds):
            return False
        attempt.result()
    except Exception:
        return False
    return True
