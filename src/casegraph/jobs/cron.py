"""Reads a cron expression as Vixie cron does, and refuses what crons disagree about."""

import calendar
import re
from typing import NamedTuple

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_LEAP_YEAR = 2000
"""Any year in which each month is at its longest."""
_DAYS_IN_A_WEEK = 7


class _Field(NamedTuple):
    label: str
    lowest: int
    highest: int
    names: tuple[str, ...] = ()


WEEKDAY_NAMES = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, _MONTH_NAMES)
_WEEKDAY = _Field("day of the week", 0, 7, WEEKDAY_NAMES)


class Cron(NamedTuple):
    minutes: set[int]
    hours: set[int]
    days: set[int]
    months: set[int]
    weekdays: set[int]
    """Sunday is 0."""
    either_day: bool
    """Whether one of `days` and `weekdays` is enough, as it is if neither starts with a star."""

    @property
    def has_a_date(self) -> bool:
        """Whether any of its months is long enough for any of its days."""
        lengths = (max(calendar.monthrange(_LEAP_YEAR, month)) for month in self.months)
        return min(self.days) <= max(lengths)


def read_cron(expression: str) -> Cron:
    """Raises ValueError, which says what is wrong."""
    text = expression.strip().lower()
    if text.startswith("@") and text not in _NICKNAMES:
        raise ValueError(f"{text!r} is not one of {', '.join(_NICKNAMES)}")
    fields = _NICKNAMES.get(text, text).split()
    try:
        minute, hour, day, month, weekday = fields
    except ValueError:
        raise ValueError(f"it has {len(fields)} fields") from None
    cron = Cron(
        minutes=_values(minute, _MINUTE),
        hours=_values(hour, _HOUR),
        days=_values(day, _DAY),
        months=_values(month, _MONTH),
        weekdays={number % _DAYS_IN_A_WEEK for number in _values(weekday, _WEEKDAY)},
        either_day=not day.startswith("*") and not weekday.startswith("*"),
    )
    if not cron.either_day and not cron.has_a_date:
        raise ValueError(f"month {month} has no day {day}, so the job would never run")
    return cron


def _values(text: str, field: _Field) -> set[int]:
    return {number for item in text.split(",") for number in _span(item, field)}


def _span(item: str, field: _Field) -> range:
    parts = _ITEM.fullmatch(item)
    if parts is None:
        raise ValueError(f"the {field.label} {item!r} is not a value, a range or a step")
    step = int(parts["step"] or 1)
    if step == 0:
        raise ValueError(f"the {field.label} {item!r} has a step of 0")
    if parts["first"] is None:
        return range(field.lowest, field.highest + 1, step)

    first = _number(parts["first"], field)
    if parts["last"] is not None:
        last = _number(parts["last"], field)
    elif parts["step"] is None:
        last = first
    elif field is _WEEKDAY:
        raise ValueError(f"crons differ on whether {item!r} reaches Sunday; give a range")
    else:
        last = field.highest
    if field is _WEEKDAY and last == 0 and first > 0:
        last = _DAYS_IN_A_WEEK
    if last < first:
        raise ValueError(f"the range {item!r} runs backwards; write it as two, with a comma")
    return range(first, last + 1, step)


def _number(word: str, field: _Field) -> int:
    if word in field.names:
        return field.lowest + field.names.index(word)
    if word.isdecimal() and field.lowest <= int(word) <= field.highest:
        return int(word)
    names = f", or one of {', '.join(field.names)}" if field.names else ""
    raise ValueError(f"the {field.label} {word!r} is not {field.lowest} to {field.highest}{names}")
