"""A file of cases, in any of the supported formats."""

from collections.abc import Iterator
from pathlib import Path

from casegraph.case_files.json_cases import JsonCases
from casegraph.case_files.opening import format_of, naming_the_file, open_table
from casegraph.case_files.options import ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.roles import header_hints
from casegraph.case_files.table_cases import TableCases
from casegraph.case_files.tables.text_file import TextFile


class CaseFile:
    """Reads one file, as often as asked. The path `-` is standard input.

    A fault of the whole file raises `InvalidInputError`, from the constructor or from the first call that meets it.
    A fault of one row is in that row's `problems`.
    """

    def __init__(self, path: Path | str, options: ReadOptions | None = None) -> None:
        self.path = Path(path)
        self.options = options or ReadOptions()
        with naming_the_file(self.path):
            self._cases = _open(self.path, self.options)

    def rows(self) -> Iterator[Row]:
        """Every row, in the file's order, streamed."""
        with naming_the_file(self.path):
            yield from self._cases.rows()

    def columns(self) -> list[ColumnReport]:
        """How each column is read, the ignored ones too. Empty for JSON Lines."""
        with naming_the_file(self.path):
            return self._cases.columns()

    def notes(self) -> list[str]:
        """What a user should hear even without a dry run, such as skipped titles and markers read as missing."""
        with naming_the_file(self.path):
            return self._cases.notes()

    @property
    def total(self) -> int | None:
        """How many rows `rows` gives, bad ones included."""
        with naming_the_file(self.path):
            return self._cases.total

    def column_of(self, field: str) -> str:
        """The column that a case field, such as `cause` or `conditions.load`, came from; else the field itself."""
        return self._cases.column_of(field)


def _open(path: Path, options: ReadOptions) -> JsonCases | TableCases:
    file_format = format_of(path, options)
    if file_format == "jsonl":
        return JsonCases(TextFile(path, options.encoding), options)
    return TableCases(open_table(path, file_format, options, header_hints(options)), options)
