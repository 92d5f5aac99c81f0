"""The clock on which the history is recorded."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple


class Event(NamedTuple):
    days_ago: float
    happen: Callable[[], object]


class Calendar:
    def __init__(self, today: datetime) -> None:
        self.today = today.replace(microsecond=0)
        self._now = self.today

    def now(self) -> datetime:
        return self._now

    def turn_back(self, *, days: float = 0, minutes: float = 0) -> None:
        """To this long before today."""
        self._now = (self.today - timedelta(days=days, minutes=minutes)).replace(microsecond=0)

    def turn_to_today(self) -> None:
        self._now = self.today

    def let_pass(self, minutes: int) -> None:
        self._now += timedelta(minutes=minutes)

    def play(self, events: Iterable[Event]) -> None:
        """Each on its day, the oldest first."""
        for event in sorted(events, key=lambda each: -each.days_ago):
            self.turn_back(days=event.days_ago)
            event.happen()
