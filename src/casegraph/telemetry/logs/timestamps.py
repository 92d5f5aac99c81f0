"""Finds and reads the time of each line."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.postings import Longs
from casegraph.core.values import EPOCH, microseconds
from casegraph.errors import InvalidInputError
from casegraph.telemetry.logs.columns import extracted, flags, holding, mapped, replaced
from casegraph.telemetry.logs.levels import LEVEL
from casegraph.telemetry.logs.shapes import Matches, Shaped

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = "(?:" + "|".join(month.title() for month in _MONTHS) + ")"
WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_CLOCK = r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)"

_LAYOUTS = (
    # ISO 8601, log4j, Go and nginx's errors: 2026-05-21T08:22, 2026/05/21 08:22
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)[T _-]{_CLOCK}",
    # Syslog, Apache's errors and java.util.logging: May 21 08:22, May 21, 2026 8:22
    rf"(?:{WEEKDAY},? )?(?P<month>{MONTH}) +(?P<day>\d\d?),?(?: (?P<year>\d{{4}}))? {_CLOCK}",
    # Access logs, Tomcat and Redis: 21/May/2026:08:22, 21-May-2026 08:22
    rf"(?:{WEEKDAY}, )?(?P<day>\d\d?)[-/ ](?P<month>{MONTH})[-/ ](?P<year>\d{{4}})[: ]{_CLOCK}",
    # klog and glog: E0521 08:22
    rf"[IWEF](?P<year>\d{{4}})?(?P<month>\d\d)(?P<day>\d\d) {_CLOCK}",
    # Day and month in either order: 21.05.2026 08:22, 5/21/2026 8:22
    rf"(?P<either>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d{{4}}),? {_CLOCK}",
    # Spark: 26/05/21 08:22
    rf"(?P<year>\d\d)/(?P<month>\d\d)/(?P<day>\d\d) {_CLOCK}",
    # HDFS and ISO 8601's basic form: 260521 0822, 20260521T0822
    r"(?P<year>(?:20)?\d\d)(?P<month>\d\d)(?P<day>\d\d)[T -](?P<hour>\d\d):?(?P<minute>\d\d)",
    # Logback's default: 08:22
    r"(?P<hour>\d\d):(?P<minute>\d\d)",
)
"""Each runs as far as the minute. Python reads each distinct minute, and Arrow the seconds."""

_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"BST": 1, "SAST": 2, "IDT": 3, "PKT": 5, "WIB": 7, "HKT": 8, "SGT": 8, "BRT": -3},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"AKST": -9, "AKDT": -8, "HST": -10},
}
"""BST is Britain's, as the tz database gives that name to no other zone today."""
AMBIGUOUS_ZONES = {"CST": (-6, 8), "IST": (5.5, 1, 2)}
"""In hours: America's Central and China; India, Ireland and Israel."""
_ZONE_NAMES = "|".join([*_ZONE_HOURS, *AMBIGUOUS_ZONES])
_ZONE = (
    rf"(?P<half> [AP]M\b)?(?:Z| (?P<zone>{_ZONE_NAMES})\b)?"
    r"(?:(?: ?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)|(?P<whole>[+-]\d\d))\b(?: UTC)?)?"
)
_YEAR_AFTER = r"(?: (?P<year>20\d\d)(?:\]|$))?"
"""As in C's `ctime`. A bare number before more text is likelier a process's id."""
_SUFFIX = re.compile(_ZONE + _YEAR_AFTER)

