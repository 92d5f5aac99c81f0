"""Facts from the rows of a table."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from casegraph.case_files.fact_names import (
    CHOICES,
    NUMBERS,
    REQUIRED,
    TIMES,
    choice_of,
    fields_of,
    metadata_key,
)
from casegraph.case_files.fact_values import ValueReader, is_number, json_in, number_of
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import Row
from casegraph.case_files.roles import listing
from casegraph.case_files.tables.cells import CellError, Unreadable, ValueSet, shown, text_of
from casegraph.case_files.tables.markers import is_marker, is_sure_marker
from casegraph.case_files.tables.profile import ColumnProfile, decimal_of
from casegraph.case_files.tables.readings import as_kept, as_label, as_time, counted, decimal_mark
from casegraph.case_files.tables.table import FileTable, Record, label_of
from casegraph.case_files.tables.times import TimeReader
from casegraph.errors import InvalidInputError

_INSIDE_VALUE = "value."


class TableFacts:
    """The constructor's pass learns the decimal mark and the order of dates. `rows` makes a second."""

    def __init__(self, table: FileTable, options: ReadOptions) -> None:
        self._table = table
        self._options = options
        self._na = ValueSet(options.na)
        self._fields = fields_of(table.labels, "column")
        self._at = {field: index for index, field in enumerate(self._fields) if field}
        # Parquet's struct and map columns arrive spread, one column a key.
        spread = [
            i for i, name in enumerate(table.header) if name.lower().startswith(_INSIDE_VALUE)
        ]
        self._spread = set() if "value" in self._at else set(spread)
        if missing := [
            name
            for name in REQUIRED
            if name not in self._at and not (name == "value" and self._spread)
        ]:
            raise InvalidInputError(
                f"there is no {' or '.join(map(repr, missing))} column. A table of facts needs subject, predicate "
                f"and value. {listing(table.header)}"
            )
        self._profiles = self._profile()
        self._decimal = decimal_of(
            self._profiles[i] for f, i in self._at.items() if f in ("value", *NUMBERS)
        )
        self._values = ValueReader(
            self._mark(self._profiles[self._at["value"]]) if "value" in self._at else "."
        )
        self._notes: dict[str, None] = {}
        self._readers = [self._reader(index) for index in range(len(table.header))]

    def rows(self) -> list[Row]:
        rows = []
        valueless: Counter[str] = Counter()
        for record in self._table.records():
            value = None if record.fault or self._spread else record.cells[self._at["value"]]
            if is_sure_marker(value):
                valueless[str(value)] += 1
            else:
                rows.append(self._row(record))
        if valueless:
            note = f"Passed over the rows whose value is missing: {counted(valueless)}."
            self._notes[f'{note} Quote marks in the cell, as in "N/A", keep text.'] = None
        return rows

    def notes(self) -> list[str]:
        """Complete once the rows have been read."""
        header = self._table.header
        kept = [
            repr(name)
            for index, name in enumerate(header)
            if self._profiles[index].filled
            and not (self._fields[index] or index in self._spread or metadata_key(name) != name)
        ]
        return [
            *self._table.notes,
            *(
                [f"Kept as metadata, since facts have no such field: {', '.join(kept)}."]
                if kept
                else []
            ),
            *self._notes,
            *(f"Column {header[self._at['value']]!r}: {note}." for note in self._values.notes()),
        ]

    def _profile(self) -> list[ColumnProfile]:
        header = self._table.header
        # One file writes its dates one way, so either column can settle the order of day and month for both.
        dates = ColumnProfile(
            " and ".join(header[self._at[f]] for f in TIMES if f in self._at), self._na, dates=True
        )
        profiles = [
            dates if f in TIMES else ColumnProfile(header[i], self._na)
            for i, f in enumerate(self._fields)
        ]
        for record in self._table.records():
            if not record.fault:
                for field, profile, cell in zip(self._fields, profiles, record.cells, strict=True):
                    if field != "value" or is_number(cell, *self._context(record)):
                        profile.add(cell, record)
        return profiles

    def _context(self, record: Record) -> tuple[Any, Any]:
        unit = record.cells[self._at["unit"]] if "unit" in self._at else None
        return record.cells[self._at["predicate"]], None if is_marker(
            unit
        ) or unit in self._na else unit

    def _mark(self, profile: ColumnProfile) -> str:
        return self._options.decimal or decimal_mark(
            profile, self._decimal, self._table.point_is_usual
        )

    def _reader(self, index: int) -> Callable[[Any], Any]:
        field, profile = self._fields[index], self._profiles[index]
        if field in TIMES:
            reading = as_time(profile, TimeReader(self._options.date_format, self._options.tz))
        elif field is None:
            reading = as_kept(
                profile, self._options.decimal, self._decimal, self._table.point_is_usual
            )
        elif field in NUMBERS:
            mark = self._mark(profile)
            self._note(profile, profile.markers and f"read as missing: {counted(profile.markers)}")
            return lambda cell: None if is_marker(cell) else number_of(cell, mark)
        elif field in CHOICES:
            return lambda cell: None if is_sure_marker(cell) else choice_of(text_of(cell))
        elif field == "metadata":
            return _object_in
        else:
            self._note(profile, as_label(profile, "--na").note)
            return lambda cell: None if is_sure_marker(cell) else label_of(cell)
        self._note(profile, reading.note)
        return reading.read

    def _note(self, profile: ColumnProfile, note: object) -> None:
        if note:
            self._notes[f"Column {profile.name!r}: {note}."] = None

    def _row(self, record: Record) -> Row:
        if record.fault:
            return Row(record.place, {}, (("row", record.fault),))
        fields: dict[str, Any] = {}
        problems = []
        for index, (name, field, cell) in enumerate(
            zip(self._table.header, self._fields, record.cells, strict=True)
        ):
            if cell is None or (field != "id" and cell in self._na):
                continue
            try:
                if isinstance(cell, Unreadable):
                    raise CellError(cell.reason)
                if field == "value":
                    value = self._values.read(cell, *self._context(record))
                else:
                    value = self._readers[index](cell)
            except CellError as error:
                problems.append((name, str(error)))
                continue
            if value is None:
                continue
            if index in self._spread:
                fields.setdefault("value", {})[name[len(_INSIDE_VALUE) :]] = value
            elif field in (None, "metadata"):
                fields.setdefault("metadata", {}).update(
                    value if field else {metadata_key(name): value}
                )
            else:
                fields[str(field)] = value
        return Row(record.place, fields, tuple(problems))


def _object_in(cell: Any) -> dict[str, Any]:
    value = json_in(cell) if isinstance(cell, str) and cell.startswith("{") else cell
    if not isinstance(value, dict):
        raise CellError(f'{shown(cell)} is not a JSON object such as {{"page": 4}}.')
    return value
