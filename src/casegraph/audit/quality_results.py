"""What `memory.quality` returns."""

import math
from datetime import date, datetime
from typing import Self

from casegraph.core.validation import Model

_Z_95 = 1.96


class Share(Model):
    """A count out of a total, with Wilson's 95% interval. With no total there is no `value`."""

    count: int
    total: int
    value: float | None = None
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        if not total:
            return cls(count=0, total=0)
        widened = total + _Z_95**2
        middle = (count + _Z_95**2 / 2) / widened
        margin = _Z_95 * math.sqrt(count * (total - count) / total + _Z_95**2 / 4) / widened
        value = count / total
        low = min(max(middle - margin, 0), value)
        high = max(min(middle + margin, 1), value)
        return cls(count=count, total=total, value=value, low=low, high=high)


class Figures(Model):
    diagnosed: int
    """Confirmed episodes that were diagnosed while they were open."""
    abstained: int
    right: Share
    """Of the first diagnoses that did not abstain."""
    stated: float | None
    """The mean probability that those gave their leading cause."""
    fixed: int
    """Confirmed episodes whose steps lead to a fix, whether or not they were diagnosed."""
    steps_to_fix: float | None
    """The median number of checks and attempts, with the fix."""
    seconds_to_fix: float | None
    """The median, from the episode's start."""


class PeriodFigures(Figures):
    since: date
    until: date
    """Both are inclusive, in UTC. An episode counts on the day that it began."""


class SceneFigures(Figures):
    scene: str


class Band(Model):
    """The first diagnoses that gave their leading cause a probability in this range."""

    low: float
    high: float
    stated: float
    right: Share


class Miss(Model):
    id: str
    scene: str
    time: datetime
    text: str
    cause: str
    named: str | None
    """In today's words. None if no episode has that cause any more."""
    probability: float


class Quality(Figures):
    periods: tuple[PeriodFigures, ...]
    scenes: tuple[SceneFigures, ...]
    calibration: tuple[Band, ...]
    misses: tuple[Miss, ...]
    """The latest first diagnoses that were wrong, and did not abstain."""
