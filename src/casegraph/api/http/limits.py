"""The measures by which a request is refused: its sender's rate, its size and its depth."""

import math
import re
import time
from collections import OrderedDict
from http import HTTPStatus
from typing import NamedTuple

import numpy as np
from starlette.requests import Request
from starlette.types import Message, Receive

from casegraph.api.http.problems import RefusedError

MAX_NESTING = 64
"""By judgement: far deeper than any request needs, and far within Python's recursion limit."""
_BURST_SECONDS = 2
"""A token that has been idle may use this much of its rate at once. By judgement."""
_MOST_BUCKETS = 100_000
"""By judgement: a few megabytes. Past this many senders, the one idle for longest is forgotten."""

# Possessive, and the closing quote is optional, so that no input makes it backtrack.
_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class _Bucket(NamedTuple):
    requests_left: float
    counted_at: float


class RateLimit:
    """A leaky bucket for each key. It is used only from the event loop, so it needs no lock."""

    def __init__(self, per_second: float, sender: str = "A token") -> None:
        self.per_second = per_second
        self._sender = sender
        self._burst = max(_BURST_SECONDS * per_second, 1)
        self._buckets: OrderedDict[str, _Bucket] = OrderedDict()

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
        bucket = self._buckets.get(key, _Bucket(self._burst, now))
        earned = (now - bucket.counted_at) * self.per_second
        left = min(self._burst, bucket.requests_left + earned)
        if left < 1:
            return (1 - left) / self.per_second
        self._buckets[key] = _Bucket(left - 1, now)
        self._buckets.move_to_end(key)
        if len(self._buckets) > _MOST_BUCKETS:
            self._buckets.popitem(last=False)
        return 0


async def read_body(request: Request, most_bytes: int) -> bytes:
    """Refuses one that is too large as soon as that is known."""
    too_large = RefusedError(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        "ContentTooLarge",
        f"A request may hold {most_bytes:,} bytes. Send it in parts.",
    )
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    chunks = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > most_bytes:
            raise too_large
        chunks.append(chunk)
    return b"".join(chunks)


def replaying(body: bytes, receive: Receive) -> Receive:
    """Gives the body that has been read already, and then whatever follows it."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def is_nested_too_deep(body: bytes) -> bool:
    """Found without parsing, as it is the parser that must be spared."""
    if body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return False
    outside_strings = _JSON_STRING.sub(b"", body)
    brackets = np.frombuffer(outside_strings.translate(None, _ALL_BUT_BRACKETS), np.uint8)
    opens = np.isin(brackets, list(b"[{"))
    steps = np.where(opens, np.int8(1), np.int8(-1))
    depths = np.cumsum(steps, dtype=np.int32)
    return bool(depths.max(initial=0) > MAX_NESTING)
