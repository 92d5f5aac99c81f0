"""Lets no more of a tenant's questions run at once than keep the processor busy.

Python runs one thread at a time, and NumPy and SQLite hand over to a waiting thread dozens of times
in a question. So questions that only compute take the least processor time one after another.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

AT_ONCE_WITH_A_MODEL = 3
"""By judgement: one runs Python while the others embed, which needs no interpreter."""
_TURN_SECONDS = 0.05
"""By judgement. A question that takes longer no longer counts, so the next one starts."""
_REVIEW_SECONDS = 0.025
"""By judgement: several questions long, and short enough that no caller notices it."""
_BUSY_SHARE = 0.5
"""Of one core, by judgement. A process that uses less is waiting, as for a remote embedder."""


def next_at_once(at_once: int, running: int, waiting: int, busy_share: float) -> int:
    """More while questions queue for a processor that is idle, and otherwise fewer."""
    if busy_share >= _BUSY_SHARE:
        return at_once // 2
    return 2 * running if waiting else running


class Turns:
    """First come, first served. Only the event loop uses it."""

    def __init__(self, least_at_once: int) -> None:
        self._least_at_once = least_at_once
        self._at_once = least_at_once
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._running: dict[asyncio.Future[None], float] = {}
        """When each began."""
        self._reviewed_at = time.monotonic()
        self._processor_seconds = time.process_time()
        self._reminder: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        ticket = asyncio.get_running_loop().create_future()
        # Before it joins the queue, so that a quiet spell is not taken for a wait.
        self._review()
        self._waiting.append(ticket)
        self._admit()
        try:
            await ticket
            yield
        finally:
            self._running.pop(ticket, None)
            self._review()
            self._admit()

    def _review(self) -> None:
        now = time.monotonic()
        if now - self._reviewed_at < _REVIEW_SECONDS:
            return
        processor_seconds = time.process_time()
        busy_share = (processor_seconds - self._processor_seconds) / (now - self._reviewed_at)
        self._reviewed_at, self._processor_seconds = now, processor_seconds
        wanted = next_at_once(self._at_once, len(self._running), len(self._waiting), busy_share)
        self._at_once = max(wanted, self._least_at_once)
        self._running = {
            ticket: began for ticket, began in self._running.items() if now - began < _TURN_SECONDS
        }

    def _admit(self) -> None:
        while self._waiting and len(self._running) < self._at_once:
            ticket = self._waiting.popleft()
            if not ticket.cancelled():
                self._running[ticket] = time.monotonic()
                ticket.set_result(None)
        if self._waiting and not self._reminder:
            self._reminder = asyncio.get_running_loop().call_later(_REVIEW_SECONDS, self._remind)
        elif self._reminder and not self._waiting:
            self._reminder.cancel()
            self._reminder = None

    def _remind(self) -> None:
        """So that the queue moves even if no question ends."""
        self._reminder = None
        self._review()
        self._admit()
