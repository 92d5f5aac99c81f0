"""A timeline's entries, each with its time where the document gives the day."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone, tzinfo

from casegraph.case_files.prose.outline import Paragraph
from casegraph.case_files.tables.times import TimeReader, zone_named

_HOURS_AHEAD = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "JST": 9, "北京时间": 8},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
"""CST and IST are left out, as each names several zones."""
_REGIONS = {"PT": "America/Los_Angeles", "ET": "America/New_York"}
_ZONE = (
    r"(?<![A-Za-z])(?:(?:UTC|GMT) ?(?P<hours>[-+]\d\d?)(?::?(?P<minutes>\d\d))?"
    rf"|(?P<zone>{'|'.join([*_HOURS_AHEAD, *_REGIONS])}))(?![A-Za-z])"
)
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_FULL_DATE = (
    r"(?<!\d)(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}年\d\d?月\d\d?日|\d\d?[/.]\d\d?[/.]\d{4}"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}})(?!\d)"
)
_YEARLESS_DATE = rf"{_MONTH} {_DAY}(?!\d)|{_DAY} {_MONTH}\b|\d\d?月\d\d?日"
_STAMP = re.compile(
    r"[\[(~ ]*(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
    rf"(?:(?:(?P<date>{_FULL_DATE})|(?P<yearless>{_YEARLESS_DATE}))(?:[\s,T]|at )*)?"
    r"(?:(?:At )?(?:(?P<part>凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|晚间|夜里) ?)?"
    r"(?P<hour>[01]?\d|2[0-3])[:：](?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:\.\d+)?)?"
    r"(?P<offset>(?:\+|(?<=:\d\d:\d\d)-)(?:0\d|1[0-4]):?[0-5]\d)?"
    r"(?: ?(?P<half>[AaPp])\.?[Mm]\b\.?)?(?: ?[-–~] ?\d\d?:\d\d)?"
    rf"(?: ?{_ZONE})?)?[\])\s:：,，|–—-]*"
)
_ABOUT_THE_TIMES = re.compile(r"(?i)\W*(?:all )?times (?:are|in|below)\b.{0,60}$")
_NEXT_DAY_GAP = timedelta(hours=12)
"""A clock that goes back by more has passed midnight. By less, the entries are out of order."""


@dataclass(frozen=True)
class Entry:
    text: str
    time: datetime | None = None


def first_date(text: str) -> str | None:
    """The first whole date in a text, as it is written."""
    found = re.search(_FULL_DATE, text)
    return found[0] if found else None


class Timeline:
    """Reads stamps in order, as each takes its day and zone from those before it."""

    def __init__(self, date_format: str | None, tz: str | None) -> None:
        self._dates = TimeReader(date_format, None)
        self._zone = zone_named(tz)
        self._day: date | None = None
        self._latest: datetime | None = None

    def begin(self, written: str) -> datetime | None:
        """The time at which the incident began, from words such as "3 May 2024, 14:02 UTC"."""
        day = first_date(written)
        stamp = _STAMP.match(written[written.index(day) :]) if day else None
        if stamp is None:
            return None
        zone = self._zone
        began = self._time_of(stamp)
        if began is None and self._day:
            began = datetime.combine(self._day, time(), self._zone)
        # Front matter is often in UTC where the timeline is in local time.
        self._zone = zone
        self._latest = None
        return began

    def entries(self, paragraphs: Iterable[Paragraph]) -> list[Entry]:
        entries: list[Entry] = []
        for paragraph in paragraphs:
            stamp = _STAMP.match(paragraph.text)
            if paragraph.is_aside and not (stamp and stamp["hour"]):
                self._read_heading(paragraph.text)
            else:
                entries += self._entries_in(paragraph.text)
        return [entry for entry in entries if entry.text]

    def _read_heading(self, text: str) -> None:
        zone = re.search(_ZONE, text)
        if zone:
            self._zone = _zone_of(zone) or self._zone
        stamp = _STAMP.match(first_date(text) or text)
        if stamp:
            self._time_of(stamp)

    def _entries_in(self, paragraph: str) -> list[Entry]:
        """A line without a stamp continues the entry before it."""
        entries: list[Entry] = []
        for line in paragraph.split("\n"):
            stamp = _STAMP.match(line)
            if stamp and (stamp["hour"] or stamp["date"] or stamp["yearless"]):
                moment = self._time_of(stamp)
                is_only_a_stamp = stamp.end() == len(line)
                text = line[stamp.end() :] if moment or is_only_a_stamp else line
                entries.append(Entry(text, moment or self._latest))
            elif _ABOUT_THE_TIMES.match(line):
                self._read_heading(line)
            elif entries:
                last = entries.pop()
                entries.append(Entry(f"{last.text} {line}".strip(), last.time))
            else:
                entries.append(Entry(line, self._latest))
        return entries

    def _time_of(self, stamp: re.Match[str]) -> datetime | None:
        written = stamp["date"] or self._with_the_year(stamp["yearless"])
        if written:
            self._day = self._dates.read(written).date()
            self._latest = None
        self._zone = _zone_of(stamp) or self._zone
        if self._day is None or stamp["hour"] is None:
            return None
        hour = int(stamp["hour"])
        if stamp["half"]:
            hour = hour % 12 + (12 if stamp["half"].lower() == "p" else 0)
        elif stamp["part"]:
            hour = _hour_in(stamp["part"], hour)
        clock = time(hour, int(stamp["minute"]), int(stamp["second"] or 0))
        zone = zone_named(stamp["offset"]) if stamp["offset"] else self._zone
        moment = datetime.combine(self._day, clock, zone)
        if self._latest and self._latest - moment > _NEXT_DAY_GAP and self._day < date.max:
            moment += timedelta(days=1)
            self._day = moment.date()
        self._latest = moment
        return moment

    def _with_the_year(self, yearless: str | None) -> str | None:
        if yearless is None or self._day is None:
            return None
        is_new_year = self._day.month == 12 and re.search(r"Jan|^0?1月", yearless)
        year = self._day.year + (1 if is_new_year else 0)
        return f"{year}年{yearless}" if "月" in yearless else f"{yearless} {year}"


def _hour_in(part_of_the_day: str, hour: int) -> int:
    """On a clock of 24 hours."""
    if part_of_the_day in ("晚上", "晚间", "夜里"):
        is_past_midnight = hour == 12 or hour < 5
        return hour % 12 if is_past_midnight else hour % 12 + 12
    if part_of_the_day in ("下午", "傍晚") or (part_of_the_day == "中午" and hour < 3):
        return hour % 12 + 12
    return hour % 12 if part_of_the_day == "凌晨" else hour


def _zone_of(match: re.Match[str]) -> tzinfo | None:
    if match["hours"]:
        sign, hours = match["hours"][0], abs(int(match["hours"]))
        return zone_named(f"{sign}{hours:02}:{match['minutes'] or '00'}")
    if match["zone"] in _REGIONS:
        return zone_named(_REGIONS[match["zone"]])
    return timezone(timedelta(hours=_HOURS_AHEAD[match["zone"]])) if match["zone"] else None