_OPENING = r"\[?|<\d+>(?:\d )?|\d+:[MSCX] "
"""A bracket, syslog's priority, or Redis's process and role."""
_KEPT_OPENING = r"""\S+ \S+ \S+ \[|(?:\w+=(?:"[^"]*"|\S*) )*(?:time|ts|t|timestamp)="?"""
"""In access logs and logfmt the time is one field among others, so the line stays whole."""
_BEFORE = rf"^(?P<level>(?:{LEVEL} *)?)(?P<opening>{_OPENING}|{_KEPT_OPENING})"
_CLOSING = r"(?P<closing>\]?[:,;]?[ \t]?)"
_SECONDS_SINCE_1970 = r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b"
_EPOCH = rf"{_BEFORE}(?P<number>{_SECONDS_SINCE_1970}){_CLOSING}"
_LARGEST_SECONDS = 1e11
"""The year 5138. A larger number counts a smaller unit."""
_MICROSECONDS = 1_000_000
_SECONDS_WITH_A_LEAP = 61


def _unnamed(pattern: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(?:", pattern)


def _whole_pattern(layout: str) -> str:
    colon = "[:.]?" if ":?" in layout else "[:.]"
    zone = _ZONE + _YEAR_AFTER
    return (
        rf"{_BEFORE}(?P<minute>{_unnamed(layout)})(?P<colon>{colon})"
        rf"(?P<seconds>\d\d(?:[.,]\d+)?)(?P<zone>{_unnamed(zone)}){_CLOSING}"
    )


ANY_DATE = "(?:" + "|".join(_unnamed(layout) for layout in _LAYOUTS[:4]) + ")"
"""An RE2 pattern for the layouts that nothing else resembles."""


@dataclass
class TimeHints:
    """What settles the times of one file that could mean several moments."""

    near_us: int | None
    """About when the incident was."""
    zone_hours: dict[str, float] = field(default_factory=dict)
    """What the ambiguous zones are taken to mean."""
    ambiguous_zones: set[str] = field(default_factory=set)
    """Those that have been met."""

    def hours_of(self, zone: str) -> float:
        if zone not in AMBIGUOUS_ZONES:
            return _ZONE_HOURS.get(zone, 0)
        self.ambiguous_zones.add(zone)
        return self.zone_hours.get(zone, AMBIGUOUS_ZONES[zone][0])


class Stamps(NamedTuple):
    times: pa.Array
    """Of each line, or null."""
    ends: Longs
    """For each shape, where the rest of the line begins."""
    levels: pa.Array
    """For each shape, a level that is spelled before the time."""


def stamps_in(lines: Shaped, hints: TimeHints) -> Stamps:
    times = pa.nulls(len(lines), pa.int64())
    ends = np.zeros(len(lines.samples), np.int64)
    levels = pa.repeat("", len(ends))
    unread = np.ones(len(ends), bool)
    for layout in (*_LAYOUTS, None):
        pattern = _whole_pattern(layout) if layout else _EPOCH
        fits = unread.copy()
        fits[unread] = holding(lines.samples.filter(unread), _unnamed(pattern))
        if not fits.any():
            continue
        fitting = lines.only(fits)
        matches = fitting.match(pattern)
        if layout:
            read = _calendar_times(fitting, matches, layout, hints)
        else:
            read = times_of_numbers(fitting.pieces(matches.spans["number"]))
        times = replaced(times, fits[lines.shapes], read)
        stays_whole = holding(matches.groups["opening"], f"^(?:{_KEPT_OPENING})$")
        ends[fits] = np.where(stays_whole, 0, matches.spans["closing"].end)
        levels = replaced(levels, fits, _levels_before(matches))
        unread &= ~fits
        if not unread.any():
            break
    return Stamps(times, ends, levels)


def times_of(values: pa.Array, hints: TimeHints) -> pa.Array:
    """A column of timestamps, numbers or texts in microseconds, with null for what is no time."""
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp("us", values.type.tz), safe=False).cast(pa.int64())
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return times_of_numbers(values)
    texts = Shaped.of(values.cast(pa.string()).fill_null(""))
    return stamps_in(texts.with_plain_spaces(), hints).times


def times_of_numbers(values: pa.Array) -> pa.Array:
    """Their size tells seconds since 1970 from milliseconds, microseconds and nanoseconds."""
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    smaller_units = [numbers < _LARGEST_SECONDS * 1000**step for step in range(4)]
    scaled = numbers * np.select(smaller_units, [1e6, 1e3, 1, 1e-3], np.nan)
    is_time = scaled >= 0
    return pa.array(np.where(is_time, scaled, 0).round().astype(np.int64), mask=~is_time)


def _levels_before(matches: Matches) -> pa.Array:
    if "minute" not in matches.groups:
        return matches.groups["level"]
    klog_letters = extracted(matches.groups["minute"], r"^(?P<letter>[IWEF])\d")
    return pc.coalesce(klog_letters, matches.groups["level"])


def _calendar_times(lines: Shaped, matches: Matches, layout: str, hints: TimeHints) -> pa.Array:
    keys = pc.binary_join_element_wise(
        lines.pieces(matches.spans["minute"]), lines.pieces(matches.spans["zone"]), "|"
    )
    minutes = mapped(keys, partial(_minute_us, layout, hints), pa.int64())
    spelled = lines.pieces(matches.spans["seconds"])
    if flags(pc.match_substring(matches.groups["seconds"], ",")).any():
        spelled = pc.replace_substring(spelled, ",", ".")
    seconds = spelled.cast(pa.float64()).to_numpy()
    fractions = (seconds * _MICROSECONDS).round().astype(np.int64)
    return pc.add(minutes, pa.array(fractions, mask=seconds >= _SECONDS_WITH_A_LEAP))


def _minute_us(layout: str, hints: TimeHints, key: str) -> int | None:
    """Of the moments that the text may mean, the nearest to the incident. None if it means none."""
    match = re.match(rf"{layout}\|", key)
    suffix = _SUFFIX.match(key.partition("|")[-1])
    assert match is not None and suffix is not None
    fields = {
        name: value for each in (match, suffix) for name, value in each.groupdict().items() if value
    }
    near_us = hints.near_us
    near = datetime.now(UTC) if near_us is None else EPOCH + timedelta(microseconds=near_us)
    hour = int(fields["hour"])
    if "half" in fields:
        hour = hour % 12 + (12 if "P" in fields["half"] else 0)
    moments = set()
    for year, month, day in _possible_dates(fields, near):
        with suppress(ValueError, OverflowError):
            moment = datetime(year, month, day, hour, int(fields["minute"]), tzinfo=UTC)
            moments.add(moment - _offset(fields, hints))
    if near_us is None and "either" in fields and len(moments) > 1:
        raise InvalidInputError(
            f"in {match[0][:-1]!r} the day or the month may come first. Give the incident's time."
        )
    nearest = min(sorted(moments), key=lambda moment: abs(moment - near), default=None)
    return None if nearest is None else microseconds(nearest)


def _possible_dates(fields: dict[str, str], near: datetime) -> list[tuple[int, int, int]]:
    if "either" in fields:
        year, either, other = int(fields["year"]), int(fields["either"]), int(fields["other"])
        return [(year, either, other), (year, other, either)]
    if "day" not in fields:
        days = [near + timedelta(days=step) for step in (-1, 0, 1)]
        return [(day.year, day.month, day.day) for day in days]
    spelled = fields["month"].lower()
    month = _MONTHS.index(spelled) + 1 if spelled in _MONTHS else int(spelled)
    years = [near.year - 1, near.year, near.year + 1]
    if "year" in fields:
        years = [int(fields["year"].rjust(3, "0").rjust(4, "2"))]  # 26 is 2026.
    return [(year, month, int(fields["day"])) for year in years]


def _offset(fields: dict[str, str], hints: TimeHints) -> timedelta:
    if "sign" in fields:
        offset = timedelta(hours=int(fields["hours"]), minutes=int(fields["minutes"]))
        return -offset if fields["sign"] == "-" else offset
    if "whole" in fields:
        return timedelta(hours=int(fields["whole"]))
    return timedelta(hours=hints.hours_of(fields.get("zone", "")))
