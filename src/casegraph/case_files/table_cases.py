"""Cases from the rows of a table."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from casegraph.case_files.event_logs import repeated
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.roles import Use, assign_roles, spelled_alike
from casegraph.case_files.tables.cells import CellError, ValueSet
from casegraph.case_files.tables.profile import ColumnProfile, decimal_of, profile_columns
from casegraph.case_files.tables.readings import (
    ColumnReading,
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
from casegraph.core.names import name_key

_GROUPS = {"condition": "conditions", "metadata": "metadata"}
_PROSE = ("text", "detail")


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
                return repeated(reading.profile.ids)
        return {}

    def conditions_kept_apart(self) -> list[str]:
        keys = (use.key for use, _ in self._plan.readings if use.role == "condition")
        return spelled_alike(dict.fromkeys(keys))

    def ignored_columns(self) -> list[str]:
        used = {use.index for use in self._uses} | self._table.summaries
        return [name for index, name in enumerate(self._table.header) if index not in used]

    def rows(self) -> Iterator[Row]:
        readings = self._plan.readings
        for record in self._table.records():
            yield self._row(record, readings)

    def column_of(self, field: str) -> str:
        for use in self._uses:
            if use.role in _GROUPS and field == f"{_GROUPS[use.role]}.{use.key}":
                return self._table.header[use.index]
        return (
            " + ".join(self._table.header[use.index] for use in self._uses if use.role == field)
            or field
        )

    def notes(self) -> list[str]:
        header = self._table.header
        notes = [
            f"Column {header[use.index]!r}: {r.note}." for use, r in self._plan.readings if r.note
        ]
        lists = Counter(use.key for use, _ in self._plan.readings if use.key == use.shared_key)
        notes += [
            f"The {n} columns named {key!r} are read as one list." for key, n in lists.items()
        ]
        return [*self._table.notes, *notes]

    def columns(self) -> list[ColumnReport]:
        used: dict[int, list[tuple[str, ColumnReading]]] = {}
        for use, reading in self._plan.readings:
            used.setdefault(use.index, []).append((use.role, reading))
        na = ValueSet(self._options.na)
        ignored = {
            i: ColumnProfile(name, na) for i, name in enumerate(self._table.header) if i not in used
        }
        profile_columns(self._table, list(ignored.items()))
        used |= {index: [("ignored", self._preview(profile))] for index, profile in ignored.items()}
        reports = []
        for index, name in enumerate(self._table.header):
            roles = ", ".join(role for role, _ in used[index])
            reading = used[index][-1][1]
            filled, examples = reading.filled, tuple(reading.profile.examples)
            kind = reading.kind if filled else "empty"
            reports.append(
                ColumnReport(
                    name, roles, kind, filled, reading.profile.rows - filled, examples, reading.note
                )
            )
        return reports

    @cached_property
    def _plan(self) -> _Plan:
        profiles = [(use, self._profile_for(use)) for use in self._uses]
        total = profile_columns(self._table, [(use.index, profile) for use, profile in profiles])
        profiles = _with_repeated_columns_as_lists(profiles)
        decimal = decimal_of(
            profile for use, profile in profiles if use.role in _GROUPS and not use.tags
        )
        return _Plan(
            [(use, self._reading(use, profile, decimal)) for use, profile in profiles], total
        )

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
        if use.role == "id":
            return as_id(profile)
        return as_label(profile, "--unknown-cause" if use.role == "cause" else None)

    def _preview(self, profile: ColumnProfile) -> ColumnReading:
        """What an ignored column would be if it were picked. It never stops an import."""
        if (
            profile.examples
            and not profile.numeric
            and all(map(self._times.resembles, profile.examples))
        ):
            return ColumnReading("time", profile, str, profile.filled)
        if profile.longest > 80 and not profile.lists:
            return as_text(profile)
        return as_value(profile, self._options.decimal or decimal_of([profile]) or ".", None, True)

    def _row(self, record: Record, readings: list[tuple[Use, ColumnReading]]) -> Row:
        if record.fault:
            return Row(record.place, {}, (("row", record.fault),))
        fields: dict[str, Any] = {}
        problems = []
        for use, reading in readings:
            try:
                value = reading.read(record.cells[use.index])
            except CellError as error:
                problems.append((self._table.header[use.index], str(error)))
                continue
            if value is None:
                continue
            if use.role in _GROUPS:
                group = fields.setdefault(_GROUPS[use.role], {})
                if use.key == use.shared_key:
                    items = value if isinstance(value, list) else [value]
                    value = list(dict.fromkeys([*group.get(use.key, ()), *items]))
                group[use.key] = value
            elif use.role in fields:
                fields[use.role] += "\n" + value
            else:
                fields[use.role] = value
        if not (fields or problems):
            problems.append(
                (
                    "row",
                    "has values only in columns that are not imported. Delete it, or pass --skip-bad.",
                )
            )
        return Row(record.place, fields, tuple(problems))


def _with_repeated_columns_as_lists(
    profiles: list[tuple[Use, ColumnProfile]],
) -> list[tuple[Use, ColumnProfile]]:
    """Columns of one name are one list. Two measurements that share a name stay two."""
    measured = {use.shared_key for use, profile in profiles if profile.numeric and not use.tags}
    settled = []
    for use, profile in profiles:
        if use.shared_key is None or use.shared_key in measured:
            settled.append((use, profile))
        else:
            settled.append(
                (replace(use, key=use.shared_key, tags=use.role == "condition"), profile)
            )
    return settled
