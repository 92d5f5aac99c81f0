"""Lets a tenant's questions run a few at a time.

Python runs one thread at once. Sixteen that keep handing over to each other take more processor
time for each question than a few do.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_AT_ONCE = 3
"""By judgement: one runs Python while the others embed or scan, which need no interpreter."""
_TURN_SECONDS = 0.05
"""By judgement. A question that takes longer is waiting for something, so the next one starts."""


class Turns:
    """Only the event loop uses it."""

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(_AT_ONCE)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        await self._free.acquire()
        is_over = False

        def end() -> None:
            nonlocal is_over
            if not is_over:
                is_over = True
                self._free.release()

        timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, end)
        try:
            yield
        finally:
            timer.cancel()
            end()
