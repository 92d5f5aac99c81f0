"""What one pass over a column learns about it, in bounded memory."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from casegraph.case_files.tables.cells import (
    Unreadable,
    ValueSet,
    boolean_of,
    scalar_kind,
    shown,
    text_of,
)
from casegraph.case_files.tables.codes import CodeSigns
from casegraph.case_files.tables.markers import is_marker, is_sure_marker
from casegraph.case_files.tables.numbers import LONGEST_NUMBER, parse_number
from casegraph.case_files.tables.table import FileTable, Record
from casegraph.case_files.tables.times import ORDERS, is_iso_with_dashes, written_readings

# How much of a column is kept for reports. All are by judgement, to fit a line or two.
_MAX_SPELLINGS = 20
_SPELLING_LENGTH = 40
_EXAMPLES = 3
_EXAMPLE_LENGTH = 80
_NUMBER_FORMS = ("number", ".", ",", "either .", "either ,")


class ColumnProfile:
    """Counts a column's cells by form.

    | Form | Cells |
    |---|---|
    | `number` | the same number with either decimal mark: 12 |
    | `.` and `,` | a number only with that decimal mark: 0.65 and 0,65 |
    | `either .` and `either ,` | the mark may also separate thousands: 1.234 and 1,234 |
    | `marker`, `boolean`, `list`, `word` | N/A, true, a list in a typed format, anything else |

    A column of dates has the forms of `written_readings` instead, and `either order` for 1/2/24.
    """

    def __init__(self, name: str, na: ValueSet, *, dates: bool = False, ids: bool = False) -> None:
        self.name = name
        self.na = na
        self.rows = self.filled = self.longest = 0
        self.examples: list[str] = []
        self.listed_missing: Counter[str] = Counter()
        self.markers: Counter[str] = Counter()
        self.forms: Counter[str] = Counter()
        self.first: dict[str, str] = {}
        """One value of each form, with its place, for messages."""
        self.code_signs = CodeSigns(name)
        self._id_hashes = array("q")
        """One for each row. They are kept only for a column of ids."""
        self._dates = dates
        self._counts_ids = ids
        self._has_plus_sign = False

    @property
    def numbers(self) -> int:
        return sum(self.forms[form] for form in _NUMBER_FORMS)

    @property
    def lists(self) -> int:
        return self.forms["list"]

    @property
    def codes(self) -> bool:
        """Whether what looks like numbers are codes, such as versions or postcodes."""
        return self.code_signs.are_codes

    @property
    def non_numbers(self) -> int:
        """Words and booleans."""
        return self.forms["word"] + self.forms["boolean"]

    @property
    def numeric(self) -> bool:
        """Whether at least half of the values, markers aside, are numbers."""
        return self.numbers > 0 and self.numbers >= self.non_numbers and not self.codes

    def repeated_id_hashes(self) -> set[int]:
        ordered = np.sort(np.frombuffer(self._id_hashes, np.int64))
        return set(ordered[1:][ordered[1:] == ordered[:-1]].tolist())

    def is_missing_among_words(self, cell: Any) -> bool:
        """Beside a plus sign, a dash is a minus sign."""
        return is_sure_marker(cell) and not (self._has_plus_sign and cell == "-")

    def add(self, cell: Any, record: Record, count: int = 1) -> None:
        """Counts `count` equal cells, the first of which is in `record`."""
        self.rows += count
        if cell is None:
            return
        if cell in self.na:
            _tally(self.listed_missing, text_of(cell), count)
            return
        self.filled += count
        if isinstance(cell, Unreadable):
            return
        text = text_of(cell)
        form = self._form(cell, text)
        self.forms[form] += count
        if self._counts_ids and not is_sure_marker(cell):
            self._id_hashes.extend([hash(text)] * count)
        if form in _NUMBER_FORMS:
            self.code_signs.add_number(text, count, typed=not isinstance(cell, str))
        elif form == "word":
            self.code_signs.add_word(text, count)
            if text == "+":
                self._has_plus_sign = True
        self.longest = max(self.longest, len(text))
        if form not in self.first:
            self.first[form] = f"{shown(cell)} on {record.place}"
        if form == "marker":
            _tally(self.markers, text, count)
        elif len(self.examples) < _EXAMPLES and text[:_EXAMPLE_LENGTH] not in self.examples:
            self.examples.append(text[:_EXAMPLE_LENGTH])

    def _form(self, cell: Any, text: str) -> str:
        if self._dates:
            return "marker" if is_marker(cell) else _date_form(cell)
        if type(cell) in (int, float):
            return "number"
        if isinstance(cell, list):
            return "list"
        if boolean_of(cell) is not None:
            return "boolean"
        if text.isascii() and text.isdigit() and len(text) <= LONGEST_NUMBER:
            return "number"
        if isinstance(cell, int | float):
            return "number"
        with_point, with_comma = parse_number(text, "."), parse_number(text, ",")
        if with_point is None and with_comma is None:
            return "marker" if is_marker(cell) else "word"
        if with_point is None or with_comma is None:
            return "," if with_point is None else "."
        if with_point == with_comma:
            return "number"
        return "either ," if "," in text else "either ."


def _date_form(cell: Any) -> str:
    if not isinstance(cell, str):
        return "number" if isinstance(cell, int | float) else "date cells"
    if is_iso_with_dashes(cell):
        return "year-first"
    readings = written_readings(cell)
    if readings.keys() == set(ORDERS):
        return "either order" if len(set(readings.values())) > 1 else "any order"
    return next(iter(readings), "word")


def _tally(spellings: Counter[str], text: str, count: int) -> None:
    spelling = text[:_SPELLING_LENGTH]
    if spelling not in spellings and len(spellings) >= _MAX_SPELLINGS:
        spelling = "others"
    spellings[spelling] += count


def profile_columns(table: FileTable, profiles: Sequence[tuple[int, ColumnProfile]]) -> int:
    """Fills each profile from the column at its index. Returns the number of rows, bad ones too."""
    total = 0
    for batch in table.batches(with_vectors=False):
        total += len(batch)
        sound = [record for record in batch if not record.fault]
        for index, profile in profiles:
            _add_column(profile, [record.cells[index] for record in sound], sound)
    return total


def _add_column(profile: ColumnProfile, cells: Sequence[Any], records: Sequence[Record]) -> None:
    """Equal cells are looked at once, in the order of their first rows."""
    if scalar_kind(cells) is None:
        for cell, record in zip(cells, records, strict=True):
            profile.add(cell, record)
        return
    first_record = dict(zip(reversed(cells), reversed(records), strict=True))
    for cell, count in Counter(cells).items():
        profile.add(cell, first_record[cell], count)


def decimal_of(profiles: Iterable[ColumnProfile]) -> str | None:
    """The decimal mark that the number columns show, if they show one and agree."""
    marks = {
        mark for profile in profiles if profile.numeric for mark in ".," if profile.forms[mark]
    }
    return marks.pop() if len(marks) == 1 else None
