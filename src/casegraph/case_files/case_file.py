"""A file of cases, in any of the supported formats."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from casegraph.case_files.json_cases import JsonCases
from casegraph.case_files.options import FORMATS, ReadOptions
from casegraph.case_files.results import ColumnReport, Row
from casegraph.case_files.roles import header_hints
from casegraph.case_files.table_cases import TableCases
from casegraph.case_files.tables.delimited import read_delimited
from casegraph.case_files.tables.table import Table
from casegraph.case_files.tables.text_file import TextFile
from casegraph.errors import InvalidInputError

_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_ADVICE = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or CSV first."),
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".zst"), "Unpack it first."),
}


class CaseFile:
    """Reads one file, as often as asked. The path `-` is standard input.

    A fault of the whole file raises `InvalidInputError`, from the constructor or from the first call that meets it.
    A fault of one row is in that row's `problems`.
    """

    def __init__(self, path: Path | str, options: ReadOptions | None = None) -> None:
        self.path = Path(path)
        self.options = options or ReadOptions()
        with self._naming_the_file():
            self._cases = _open(self.path, self.options)

    def rows(self) -> Iterator[Row]:
        """Every row, in the file's order, streamed."""
        with self._naming_the_file():
            yield from self._cases.rows()

    def columns(self) -> list[ColumnReport]:
        """How each column is read, the ignored ones too. Empty for JSON Lines."""
        with self._naming_the_file():
            return self._cases.columns()

    def notes(self) -> list[str]:
        """What a user should hear even without a dry run, such as skipped titles and markers read as missing."""
        with self._naming_the_file():
            return self._cases.notes()

    @property
    def total(self) -> int | None:
        """How many rows `rows` gives, bad ones included."""
        with self._naming_the_file():
            return self._cases.total

    def column_of(self, field: str) -> str:
        """The column that a case field, such as `cause` or `conditions.load`, came from; else the field itself."""
        return self._cases.column_of(field)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        name = "standard input" if str(self.path) == "-" else str(self.path)
        try:
            yield
        except InvalidInputError as error:
            raise InvalidInputError(f"{name}: {error}") from error
        except OSError as error:
            raise InvalidInputError(f"{name}: cannot be read: {error.strerror or error}.") from error


def _open(path: Path, options: ReadOptions) -> JsonCases | TableCases:
    if str(path) != "-" and not path.exists():
        raise InvalidInputError("there is no such file. Check the path.")
    if path.is_dir():
        raise InvalidInputError("this is a folder. Name the files in it.")
    file_format = options.format or _format_of(path, options)
    options.check_fit(file_format)
    if file_format == "jsonl":
        return JsonCases(TextFile(path, options.encoding), options)
    return TableCases(_table(path, file_format, options), options)


def _format_of(path: Path, options: ReadOptions) -> str:
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if str(path) == "-" or not path.is_file():
        return "jsonl"
    if suffix == ".txt":
        return "jsonl" if TextFile(path, options.encoding).first_line().startswith("{") else "csv"
    advice = _ADVICE.get(suffix, f"Pass --format with one of {', '.join(FORMATS)}.")
    raise InvalidInputError(f"the file's name does not end in a format that can be read. {advice}")


def _table(path: Path, file_format: str, options: ReadOptions) -> Table:
    hints = header_hints(options)
    if file_format == "csv":
        return read_delimited(TextFile(path, options.encoding), options.delimiter, options.header_row, hints)
    if str(path) == "-" or not path.is_file():
        raise InvalidInputError(f"{file_format} cannot be read from a pipe. Save it to a file first.")
    # openpyxl and pyarrow are slow to import, so only their own formats load them.
    if file_format == "xlsx":
        from casegraph.case_files.tables.workbook import read_workbook

        return read_workbook(path, options.sheet, options.header_row, hints)
    from casegraph.case_files.tables.parquet import read_parquet

    return read_parquet(path)
