"""How fast a sender may ask. A server's workers count in one table, so they share each limit.

It is a leaky bucket in the form of the generic cell rate algorithm (ITU-T I.371), which keeps one
number for a sender: the time at which its bucket will be empty again.
"""

import hashlib
import math
import mmap
import time
from http import HTTPStatus

from casegraph.api.http.problems import RefusedError

_BURST_SECONDS = 2
"""A token that has been idle may use this much of its rate at once. By judgement."""
_SLOTS = 2**17
"""By judgement: two megabytes. A sender needs a slot only until its bucket is empty."""
_SLOTS_TRIED = 8
"""If all these are another's, the sender whose bucket empties first is forgotten."""
_WORD_BYTES = 8
TABLE_BYTES = 2 * _WORD_BYTES * _SLOTS


class RateTable:
    """It has no lock, which a killed worker could leave held, and only event loops use it.

    Two workers that count the same sender at the same instant may count one request for two.
    """

    def __init__(self, shared: mmap.mmap | None = None) -> None:
        memory = memoryview(shared or mmap.mmap(-1, TABLE_BYTES))
        self._senders = memory[: TABLE_BYTES // 2].cast("Q")
        self.empty_at = memory[TABLE_BYTES // 2 :].cast("d")
        """By slot, on the monotonic clock, which a machine's processes share."""

    def slot_of(self, sender: str) -> int:
        digest = hashlib.blake2b(sender.encode(errors="replace"), digest_size=_WORD_BYTES).digest()
        key = int.from_bytes(digest)
        first = key % (_SLOTS - _SLOTS_TRIED)
        slots = range(first, first + _SLOTS_TRIED)
        for slot in slots:
            if self._senders[slot] == key:
                return slot
        slot = min(slots, key=self.empty_at.__getitem__)
        self.empty_at[slot] = 0.0
        self._senders[slot] = key
        return slot


class RateLimit:
    def __init__(self, table: RateTable, per_second: float, sender: str = "A token") -> None:
        self.table = table
        self.per_second = per_second
        self._sender = sender
        self._interval = 1 / per_second
        self._tolerance = max(_BURST_SECONDS - self._interval, 0)

    def check(self, key: str) -> None:
        """Counts a request, or refuses it."""
        seconds_to_wait = self.take(key, time.monotonic())
        if seconds_to_wait:
            raise RefusedError(
                HTTPStatus.TOO_MANY_REQUESTS,
                "TooManyRequests",
                f"{self._sender} may make {self.per_second:g} requests a second.",
                {"Retry-After": str(math.ceil(seconds_to_wait))},
            )

    def take(self, key: str, now: float) -> float:
        """Counts a request and returns 0, or else returns the seconds until one is allowed."""
        slot = self.table.slot_of(f"{self._sender} {key}")
        backlog = max(self.table.empty_at[slot] - now, 0)
        if backlog > self._tolerance:
            return backlog - self._tolerance
        self.table.empty_at[slot] = now + backlog + self._interval
        return 0
