"""A file of cases, in any of the supported formats."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from casegraph.case_files.event_logs import one_row_a_ticket
from casegraph.case_files.json_cases import JsonCases, holds_cases
from casegraph.case_files.json_objects import JsonObjects
from casegraph.case_files.opening import format_of, naming_the_file, open_table
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.roles import header_hints
from casegraph.case_files.sent_file import File, SentFile
from casegraph.case_files.table_cases import TableCases
from casegraph.case_files.tables.json_table import read_json_table
from casegraph.case_files.tables.table import FileTable
from casegraph.case_files.tables.text_file import TextFile

KnownConditions = Callable[[], Mapping[str, Any]]
"""Gives the names of conditions, each with a value that it has had or None."""


class CaseFile:
    """Reads one file, as often as asked. The path `-` is standard input.

    A fault of the whole file raises `InvalidInputError`, from the constructor or from the first
    call that meets it. A fault of one row is in that row's `problems`.

    Unless the options pick conditions, a table's columns named in `known_conditions` are read as
    such. Those known to hold tags or words do so here too, however few values show it.
    """

    def __init__(
        self,
        path: File | str,
        options: ReadOptions | None = None,
        known_conditions: KnownConditions = dict,
    ) -> None:
        self.path = path if isinstance(path, SentFile) else Path(path)
        self.options = options or ReadOptions()
        self._merged_rows = self._tickets = 0
        with naming_the_file(self.path):
            self._cases = _open(self.path, self.options, known_conditions)

    def rows(self) -> Iterator[Row]:
        """Every row, in the file's order, streamed."""
        with naming_the_file(self.path):
            yield from self._cases.rows()

    def cases(self) -> Iterator[Row]:
        """Like `rows`, but the rows that an event log has for one ticket are one."""
        with naming_the_file(self.path):
            declared = bool(self.options.event_log)
            ids = self._cases.repeated_ids
            self._merged_rows = self._tickets = 0
            for row in one_row_a_ticket(self._cases.rows(), ids, declared=declared):
                events = ids.get(str(row.fields.get("id")), 0)
                if events and not row.problems:
                    self._merged_rows += events
                    self._tickets += 1
                yield row

    def conditions_kept_apart(self) -> list[str]:
        """Names such as `Load` and `load`, where the header or one case holds both."""
        with naming_the_file(self.path):
            return self._cases.conditions_kept_apart()

    def ignored_columns(self) -> list[str]:
        return self._cases.ignored_columns()

    def columns(self) -> list[ColumnReport]:
        """How each column is read, the ignored ones too. Empty for JSON in our own form."""
        with naming_the_file(self.path):
            return self._cases.columns()

    def notes(self) -> list[str]:
        """What a user should hear even without a dry run, such as that a title was skipped."""
        with naming_the_file(self.path):
            notes = self._cases.notes()
        if self._tickets:
            notes.append(
                f"{self._merged_rows:,} rows share their ids, and are read as an event log "
                f"(--event-log): one episode a ticket, {self._tickets:,} in all, with the cause "
                "and the conditions that its last rows give."
            )
        return notes

    @property
    def total(self) -> int | None:
        """How many rows `rows` gives, bad ones included."""
        with naming_the_file(self.path):
            return self._cases.total

    def column_of(self, field: str) -> str:
        """The column that a field such as `conditions.load` came from, or else the field itself."""
        return self._cases.column_of(field)


def _open(
    path: File, options: ReadOptions, known_conditions: KnownConditions
) -> JsonCases | TableCases:
    layout = open_cases(path, options)
    if isinstance(layout, JsonObjects):
        return JsonCases(layout, options)
    return TableCases(layout, options, known_conditions())


def open_cases(path: File, options: ReadOptions) -> JsonObjects | FileTable:
    """JSON in our own form as its objects, and any other file as a table."""
    file_format = format_of(path, options)
    hints = header_hints(options)
    if file_format == "jsonl":
        objects = JsonObjects(TextFile(path, options.encoding), "text")
        if not options.picks_columns and holds_cases(objects):
            return objects
        return read_json_table(objects, hints)
    return open_table(path, file_format, options, hints)
