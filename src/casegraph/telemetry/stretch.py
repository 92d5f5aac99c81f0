"""A stretch of time, in microseconds, and whether it is near enough to another."""

from datetime import timedelta
from typing import NamedTuple

from casegraph.core.values import EPOCH

# Both by judgement.
_LEAST_SLACK_US = 15 * 60 * 10**6
"""An export may end a little before the alert. Time zones differ by twice this, or more."""
_SLACK_OF_A_LENGTH = 0.1
"""A long stretch has coarse samples, and its last may lie further back."""


class Stretch(NamedTuple):
    first: int
    last: int

    def reaches(self, other: "Stretch") -> bool:
        slack = max(_LEAST_SLACK_US, _SLACK_OF_A_LENGTH * (self.last - self.first))
        return self.first - slack <= other.last and other.first <= self.last + slack

    def in_words(self) -> str:
        first, last = (f"{EPOCH + timedelta(microseconds=each):%Y-%m-%d %H:%M}" for each in self)
        return f"{first} UTC" if first == last else f"{first} to {last} UTC"
