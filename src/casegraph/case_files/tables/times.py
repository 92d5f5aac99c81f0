"""Dates and times as exports write them. A date that can be read two ways is never guessed."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from casegraph.case_files.tables.cells import CellError, fold, shown, text_of
from casegraph.case_files.tables.months import (
    LANGUAGES,
    MONTHS,
    with_english_months,
    without_accents,
)
from casegraph.errors import InvalidInputError, did_you_mean

ORDERS = ("day-first", "month-first")
ASK_FOR_ORDER = "Pass --date-format day-first or --date-format month-first."


class _Epoch(NamedTuple):
    """A time written as a number counts units since a start."""

    start: datetime
    unit_ms: int


_EPOCHS = {
    "unix": _Epoch(datetime(1970, 1, 1, tzinfo=UTC), unit_ms=1000),
    "unix-ms": _Epoch(datetime(1970, 1, 1, tzinfo=UTC), unit_ms=1),
    "excel": _Epoch(datetime(1899, 12, 30), unit_ms=24 * 60 * 60 * 1000),
}
_NUMBER = re.compile(r"-?\d{1,20}([.,]\d+)?", re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d.*)?|\d{8}(T\d.*)?|\d{4}-W\d\d-\d.*", re.ASCII)
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    # The date, whose three parts may come in any usual order.
    r"(?P<first>\d{1,4}|[a-z]+)(?:st|nd|rd|th)?[-/. 年]+"
    r"(?P<middle>\d\d?|[a-z]+)(?:st|nd|rd|th)?[-/., 月]+"
    r"(?P<last>\d{1,4})日?"
    # The time of day, if there is one.
    r"(?:(?:[ t:]|, | at )"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?)?"
    r")?",
    re.ASCII,
)
_WORD_AS_A_MONTH = re.compile(r"\d\W*[^\W\d]{2,}\W*\d|^[^\W\d]{3,}\W+\d")
_LONGEST_DATE = 80
"""In characters, by judgement. It keeps prose away from the pattern."""
_FIRST_YEAR_OF_THE_1900S = 69
"""As in strptime's %y, 69 is 1969 and 68 is 2068."""


class TimeReader:
    """Reads cells as times in UTC. `date_format` is a strptime format, an order or an epoch."""

    def __init__(self, date_format: str | None, tz: str | None) -> None:
        self.date_format = date_format
        self._tz = tz
        self._zone = zone_named(tz)
        self.zone_name = tz or "UTC"
        if date_format is not None and date_format not in (*ORDERS, *_EPOCHS):
            _check_format(date_format)

    def ordered(self, order: str) -> "TimeReader":
        return TimeReader(order, self._tz)

    def resembles(self, text: str) -> bool:
        return bool(_iso(text) or written_readings(text))

    def read(self, cell: Any) -> datetime:
        try:
            moment = self._moment(cell)
            if moment.tzinfo is None:
                moment = moment.replace(tzinfo=self._zone)
            return moment.astimezone(UTC)
        except OverflowError as error:
            raise CellError(
                f"{shown(cell)} is outside the years 1 to 9999. Check --date-format."
            ) from error

    def _moment(self, cell: Any) -> datetime:
        if isinstance(cell, date):
            return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        text = text_of(cell).strip()
        form = self.date_format
        moment = _in_format(text, form) if form else None
        moment = moment or _iso(text)
        if moment:
            return moment
        if form and form not in ORDERS:
            raise CellError(f"{shown(cell)} does not fit --date-format {form!r}.{_on_months(text)}")
        return _written(cell, order=form)


def _in_format(text: str, form: str) -> datetime | None:
    """The time by an epoch or a strptime format, if the text fits it."""
    if form in _EPOCHS and _NUMBER.fullmatch(text):
        epoch = _EPOCHS[form]
        milliseconds = float(text.replace(",", ".")) * epoch.unit_ms
        if form == "excel":
            # A serial number's few decimals blur the last second, so it is rounded to one.
            milliseconds = round(milliseconds, -3)
        return epoch.start + timedelta(milliseconds=milliseconds)
    if "%" in form:
        with suppress(ValueError):
            return datetime.strptime(text, form)
        with suppress(ValueError):
            return datetime.strptime(with_english_months(text, short="%b" in form), form)
    return None


