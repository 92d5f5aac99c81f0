"""Cases in casegraph's own JSON form: JSON Lines, or one array."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from casegraph.case_files.event_logs import id_of, repeated
from casegraph.case_files.json_conditions import JsonCondition
from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.roles import FIELDS, spelled_alike
from casegraph.case_files.tables.cells import CellError, ValueSet
from casegraph.case_files.tables.markers import is_marker, is_spreadsheet_error, is_sure_marker
from casegraph.case_files.tables.table import SAMPLE_ROWS
from casegraph.case_files.tables.times import ORDERS, TimeReader, written_readings
from casegraph.core.names import name_key

_OUR_KEYS = frozenset({"text", "conditions", "trajectory", "where", "k"})
_LABELS = ("id", "scene", "owner", "cause", "action", "url")
_PROSE = ("text", "detail")


def holds_cases(objects: JsonObjects) -> bool:
    """Whether the objects are in our form, rather than another program's."""
    keys = {key for row in islice(objects.rows(), SAMPLE_ROWS) for key in row.fields}
    return bool(keys & _OUR_KEYS) or keys <= set(FIELDS)


@dataclass
class _Survey:
    """What a first pass learns about the whole file, which decides how each row is read."""

    conditions: dict[tuple[str, str], JsonCondition] = field(default_factory=dict)
    """By scene and name."""
    ids: Counter[str] = field(default_factory=Counter)
    spelled_alike: dict[str, None] = field(default_factory=dict)
    unknown_causes: int = 0
    date_orders: set[str] = field(default_factory=set)
    """Day first or month first, as dates such as 13/2/10 show."""


class JsonCases:
    """Objects pass through, but for their time, their missing values and numbers written as text.

    An exported episode holds what was stored, so only the user's own options change it.
    """

    def __init__(self, objects: JsonObjects, options: ReadOptions) -> None:
        self._objects = objects
        self._options = options
        self._times = TimeReader(options.date_format, options.tz)
        self._na = ValueSet(options.na)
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
        count = self._survey.unknown_causes
        if count:
            notes.append(f"Causes that are markers such as 'N/A' are read as missing ({count}).")
        if next(self._objects.rows(), None) is None:
            notes.append("The file holds no rows.")
        return list(dict.fromkeys(notes))

    def column_of(self, field: str) -> str:
        return field

    def rows(self) -> Iterator[Row]:
        for row in self._objects.rows():
            yield row if row.problems else self._row(row)

    @cached_property
    def _survey(self) -> _Survey:
        survey = _Survey()
        for row in self._objects.rows():
            if "trajectory" in row.fields:
                continue
            id = id_of(row.fields)
            if self._options.event_log and id is not None:
                survey.ids[id] += 1
            if is_sure_marker(row.fields.get("cause")):
                survey.unknown_causes += 1
            survey.date_orders |= _order_shown(row.fields.get("time"))
            scene = str(row.fields.get("scene"))
            conditions = self._given_conditions(row)
            if len(set(map(name_key, conditions))) < len(conditions):
                survey.spelled_alike.update(dict.fromkeys(spelled_alike(conditions)))
            for name, value in conditions.items():
                condition = survey.conditions.get((scene, name))
                if condition is None:
                    condition = JsonCondition(name, self._options.decimal)
                    survey.conditions[scene, name] = condition
                condition.add(value)
        return survey

    @cached_property
    def _settled_times(self) -> TimeReader:
        orders = self._survey.date_orders
        if self._times.date_format is None and len(orders) == 1:
            return self._times.ordered(min(orders))
        return self._times

    def _given_conditions(self, row: Row) -> dict[str, Any]:
        """Without null, NaN and the values of --na."""
        conditions = row.fields.get("conditions")
        if not isinstance(conditions, dict):
            return {}
        # Only NaN differs from itself. This runs twice for every value, so it makes no call.
        given = {
            name: value
            for name, value in conditions.items()
            if value is not None and value == value
        }
        if not self._options.na:
            return given
        return {name: value for name, value in given.items() if value not in self._na}

    def _row(self, row: Row) -> Row:
        is_export = "trajectory" in row.fields
        fields = {key: value for key, value in row.fields.items() if value is not None}
        if not is_export:
            _drop_placeholders(fields)
        if isinstance(fields.get("conditions"), dict):
            given = self._given_conditions(row)
            fields["conditions"] = given if is_export else self._read_conditions(given, row)
        if fields.get("cause") in self._unknown_causes:
            del fields["cause"]
        time = fields.pop("time", "")
        if not self._is_missing_time(time):
            try:
                fields["time"] = self._settled_times.read(time)
            except CellError as error:
                return Row(row.place, fields, (("time", str(error)),))
        return Row(row.place, fields)

    def _read_conditions(self, given: dict[str, Any], row: Row) -> dict[str, Any]:
        scene = str(row.fields.get("scene"))
        surveyed = self._survey.conditions
        conditions = {}
        for name, value in given.items():
            # A file that is still being written may have gained a name since the survey.
            if isinstance(value, (str, list)) and (scene, name) in surveyed:
                value = surveyed[scene, name].read(value)
            if value is not None:
                conditions[name] = value
        return conditions

    def _is_missing_time(self, time: Any) -> bool:
        is_nan = isinstance(time, float) and math.isnan(time)
        return time == "" or is_nan or time in self._na or is_marker(time)


def _order_shown(time: Any) -> set[str]:
    """Day first or month first, if this time can be read in only one of them."""
    if not isinstance(time, str) or time[: len("YYYY")].isdigit():
        return set()
    orders = written_readings(time).keys() & set(ORDERS)
    return orders if len(orders) == 1 else set()


def _drop_placeholders(fields: dict[str, Any]) -> None:
    for key in _LABELS:
        if key in fields and is_sure_marker(fields[key]):
            del fields[key]
    for key in _PROSE:
        if key in fields and is_spreadsheet_error(fields[key]):
            del fields[key]
