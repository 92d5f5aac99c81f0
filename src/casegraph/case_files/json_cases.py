"""Cases from JSON Lines, or from one JSON array."""

import math
from collections.abc import Iterator
from typing import Any

from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.tables.cells import CellError, ValueSet
from casegraph.case_files.tables.text_file import TextFile
from casegraph.case_files.tables.times import TimeReader


class JsonCases:
    """Objects pass through as they are, but for their time, their missing values and an unknown cause."""

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        self._times = TimeReader(options.date_format, options.tz)
        self._na = ValueSet(options.na)
        self._unknown_causes = ValueSet(options.unknown_cause)
        self._objects = JsonObjects(file, "text")

    @property
    def total(self) -> int:
        return self._objects.total

    def columns(self) -> list[ColumnReport]:
        return []

    def notes(self) -> list[str]:
        return []

    def column_of(self, field: str) -> str:
        return field

    def rows(self) -> Iterator[Row]:
        return (row if row.problems else self._row(row.place, row.fields) for row in self._objects.rows())

    def _row(self, place: str, value: dict[str, Any]) -> Row:
        fields = {key: item for key, item in value.items() if item is not None}
        if isinstance(conditions := fields.get("conditions"), dict):
            fields["conditions"] = {name: item for name, item in conditions.items() if not self._is_missing(item)}
        if fields.get("cause") in self._unknown_causes:
            del fields["cause"]
        time = fields.pop("time", "")
        if time != "" and not self._is_missing(time):
            try:
                fields["time"] = self._times.read(time)
            except CellError as error:
                return Row(place, fields, (("time", str(error)),))
        return Row(place, fields)

    def _is_missing(self, value: Any) -> bool:
        return value is None or (isinstance(value, float) and math.isnan(value)) or value in self._na
