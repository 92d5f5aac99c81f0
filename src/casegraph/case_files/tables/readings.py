"""From a column's profile to the one way in which all of its cells are read."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from casegraph.case_files.tables.cells import (
    CellError,
    Unreadable,
    boolean_of,
    scalar_kind,
    shown,
    text_of,
)
from casegraph.case_files.tables.markers import is_marker, is_spreadsheet_error, is_sure_marker
from casegraph.case_files.tables.numbers import is_number_with_either_mark, parse_number
from casegraph.case_files.tables.profile import ColumnProfile
from casegraph.case_files.tables.times import ASK_FOR_ORDER, ORDERS, TimeReader
from casegraph.errors import InvalidInputError

_QUOTED = r"""\s*(?:"([^"]*)"|'([^']*)')\s*"""
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]\d+E\+\d\d")
_WITH_UNIT = re.compile(r"[$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?[^\d\s]{1,5}")
_TAGS_REMEMBERED = 1024
"""Of one column. By judgement."""
_INFINITIES = (math.inf, -math.inf)
_ASK_FOR_DECIMAL = "Say which mark is the decimal one: --decimal . or --decimal ,"


@dataclass(frozen=True)
class ColumnReading:
    """How a column is read. `filled` counts the cells that are not missing."""

    kind: str
    profile: ColumnProfile
    convert: Callable[[Any], Any]
    filled: int
    note: str = ""

    def read(self, cell: Any) -> Any:
        """The cell's value, or None if it is missing. Raises `CellError`."""
        if isinstance(cell, Unreadable):
            raise CellError(cell.reason)
        return None if cell is None or cell in self.profile.na else self.convert(cell)

    def read_all(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Each cell's value, None, or `CellError`. Equal cells are read once, and share a value."""
        kind = scalar_kind(cells)
        if kind is None:
            return [self._value_or_error(cell) for cell in cells]
        distinct = set(cells) - {None}
        are_numbers = self.kind == "number" and kind in (int, float)
        if are_numbers and not self.profile.na and distinct.isdisjoint(_INFINITIES):
            return cells
        values = {cell: self._value_or_error(cell) for cell in distinct}
        return list(map(values.get, cells))

    def _value_or_error(self, cell: Any) -> Any:
        try:
            return self.read(cell)
        except CellError as error:
            return error


def counted(spellings: Counter[str]) -> str:
    return ", ".join(f"{text!r} ({count})" for text, count in spellings.most_common())


def as_text(profile: ColumnProfile) -> ColumnReading:
    """Free text, in which only a spreadsheet's error is missing."""
    return _reading("text", profile, text_of, is_missing=is_spreadsheet_error)


def as_label(profile: ColumnProfile, option: str | None = None) -> ColumnReading:
    """A name, such as an owner. `option` is the one that lists more values as missing."""
    note = _kept_markers(profile, option) if option else ""
    return _reading("text", profile, text_of, note, is_missing=is_sure_marker)


def as_cause(profile: ColumnProfile) -> ColumnReading:
    """Markers are kept, as stored ids rest on them. `UnknownCauses` judges them later."""
    return _reading("text", profile, text_of, is_missing=lambda cell: False)


def as_converted(profile: ColumnProfile, convert: Callable[[Any], Any]) -> ColumnReading:
    """A name, or whatever else `convert` makes of a cell that is not missing."""
    return _reading("text", profile, convert, is_missing=is_sure_marker)


def as_id(profile: ColumnProfile) -> ColumnReading:
    def convert(cell: Any) -> str:
        if _ROUNDED_BY_A_SPREADSHEET.fullmatch(text_of(cell)):
            raise CellError(
                f"{shown(cell)} is an id that a spreadsheet has rounded, so it may stand for "
                "several. Format the column as text, and export it again."
            )
        return text_of(cell)

    return _reading("text", profile, convert, is_missing=is_sure_marker)


def as_tags(profile: ColumnProfile) -> ColumnReading:
    @lru_cache(_TAGS_REMEMBERED)
    def is_a_tag(tag: str) -> bool:
        return bool(tag) and not is_sure_marker(tag) and tag not in profile.na

    def convert(cell: Any) -> list[str] | None:
        return list(filter(is_a_tag, dict.fromkeys(_tags(cell)))) or None

    return _reading("tags", profile, convert, is_missing=is_sure_marker)


def as_time(profile: ColumnProfile, times: TimeReader) -> ColumnReading:
    order = _order_of_dates(profile) if times.date_format is None else None
    if order:
        times = times.ordered(order)
    forms = [form for form in ("year-first", "month name", "date cells") if profile.forms[form]]
    form = times.date_format or " and ".join(forms) or "ISO 8601"
    return _reading(f"time ({form}, {times.zone_name})", profile, times.read, is_missing=is_marker)


def _order_of_dates(profile: ColumnProfile) -> str | None:
    """Day first or month first, as the column shows. None if no date in it needs an order."""
    orders = [order for order in ORDERS if profile.forms[order]]
    if len(orders) > 1:
        both = " and ".join(f"{order} ({profile.first[order]})" for order in orders)
        raise InvalidInputError(f"column {profile.name!r} has dates both {both}. {ASK_FOR_ORDER}")
    if orders:
        return orders[0]
    if "either order" in profile.first:
        raise InvalidInputError(
            f"the dates in column {profile.name!r}, such as {profile.first['either order']}, "
            f"can be read with the day or the month first. {ASK_FOR_ORDER}"
        )
    return None


def as_value(
    profile: ColumnProfile, decimal: str | None, seen_elsewhere: str | None, point_is_usual: bool
) -> ColumnReading:
    """Numbers, booleans, tags or words.

    `decimal` is the mark that the user chose, and `seen_elsewhere` the one that other columns show.
    """
    if profile.lists:
        return as_tags(profile)
    if profile.numeric:
        return as_number(profile, decimal or decimal_mark(profile, seen_elsewhere, point_is_usual))
    if profile.forms["boolean"] and not (profile.forms["word"] or profile.numbers):
        return _reading("boolean", profile, boolean_of, is_missing=is_marker)
    return _as_words(profile)


def _as_words(profile: ColumnProfile) -> ColumnReading:
    only_codes = profile.codes and not profile.forms["word"]
    notes = [] if only_codes else [_kept_markers(profile, "--na")]
    if profile.codes:
        notes.append("read as codes, not numbers, so that each keeps its spelling")
    elif profile.numbers:
        notes.append(
            f"read as words, since only {profile.numbers} of {profile.filled} values are numbers"
        )
    elif profile.examples and all(map(_WITH_UNIT.fullmatch, profile.examples)):
        notes.append("read as words; remove the units to compare these as numbers")
    is_missing = is_marker if only_codes else profile.is_missing_among_words
    return _reading("word", profile, text_of, "; ".join(filter(None, notes)), is_missing=is_missing)


def _kept_markers(profile: ColumnProfile, option: str) -> str:
    kept = Counter({text: n for text, n in profile.markers.items() if not is_sure_marker(text)})
    return f"kept as words, unless listed in {option}: {counted(kept)}" if kept else ""


def as_kept(
    profile: ColumnProfile, decimal: str | None, seen_elsewhere: str | None, point_is_usual: bool
) -> ColumnReading:
    """Like `as_value`, but no cell is refused: a column not plainly of one kind is kept as text."""
    has_both_marks = profile.forms["."] and profile.forms[","]
    if profile.numeric and (profile.non_numbers or has_both_marks):
        return as_text(profile)
    try:
        reading = as_value(profile, decimal, seen_elsewhere, point_is_usual)
    except InvalidInputError:
        return as_text(profile)
    return as_text(profile) if reading.kind == "word" else reading


def _reading(
    kind: str,
    profile: ColumnProfile,
    convert: Callable[[Any], Any],
    note: str = "",
    *,
    is_missing: Callable[[Any], bool],
) -> ColumnReading:
    def convert_unless_missing(cell: Any) -> Any:
        return None if is_missing(cell) else convert(cell)

    markers = Counter({text: n for text, n in profile.markers.items() if is_missing(text)})
    missing = profile.listed_missing + markers
    notes = []
    if missing:
        notes.append(f"read as missing: {counted(missing)}")
    if note:
        notes.append(note)
    filled = profile.filled - markers.total()
    return ColumnReading(kind, profile, convert_unless_missing, filled, "; ".join(notes))


def decimal_mark(profile: ColumnProfile, seen_elsewhere: str | None, point_is_usual: bool) -> str:
    """The mark that this column shows, or else the other columns. A doubt is never guessed."""
    points = profile.forms["."]
    commas = profile.forms[","]
    if points or commas:
        return "," if commas > points else "."
    with_comma = profile.first.get("either ,")
    with_point = profile.first.get("either .")
    doubtful = with_comma if point_is_usual else with_comma or with_point
    if doubtful and seen_elsewhere is None:
        raise InvalidInputError(
            f"in column {profile.name!r}, {doubtful} can be read with a decimal mark or a "
            f"thousands separator. {_ASK_FOR_DECIMAL}"
        )
    if with_point and point_is_usual and seen_elsewhere == ",":
        raise InvalidInputError(
            f"in column {profile.name!r}, {with_point} has a point, while other columns have "
            f"decimal commas. {_ASK_FOR_DECIMAL}"
        )
    return seen_elsewhere or "."


def number_in(cell: Any, decimal: str) -> int | float | None:
    """The cell's number, or None. One that is written with the other mark raises `CellError`."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return cell
    text = text_of(cell)
    number = parse_number(text, decimal)
    if number is None and is_number_with_either_mark(text):
        raise CellError(
            f"{shown(cell)} does not use the decimal mark {decimal!r}. Fix it, or check --decimal."
        )
    return number


def as_number(profile: ColumnProfile, decimal: str) -> ColumnReading:
    def convert(cell: Any) -> int | float:
        number = number_in(cell, decimal)
        if number is not None and math.isfinite(number):
            return number
        wanted = "a number" if number is None else "a finite number"
        raise CellError(
            f"{shown(cell)} is not {wanted}, in a column of numbers. If it means missing, "
            f"pass --na {shown(cell)}. If the column holds codes, pass it to --tags."
        )

    notes = []
    if decimal == "," and (profile.forms[","] or profile.forms["either ,"]):
        notes.append("decimal comma")
    if profile.non_numbers:
        stray = profile.first.get("word") or profile.first["boolean"]
        notes.append(f"not numbers: {profile.non_numbers}, such as {stray}")
    if any(example.endswith("%") for example in profile.examples):
        notes.append("percentages are read as fractions, so 65% is 0.65")
    return _reading("number", profile, convert, "; ".join(notes), is_missing=is_marker)


def _tags(cell: Any) -> list[str]:
    if isinstance(cell, list):
        return [text_of(item) for item in cell]
    text = text_of(cell)
    # Data frames write a list to CSV as ['a', 'b'].
    if re.fullmatch(rf"\[(?:{_QUOTED}(?:,{_QUOTED})*)?\]", text):
        return [(double or single).strip() for double, single in re.findall(_QUOTED, text)]
    return [tag.strip() for tag in re.split(r"[;|,\n]", text)]
