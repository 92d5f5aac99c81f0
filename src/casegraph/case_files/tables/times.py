"""Dates and times as exports write them. A date that can be read two ways is never guessed."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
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
_EPOCHS = {
    "unix": (datetime(1970, 1, 1, tzinfo=UTC), 1000),
    "unix-ms": (datetime(1970, 1, 1, tzinfo=UTC), 1),
    "excel": (datetime(1899, 12, 30), 86_400_000),
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d.*)?|\d{8}(T\d.*)?|\d{4}-W\d\d-\d.*", re.ASCII)
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]+)(?:st|nd|rd|th)?[-/. 年]+(?P<b>\d\d?|[a-z]+)(?:st|nd|rd|th)?[-/., 月]+(?P<c>\d{1,4})日?"
    r"(?:(?:[ t:]|, | at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt)?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)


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
            return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).astimezone(UTC)
        except OverflowError as error:
            raise CellError(
                f"{shown(cell)} is outside the years 1 to 9999. Check --date-format."
            ) from error

    def _moment(self, cell: Any) -> datetime:
        if isinstance(cell, date):
            return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        text, form = text_of(cell).strip(), self.date_format
        is_number = re.fullmatch(r"-?\d{1,20}([.,]\d+)?", text, re.ASCII)
        if form in _EPOCHS and is_number:
            start, step = _EPOCHS[form]
            milliseconds = float(text.replace(",", ".")) * step
            # A serial number's few decimals blur the last second.
            return start + timedelta(
                milliseconds=round(milliseconds, -3) if form == "excel" else milliseconds
            )
        if form and "%" in form:
            with suppress(ValueError):
                return datetime.strptime(text, form)
            with suppress(ValueError):
                return datetime.strptime(with_english_months(text, short="%b" in form), form)
        if moment := _iso(text):
            return moment
        if form and form not in ORDERS:
            raise CellError(f"{shown(cell)} does not fit --date-format {form!r}.{_on_months(text)}")
        readings = written_readings(text)
        if form and readings and readings.keys() <= set(ORDERS):
            if form not in readings:
                raise CellError(
                    f"{shown(cell)} is not a {form} date. Fix it, or check --date-format."
                )
            return readings[form]
        if len(set(readings.values())) > 1:
            raise CellError(
                f"{shown(cell)} can be read with the day or the month first. {ASK_FOR_ORDER}"
            )
        if readings:
            return next(iter(readings.values()))
        if is_number:
            raise CellError(
                f"{shown(cell)} is a number. Say what it counts: --date-format excel, unix or unix-ms."
            )
        raise CellError(
            f"{shown(cell)} is not a date. Pass --date-format, such as '%d.%m.%Y %H:%M', or --na "
            f"if it means missing.{_on_months(text)}"
        )


def _on_months(text: str) -> str:
    if not re.search(r"\d\W*[^\W\d]{2,}\W*\d|^[^\W\d]{3,}\W+\d", text):
        return ""
    return f" Months must be numbers, or names in {', '.join(LANGUAGES[:-1])} or {LANGUAGES[-1]}."


def written_readings(text: str) -> dict[str, datetime]:
    """Each valid reading of a written date, under the name of its form."""
    match = _WRITTEN.fullmatch(without_accents(fold(text))) if len(text) < 80 else None
    if match is None:
        return {}
    a, b, c = match.group("a", "b", "c")
    if a.isdigit() and len(a) == 4:
        forms = {"year-first": (a, b, c)}
    elif a.isalpha() or b.isalpha():
        forms = {"month name": (c, a, b) if a.isalpha() else (c, b, a)}
    else:
        forms = {"day-first": (c, b, a), "month-first": (c, a, b)}
    readings = {}
    for name, (year, month, day) in forms.items():
        with suppress(ValueError):
            readings[name] = datetime.combine(
                date(_year(year), MONTHS.get(month) or int(month), int(day)), _clock(match)
            )
    return readings


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    return int(digits) if len(digits) == 4 else int(digits) + (1900 if int(digits) >= 69 else 2000)


def _clock(match: re.Match[str]) -> time:
    hour = int(match["hour"] or 0)
    if match["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    zone = match["offset"] or ("Z" if match["zone"] else "")
    return time.fromisoformat(
        f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}.{match['fraction'] or 0}{zone}"
    )


def _iso(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text) if _ISO.fullmatch(text) else None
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
    with suppress(ValueError, re.error):
        if datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(form), form).year == 2001:
            return
    raise InvalidInputError(
        f"--date-format {form!r} cannot be used. Give a strptime format with a year, such as '%m/%d/%y %H:%M', "
        f"or one of {', '.join((*ORDERS, *_EPOCHS))}."
    )
