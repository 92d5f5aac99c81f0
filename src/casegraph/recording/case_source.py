"""A file of cases or a caller's rows, as checked episodes. Imports and evaluations read alike."""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from casegraph.case_files import CaseFile, ColumnReport, ReadOptions, Row
from casegraph.case_files.tables.times import zone_named
from casegraph.core.validation import FieldError
from casegraph.errors import InvalidInputError
from casegraph.graph_model.spellings import Spellings
from casegraph.recording.import_rows import Incoming, RowReader

Source = Path | Iterable[Mapping[str, Any]]
PROBLEMS_IN_AN_ERROR = 20


def sources_of(given: Any) -> list[Source]:
    """A path, a list of paths, or rows."""
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InvalidInputError("Pass a path, a list of paths, or a list of cases.")
    is_filled_list = isinstance(given, list | tuple) and len(given) > 0
    if is_filled_list and all(isinstance(each, str | os.PathLike) for each in given):
        return [Path(each) for each in given]
    return [given]


class CaseSource:
    """Is read once. Each bad row is named in `problems`, and `prefix` goes before every place."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions | None,
        *,
        scene: str | None,
        scrub_secrets: bool,
        now: datetime,
        spellings: Spellings,
        problems: list[str],
        prefix: str = "",
    ) -> None:
        self._file = CaseFile(source, options) if isinstance(source, Path) else None
        self._given: Iterable[Any] = () if isinstance(source, Path) else source
        zone = zone_named(options.tz if options else None)
        self._reader = RowReader(scene, scrub_secrets, now, zone, spellings)
        for name in self._file.conditions_kept_apart() if self._file else ():
            spellings.keep("condition", name)
        self._problems = problems
        self._prefix = prefix

    def read(self) -> Iterator[Incoming]:
        for row in self._rows():
            place = self._prefix + row.place
            try:
                if row.problems:
                    raise FieldError(list(row.problems))
                incoming = self._reader.read(place, row.fields)
            except FieldError as error:
                self._problems.append(f"{place}: {self._by_column(error)}")
            except InvalidInputError as error:
                self._problems.append(f"{place}: {error}")
            else:
                yield incoming

    def notes(self) -> list[str]:
        """Complete once the rows have been read."""
        notes = self._file.notes() if self._file else []
        if repeats := self._reader.repeats:
            notes.append(
                "Rows equal in everything that is read, their time of day included, count once "
                f"in learning. Repeats of an earlier row: {repeats:,}. If a column names the "
                "ticket, pass it to --id."
            )
        return notes

    def columns(self) -> list[ColumnReport]:
        return self._file.columns() if self._file else []

    def _rows(self) -> Iterator[Row]:
        if self._file:
            return self._file.cases()
        return (Row(f"row {number}", fields) for number, fields in enumerate(self._given, 1))

    def _by_column(self, error: FieldError) -> FieldError:
        if self._file is None:
            return error
        column_of = self._file.column_of
        return FieldError(
            [(column_of(field) if field else field, why) for field, why in error.faults]
        )
