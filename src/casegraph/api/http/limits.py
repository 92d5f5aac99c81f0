"""The measures by which the gate refuses a request: its token's rate, and its JSON's depth."""

import re
from typing import NamedTuple

import numpy as np

MAX_NESTING = 64
"""By judgement: far deeper than any request needs, and far within Python's recursion limit."""
_BURST_SECONDS = 2
"""A token that has been idle may use this much of its rate at once. By judgement."""

# Possessive, and the closing quote is optional, so that no input makes it backtrack.
_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class _Bucket(NamedTuple):
    requests_left: float
    counted_at: float


class RateLimit:
    """A leaky bucket for each key. It is used only from the event loop, so it needs no lock."""

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._burst = max(_BURST_SECONDS * per_second, 1)
        self._buckets: dict[str, _Bucket] = {}

    def take(self, key: str, now: float) -> float:
        """Counts a request and returns 0, or else returns the seconds until one is allowed."""
        bucket = self._buckets.get(key, _Bucket(self._burst, now))
        earned = (now - bucket.counted_at) * self.per_second
        left = min(self._burst, bucket.requests_left + earned)
        if left < 1:
            return (1 - left) / self.per_second
        self._buckets[key] = _Bucket(left - 1, now)
        return 0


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
