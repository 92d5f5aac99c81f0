"""Cases in casegraph's own JSON form: JSON Lines, or one array."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from casegraph.case_files.event_logs import repeated
from casegraph.case_files.json_conditions import JsonCondition
from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.json_survey import JsonSurvey, given_conditions, scene_of
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.roles import FIELDS
from casegraph.case_files.tables.cells import CellError, ValueSet
from casegraph.case_files.tables.markers import is_marker, is_spreadsheet_error, is_sure_marker
from casegraph.case_files.tables.table import SAMPLE_ROWS
from casegraph.case_files.tables.times import TimeReader
from casegraph.case_files.telemetry_columns import ROLES

_OUR_KEYS = frozenset({"text", "conditions", "trajectory", "where", "k"})
_LABELS = ("id", "scene", "owner", "component", "action", "url")
"""Not the cause, which is for `UnknownCauses` to judge."""
_PROSE = ("text", "detail")


def holds_cases(objects: JsonObjects) -> bool:
    """Whether the objects are in our form, rather than another program's."""
    keys = {key for row in islice(objects.rows(), SAMPLE_ROWS) for key in row.fields}
    return bool(keys & _OUR_KEYS) or keys <= {*FIELDS, *ROLES}


class JsonCases:
    """Objects pass through, but for their time, their missing values and numbers written as text.

    An exported episode holds what was stored, so only the user's own options change it.
    """

    def __init__(self, objects: JsonObjects, options: ReadOptions) -> None:
        self._objects = objects
        self._options = options
        self._times = TimeReader(options.date_format, options.tz)
        self._na = ValueSet(options.na) if options.na else None
        self._unknown_causes = ValueSet(options.unknown_cause)

    @property
    def total(self) -> int:
        return self._objects.total

    @cached_property
    def repeated_ids(self) -> dict[str, int]:
        """Each object is a whole case, unless the user says that the file is an event log."""
        return repeated(self._survey.ids)

    def columns(self) -> list[ColumnReport]:
        return []

    def conditions_kept_apart(self) -> list[str]:
        return list(self._survey.spelled_alike)

    def ignored_columns(self) -> list[str]:
        return []

    def notes(self) -> list[str]:
        notes = [
            f"Condition {name!r}: {note}."
            for (_, name), condition in self._survey.conditions.items()
            for note in condition.notes()
        ]
        if next(self._objects.rows(), None) is None:
            notes.append("The file holds no rows.")
        return list(dict.fromkeys(notes))

    def column_of(self, field: str) -> str:
        return field

    def rows(self) -> Iterator[Row]:
        for batch in self._objects.batches():
            yield from [row if row.problems else self._row(row) for row in batch]

    @cached_property
    def _survey(self) -> JsonSurvey:
        return JsonSurvey(self._objects.batches(), self._options)

    @cached_property
    def _conditions_to_read(self) -> dict[str, dict[str, JsonCondition]]:
        """By scene and name. The others pass as they are, which in most files is all of them."""
        found: dict[str, dict[str, JsonCondition]] = {}
        for (scene, name), condition in self._survey.conditions.items():
            if condition.needs_reading:
                found.setdefault(scene, {})[name] = condition
        return found

    @cached_property
    def _settled_times(self) -> TimeReader:
        orders = self._survey.date_orders
        if self._times.date_format is None and len(orders) == 1:
            return self._times.ordered(min(orders))
        return self._times

    def _row(self, row: Row) -> Row:
        is_export = "trajectory" in row.fields
        fields = {key: value for key, value in row.fields.items() if value is not None}
        if not is_export:
            _drop_placeholders(fields)
        if isinstance(fields.get("conditions"), dict):
            given = given_conditions(row.fields, self._na)
            fields["conditions"] = given if is_export else self._read(given, scene_of(row.fields))
        if fields.get("cause") in self._unknown_causes:
            del fields["cause"]
        time = fields.pop("time", "")
        if not self._is_missing_time(time):
            try:
                fields["time"] = self._settled_times.read(time)
            except CellError as error:
                return Row(row.place, fields, (("time", str(error)),))
        return Row(row.place, fields)

    def _read(self, given: dict[str, Any], scene: str) -> dict[str, Any]:
        to_read = self._conditions_to_read.get(scene)
        if to_read is None:
            return given
        conditions = {}
        for name, value in given.items():
            if name in to_read:
                value = to_read[name].read(value)
            if value is not None:
                conditions[name] = value
        return conditions

    def _is_missing_time(self, time: Any) -> bool:
        is_nan = isinstance(time, float) and math.isnan(time)
        is_listed = self._na is not None and time in self._na
        return time == "" or is_nan or is_listed or is_marker(time)


def _drop_placeholders(fields: dict[str, Any]) -> None:
    for key in _LABELS:
        if key in fields and is_sure_marker(fields[key]):
            del fields[key]
    for key in _PROSE:
        if key in fields and is_spreadsheet_error(fields[key]):
            del fields[key]
