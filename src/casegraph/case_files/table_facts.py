"""Facts from the rows of a table."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from casegraph.case_files.fact_names import (
    CHOICES,
    NUMBERS,
    REQUIRED,
    TIMES,
    VALUE_PREFIX,
    choice_of,
    fields_of,
    kept_as_metadata,
    metadata_key,
)
from casegraph.case_files.fact_values import ValueReader, is_number, json_in, number_of
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import Row, unreadable_row
from casegraph.case_files.roles import listing
from casegraph.case_files.tables.cells import CellError, Unreadable, ValueSet, shown, text_of
from casegraph.case_files.tables.markers import is_marker, is_sure_marker
from casegraph.case_files.tables.profile import ColumnProfile, decimal_of
from casegraph.case_files.tables.readings import as_kept, as_label, as_time, counted, decimal_mark
from casegraph.case_files.tables.table import FileTable, Record, label_of
from casegraph.case_files.tables.times import TimeReader
from casegraph.errors import InvalidInputError


class TableFacts:
    """The constructor's pass learns the decimal mark and the order of dates.

    `rows` makes a second pass.
    """

    def __init__(self, table: FileTable, options: ReadOptions) -> None:
        self._table = table
        self._options = options
        self._na = ValueSet(options.na)
        self._fields = fields_of(table.labels, "column")
        self._index_of = {field: index for index, field in enumerate(self._fields) if field}
        self._value_parts = self._find_value_parts()
        self._check_required_columns()
        self._profiles = self._profile()
        self._decimal = decimal_of(
            self._profiles[index]
            for field, index in self._index_of.items()
            if field == "value" or field in NUMBERS
        )
        if self._value_parts:
            self._values = ValueReader(".")
        else:
            self._values = ValueReader(self._mark(self._profiles[self._index_of["value"]]))
        self._notes: list[str] = []
        self._readers = [self._reader(index) for index in range(len(table.header))]

    def rows(self) -> list[Row]:
        rows = []
        valueless: Counter[str] = Counter()
        for record in self._table.records():
            value = None if record.fault else self._cell(record, "value")
            if is_sure_marker(value):
                valueless[str(value)] += 1
            else:
                rows.append(self._row(record))
        if valueless:
            self._notes.append(
                f"Passed over the rows whose value is missing: {counted(valueless)}. "
                'Quote marks in the cell, as in "N/A", keep text.'
            )
        return rows

    def columns(self) -> dict[str, str]:
        """The column of each field."""
        return {field: self._table.header[index] for field, index in self._index_of.items()}

    def notes(self) -> list[str]:
        """Complete once the rows have been read."""
        notes = [*self._table.notes, *kept_as_metadata(self._unknown_columns())]
        # The two columns of times share a profile, and so their note.
        notes += dict.fromkeys(self._notes)
        notes += [f"Column {self.columns()['value']!r}: {note}." for note in self._values.notes()]
        return notes

    def _find_value_parts(self) -> set[int]:
        """Columns such as `value.min`, which together make the value if no one column does."""
        if "value" in self._index_of:
            return set()
        columns = enumerate(self._table.header)
        return {index for index, name in columns if name.lower().startswith(VALUE_PREFIX)}

    def _check_required_columns(self) -> None:
        present = set(self._index_of)
        if self._value_parts:
            present.add("value")
        missing = [repr(field) for field in REQUIRED if field not in present]
        if missing:
            raise InvalidInputError(
                f"there is no {' or '.join(missing)} column. A table of facts needs subject, "
                f"predicate and value. {listing(self._table.header)}"
            )

    def _unknown_columns(self) -> list[str]:
        """Those that hold something, and became metadata without asking for that."""
        unknown = []
        for index, name in enumerate(self._table.header):
            has_a_use = self._fields[index] or index in self._value_parts
            if self._profiles[index].filled and not has_a_use and metadata_key(name) == name:
                unknown.append(name)
        return unknown

    def _profile(self) -> list[ColumnProfile]:
        # One file writes its dates one way, so either column of times can settle the order of day
        # and month for both.
        columns = self.columns()
        time_columns = " and ".join(columns[field] for field in TIMES if field in columns)
        dates = ColumnProfile(time_columns, self._na, dates=True)
        profiles = [
            dates if field in TIMES else ColumnProfile(name, self._na)
            for name, field in zip(self._table.header, self._fields, strict=True)
        ]
        for record in self._table.records():
            if record.fault:
                continue
            for field, profile, cell in zip(self._fields, profiles, record.cells, strict=True):
                if field != "value" or is_number(cell, *self._predicate_and_unit(record)):
                    profile.add(cell, record)
        return profiles

    def _cell(self, record: Record, field: str) -> Any:
        return record.cells[self._index_of[field]] if field in self._index_of else None

    def _predicate_and_unit(self, record: Record) -> tuple[Any, Any]:
        """They tell whether digits in the value are a quantity or a label."""
        unit = self._cell(record, "unit")
        if is_marker(unit) or unit in self._na:
            unit = None
        return self._cell(record, "predicate"), unit

    def _mark(self, profile: ColumnProfile) -> str:
        return self._options.decimal or decimal_mark(
            profile, self._decimal, self._table.point_is_usual
        )

    def _reader(self, index: int) -> Callable[[Any], Any]:
        field = self._fields[index]
        profile = self._profiles[index]
        if field in TIMES:
            reading = as_time(profile, TimeReader(self._options.date_format, self._options.tz))
        elif field is None:
            reading = as_kept(
                profile, self._options.decimal, self._decimal, self._table.point_is_usual
            )
        elif field in NUMBERS:
            mark = self._mark(profile)
            if profile.markers:
                self._note(profile, f"read as missing: {counted(profile.markers)}")
            return lambda cell: None if is_marker(cell) else number_of(cell, mark)
        elif field in CHOICES or field == "multiple":
            return lambda cell: None if is_sure_marker(cell) else choice_of(text_of(cell))
        elif field == "metadata":
            return _object_in
        else:
            self._note(profile, as_label(profile, "--na").note)
            return lambda cell: None if is_sure_marker(cell) else label_of(cell)
        self._note(profile, reading.note)
        return reading.read

    def _note(self, profile: ColumnProfile, note: str) -> None:
        if note:
            self._notes.append(f"Column {profile.name!r}: {note}.")

    def _row(self, record: Record) -> Row:
        if record.fault:
            return unreadable_row(record.place, record.fault)
        fields: dict[str, Any] = {}
        problems = []
        for index, name in enumerate(self._table.header):
            try:
                value = self._read(record, index)
            except CellError as error:
                problems.append((name, str(error)))
                continue
            if value is None:
                continue
            field = self._fields[index]
            if index in self._value_parts:
                fields.setdefault("value", {})[name[len(VALUE_PREFIX) :]] = value
            elif field is None:
                fields.setdefault("metadata", {})[metadata_key(name)] = value
            elif field == "metadata":
                fields.setdefault("metadata", {}).update(value)
            else:
                fields[field] = value
        return Row(record.place, fields, tuple(problems))

    def _read(self, record: Record, index: int) -> Any:
        """One cell's value, or None if it is missing."""
        field = self._fields[index]
        cell = record.cells[index]
        if cell is None or (field != "id" and cell in self._na):
            return None
        if isinstance(cell, Unreadable):
            raise CellError(cell.reason)
        if field == "value":
            return self._values.read(cell, *self._predicate_and_unit(record))
        return self._readers[index](cell)


def _object_in(cell: Any) -> dict[str, Any]:
    value = json_in(cell) if isinstance(cell, str) and cell.startswith("{") else cell
    if not isinstance(value, dict):
        raise CellError(f'{shown(cell)} is not a JSON object such as {{"page": 4}}.')
    return value