def _written(cell: Any, order: str | None) -> datetime:
    """The one reading of a date such as 3 May 2024 or 13/2/10."""
    text = text_of(cell).strip()
    readings = written_readings(text)
    if order and readings and readings.keys() <= set(ORDERS):
        if order not in readings:
            raise CellError(f"{shown(cell)} is not a {order} date. Fix it, or check --date-format.")
        return readings[order]
    moments = set(readings.values())
    if len(moments) > 1:
        raise CellError(
            f"{shown(cell)} can be read with the day or the month first. {ASK_FOR_ORDER}"
        )
    if moments:
        return moments.pop()
    if _NUMBER.fullmatch(text):
        raise CellError(
            f"{shown(cell)} is a number. Say what it counts: --date-format excel, unix or unix-ms."
        )
    raise CellError(
        f"{shown(cell)} is not a date. Pass --date-format, such as '%d.%m.%Y %H:%M', or --na "
        f"if it means missing.{_on_months(text)}"
    )


def _on_months(text: str) -> str:
    """Advice for a date that seems to name its month."""
    if not _WORD_AS_A_MONTH.search(text):
        return ""
    *languages, last = LANGUAGES
    return f" Months must be numbers, or names in {', '.join(languages)} or {last}."


def written_readings(text: str) -> dict[str, datetime]:
    """Each valid reading of a written date, under the name of its form."""
    match = _WRITTEN.fullmatch(without_accents(fold(text))) if len(text) < _LONGEST_DATE else None
    if match is None:
        return {}
    first, middle, last = match.group("first", "middle", "last")
    if first.isdigit() and len(first) == len("YYYY"):
        forms = {"year-first": (first, middle, last)}
    elif first.isalpha():
        forms = {"month name": (last, first, middle)}
    elif middle.isalpha():
        forms = {"month name": (last, middle, first)}
    else:
        forms = {"day-first": (last, middle, first), "month-first": (last, first, middle)}
    readings = {}
    for form, (year, month, day) in forms.items():
        with suppress(ValueError):
            calendar_day = date(_year(year), MONTHS.get(month) or int(month), int(day))
            readings[form] = datetime.combine(calendar_day, _clock(match))
    return readings


def _year(digits: str) -> int:
    year = int(digits)
    if len(digits) == len("YYYY"):
        return year
    if len(digits) != len("YY"):
        raise ValueError(digits)
    return year + (1900 if year >= _FIRST_YEAR_OF_THE_1900S else 2000)


def _clock(match: re.Match[str]) -> time:
    hour = int(match["hour"] or 0)
    if match["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    zone = match["offset"] or ("Z" if match["zone"] else "")
    minute = match["minute"] or "00"
    second = match["second"] or "00"
    fraction = match["fraction"] or "0"
    return time.fromisoformat(f"{hour:02}:{minute}:{second}.{fraction}{zone}")


def is_iso_with_dashes(text: str) -> bool:
    """The commonest of the year-first forms, which is far quicker to tell than the others."""
    return text[4:5] == text[7:8] == "-" and _iso(text) is not None


def _iso(text: str) -> datetime | None:
    if not _ISO.fullmatch(text):
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def zone_named(name: str | None) -> tzinfo:
    if name is None or name.upper() in ("UTC", "Z"):
        return UTC
    try:
        if re.fullmatch(r"[-+]\d\d(:?\d\d)?", name):
            return time.fromisoformat(f"00:00{name}").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        hint = did_you_mean(name, available_timezones())
        raise InvalidInputError(
            f"--tz {name!r} is not a zone such as Europe/Berlin or +02:00.{hint}"
        ) from error


def _check_format(form: str) -> None:
    """A usable format reads back the year of a date that it wrote."""
    probe = datetime(2001, 2, 3, tzinfo=UTC)
    with suppress(ValueError, re.error):
        if datetime.strptime(probe.strftime(form), form).year == probe.year:
            return
    named_formats = ", ".join((*ORDERS, *_EPOCHS))
    raise InvalidInputError(
        f"--date-format {form!r} cannot be used. Give a strptime format with a year, "
        f"such as '%m/%d/%y %H:%M', or one of {named_formats}."
    )
