"""One server's timeouts and breaker."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

from casegraph.core.guarding.breaker import Breaker
from casegraph.core.guarding.deadline import AbandonedError, Attempt
from casegraph.errors import OutcomeUnknownError, StoreUnavailableError
from casegraph.settings import Settings

T = TypeVar("T")
Pace = Literal["read", "write", "bulk"]
Ping = Callable[[], object]
"""Raises if the call is not worth waiting for any longer."""


class Guard:
    def __init__(self, name: str, settings: Settings) -> None:
        self.breaker = Breaker(name, settings.breaker_failures, settings.breaker_seconds)
        self._seconds = {
            "read": settings.read_timeout,
            "write": settings.write_timeout,
            # A bulk call goes on from here for as long as its pings are answered.
            "bulk": settings.write_timeout,
        }
        self.longest = max(settings.bulk_timeout, *self._seconds.values())

    def call(self, work: Callable[[], T], pace: Pace, ping: Ping | None = None) -> T:
        """With `ping`, the call may take up to the bulk timeout, while the server answers that."""
        seconds = self._seconds[pace]
        began = time.monotonic()
        with self.breaker.passing():
            attempt = Attempt(work)
            try:
                while not attempt.wait(seconds):
                    overdue = time.monotonic() - began >= self.longest
                    if ping is None or overdue or not _answers(ping, seconds):
                        break
            finally:
                committing = attempt.abandon()
            if attempt.wait(0):
                with suppress(AbandonedError):
                    return attempt.result()
            raise self._too_late(time.monotonic() - began, committing)

    def _too_late(self, seconds: float, committing: bool) -> StoreUnavailableError:
        late = f"{self.breaker.name} did not answer in {seconds:.3g} s"
        if committing:
            return OutcomeUnknownError(
                f"{late}, so the write may have been applied. Repeat it with the same id."
            )
        return StoreUnavailableError(
            f"{late}. Nothing was written. Check the server, and try again."
        )


def _answers(ping: Ping, seconds: float) -> bool:
    attempt = Attempt(ping)
    try:
        if not attempt.wait(seconds):
            return False
        attempt.result()
    except Exception:
        return False
    return True
