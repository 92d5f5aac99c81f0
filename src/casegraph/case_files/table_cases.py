"""Cases from the rows of a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from casegraph.case_files.event_logs import repeated
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row, unreadable_row
from casegraph.case_files.roles import IGNORED, Use, assign_roles, spelled_alike
from casegraph.case_files.tables.cells import CellError, ValueSet, text_of
from casegraph.case_files.tables.profile import ColumnProfile, decimal_of, profile_columns
from casegraph.case_files.tables.readings import (
    ColumnReading,
    as_cause,
    as_converted,
    as_id,
    as_kept,
    as_label,
    as_tags,
    as_text,
    as_time,
    as_value,
)
from casegraph.case_files.tables.table import FileTable, Record
from casegraph.case_files.tables.times import TimeReader
from casegraph.case_files.telemetry_columns import FILES, calls_in, source_in
from casegraph.core.names import name_key

_GROUPS = {"condition": "conditions", "metadata": "metadata"}
"""The roles whose columns are gathered under one field of the case, and that field."""
_PROSE = ("text", "detail")
_LONGEST_WORD = 80
"""An ignored column with a longer value is reported as text. By judgement."""
_NOTHING_IMPORTED = (
    "has values only in columns that are not imported. Delete it, or pass --skip-bad."
)


@dataclass(frozen=True)
class _Plan:
    readings: list[tuple[Use, ColumnReading]]
    total: int


class TableCases:
    """One pass learns how to read each used column. Every later pass streams the rows."""

    def __init__(
        self, table: FileTable, options: ReadOptions, known_conditions: Mapping[str, Any]
    ) -> None:
        self._table = table
        self._options = options
        self._known = {name_key(name): value for name, value in known_conditions.items()}
        self._times = TimeReader(options.date_format, options.tz)
        self._uses = assign_roles(table, options, known_conditions)

    @property
    def total(self) -> int:
        return self._plan.total

    @cached_property
    def repeated_ids(self) -> dict[str, int]:
        for use, reading in self._plan.readings:
            if use.role == "id":
                return self._repeats_among(use.index, reading.profile)
        return {}

    def conditions_kept_apart(self) -> list[str]:
        keys = (use.key for use, _ in self._plan.readings if use.role == "condition")
        return spelled_alike(dict.fromkeys(keys))

    def ignored_columns(self) -> list[str]:
        used = {use.index for use in self._uses} | self._table.summaries
        return [name for index, name in enumerate(self._table.header) if index not in used]

    def rows(self) -> Iterator[Row]:
        readings = self._plan.readings
        uses = [use for use, _ in readings]
        for batch in self._table.batches(with_vectors=True):
            sound = [record.cells for record in batch if not record.fault]
            columns = [
                reading.read_all([cells[use.index] for cells in sound]) for use, reading in readings
            ]
            values = zip(*columns, strict=True)
            for record in batch:
                if record.fault:
                    yield unreadable_row(record.place, record.fault)
                else:
                    yield self._row(record, uses, next(values, ()))

    def column_of(self, field: str) -> str:
        header = self._table.header
        for use in self._uses:
            if use.role in _GROUPS and field == f"{_GROUPS[use.role]}.{use.key}":
                return header[use.index]
        columns = [header[use.index] for use in self._uses if use.role == field]
        return " + ".join(columns) if columns else field

    def notes(self) -> list[str]:
        notes = list(self._table.notes)
        for use, reading in self._plan.readings:
            if reading.note:
                notes.append(f"Column {self._table.header[use.index]!r}: {reading.note}.")
        lists = Counter(use.key for use, _ in self._plan.readings if use.key == use.shared_key)
        for key, count in lists.items():
            notes.append(f"The {count} columns named {key!r} are read as one list.")
        return notes

    def columns(self) -> list[ColumnReport]:
        roles: dict[int, list[str]] = {}
        readings: dict[int, ColumnReading] = {}
        for use, reading in self._plan.readings:
            roles.setdefault(use.index, []).append(use.role)
            readings[use.index] = reading
        reports = {index: _report(roles[index], readings[index]) for index in readings}
        ignored = [index for index in range(len(self._table.header)) if index not in readings]
        reports.update(survey_columns(self._table, ignored, self._options))
        return [reports[index] for index in sorted(reports)]

    @cached_property
    def _plan(self) -> _Plan:
        profiles = [(use, self._profile_for(use)) for use in self._uses]
        total = profile_columns(self._table, [(use.index, profile) for use, profile in profiles])
        profiles = _with_repeated_columns_as_lists(profiles)
        decimal = decimal_of(
            profile for use, profile in profiles if use.role in _GROUPS and not use.tags
        )
        readings = [(use, self._reading(use, profile, decimal)) for use, profile in profiles]
        return _Plan(readings, total)

    def _repeats_among(self, index: int, profile: ColumnProfile) -> dict[str, int]:
        """Only the ids whose hash is repeated are held, and nearly always there are none."""
        hashes = profile.repeated_id_hashes()
        if not hashes:
            return {}
        cells = (record.cells[index] for record in self._table.records() if not record.fault)
        ids = (text_of(cell) for cell in cells if cell is not None)
        return repeated(Counter(id for id in ids if hash(id) in hashes))

    def _profile_for(self, use: Use) -> ColumnProfile:
        missing = () if use.role == "id" else self._options.na
        unknown = self._options.unknown_cause if use.role == "cause" else ()
        return ColumnProfile(
            self._table.header[use.index],
            ValueSet([*missing, *unknown]),
            dates=use.role == "time",
            ids=use.role == "id",
        )

    def _reading(self, use: Use, profile: ColumnProfile, decimal: str | None) -> ColumnReading:
        if use.role == "time":
            return as_time(profile, self._times)
        known = self._known.get(name_key(use.key)) if use.role == "condition" else None
        if use.tags or isinstance(known, list):
            return as_tags(profile)
        if isinstance(known, str):
            return as_label(profile)
        if use.role == "condition":
            return as_value(profile, self._options.decimal, decimal, self._table.point_is_usual)
        if use.role == "metadata":
            return as_kept(profile, self._options.decimal, decimal, self._table.point_is_usual)
        if use.role in _PROSE:
            return as_text(profile)
        if use.role == "topology":
            return as_converted(profile, calls_in)
        if use.role in FILES:
            return as_converted(profile, source_in)
        if use.role == "id":
            return as_id(profile)
        if use.role == "cause":
            return as_cause(profile)
        return as_label(profile)

    def _row(self, record: Record, uses: list[Use], values: Iterable[Any]) -> Row:
        fields: dict[str, Any] = {}
        problems = []
        for use, value in zip(uses, values, strict=True):
            if isinstance(value, CellError):
                problems.append((self._table.header[use.index], str(value)))
            elif value is not None:
                _put(fields, use, value)
        if not (fields or problems):
            return unreadable_row(record.place, _NOTHING_IMPORTED)
        return Row(record.place, fields, tuple(problems), record.vector)


def survey_columns(
    table: FileTable, indexes: Iterable[int], options: ReadOptions
) -> dict[int, ColumnReport]:
    """What each of these ignored columns would be if it were picked."""
    na = ValueSet(options.na)
    times = TimeReader(options.date_format, options.tz)
    profiles = [(index, ColumnProfile(table.header[index], na)) for index in indexes]
    if profiles:
        profile_columns(table, profiles)
    return {
        index: _report([IGNORED], _preview(profile, times, options.decimal))
        for index, profile in profiles
    }


def _preview(profile: ColumnProfile, times: TimeReader, decimal: str | None) -> ColumnReading:
    """It never stops an import."""
    examples = profile.examples
    if examples and not profile.numeric and all(map(times.resembles, examples)):
        return ColumnReading("time", profile, str, profile.filled)
    if profile.longest > _LONGEST_WORD and not profile.lists:
        return as_text(profile)
    mark = decimal or decimal_of([profile]) or "."
    return as_value(profile, mark, seen_elsewhere=None, point_is_usual=True)


def _put(fields: dict[str, Any], use: Use, value: Any) -> None:
    """Adds a cell's value to the fields of its case."""
    if use.role in _GROUPS:
        group = fields.setdefault(_GROUPS[use.role], {})
        if use.key == use.shared_key:
            items = value if isinstance(value, list) else [value]
            value = list(dict.fromkeys([*group.get(use.key, ()), *items]))
        # Rows with equal cells were given the same list.
        group[use.key] = value.copy() if type(value) is list else value
    elif use.role in fields:
        fields[use.role] += "\n" + value
    else:
        fields[use.role] = value


def _report(roles: list[str], reading: ColumnReading) -> ColumnReport:
    profile = reading.profile
    return ColumnReport(
        name=profile.name,
        role=", ".join(roles),
        kind=reading.kind if reading.filled else "empty",
        filled=reading.filled,
        missing=profile.rows - reading.filled,
        examples=tuple(profile.examples),
        note=reading.note,
    )


def _with_repeated_columns_as_lists(
    profiles: list[tuple[Use, ColumnProfile]],
) -> list[tuple[Use, ColumnProfile]]:
    """Columns of one name are one list. Two measurements that share a name stay two."""
    measured = {use.shared_key for use, profile in profiles if profile.numeric and not use.tags}
    settled = []
    for use, profile in profiles:
        if use.shared_key is not None and use.shared_key not in measured:
            use = replace(use, key=use.shared_key, tags=use.role == "condition")
        settled.append((use, profile))
    return settled
