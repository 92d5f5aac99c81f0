"""Cuts a stretch of history into equal runs of whole days, in UTC."""

import math
from datetime import date, timedelta
from typing import NamedTuple

from casegraph.core.postings import Longs
from casegraph.core.values import EPOCH

DAY = 86_400_000_000
"""In microseconds, which the index's times are in."""
MOST_PERIODS = 13
"""A quarter's weeks. More do not fit a chart on a phone."""


class Periods(NamedTuple):
    """Days are counted from the epoch. Only the earliest period may be short."""

    first_day: int
    last_day: int

    @property
    def length(self) -> int:
        return math.ceil((self.last_day - self.first_day + 1) / MOST_PERIODS)

    @property
    def size(self) -> int:
        return (self.last_day - self.first_day) // self.length + 1

    def of(self, times: Longs) -> Longs:
        """The number of each time's period. A time after the last day is in the last."""
        days_ago = (self.last_day - times // DAY).clip(min=0)
        numbers: Longs = self.size - 1 - days_ago // self.length
        return numbers

    def dates(self) -> list[tuple[date, date]]:
        """The first and last day of each."""
        ends = range(self.last_day, self.first_day - 1, -self.length)
        return [
            (date_of(max(end - self.length + 1, self.first_day)), date_of(end))
            for end in reversed(ends)
        ]


def date_of(day: int) -> date:
    return EPOCH.date() + timedelta(days=day)
