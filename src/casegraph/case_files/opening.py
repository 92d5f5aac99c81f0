"""Tells a file's format and opens it, whatever its rows stand for."""

from collections.abc import Iterator
from contextlib import contextmanager

from casegraph.case_files.options import FORMATS, ReadOptions
from casegraph.case_files.sent_file import File, is_standard_input
from casegraph.case_files.tables.delimited import read_delimited
from casegraph.case_files.tables.table import FileTable, HeaderHints
from casegraph.case_files.tables.text_file import TextFile
from casegraph.errors import InvalidInputError

_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
TABLE_SUFFIXES = frozenset(_BY_SUFFIX)
_ADVICE = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or CSV first."),
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".zst"), "Unpack it first."),
}


@contextmanager
def naming_the_file(path: File) -> Iterator[None]:
    name = "standard input" if is_standard_input(path) else str(path)
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{name}: {error}") from error
    except OSError as error:
        raise InvalidInputError(f"{name}: cannot be read: {error.strerror or error}.") from error


def check_is_file(path: File) -> None:
    if not is_standard_input(path) and not path.exists():
        raise InvalidInputError("there is no such file. Check the path.")
    if path.is_dir():
        raise InvalidInputError("this is a folder. Name the files in it.")


def format_of(path: File, options: ReadOptions) -> str:
    """The format to read the file in. Options that do not fit it are refused."""
    check_is_file(path)
    file_format = options.format or _format_by_name(path, options)
    if file_format not in FORMATS:
        raise InvalidInputError(f"--format {file_format} is only for importing postmortems.")
    options.check_fit(file_format)
    return file_format


def _format_by_name(path: File, options: ReadOptions) -> str:
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if is_standard_input(path) or not path.is_file():
        return "jsonl"
    if suffix == ".txt":
        return "jsonl" if TextFile(path, options.encoding).first_line().startswith("{") else "csv"
    advice = _ADVICE.get(suffix, f"Pass --format with one of {', '.join(FORMATS)}.")
    raise InvalidInputError(f"the file's name does not end in a format that can be read. {advice}")


def open_table(path: File, file_format: str, options: ReadOptions, hints: HeaderHints) -> FileTable:
    if file_format == "csv":
        return read_delimited(
            TextFile(path, options.encoding), options.delimiter, options.header_row, hints
        )
    if is_standard_input(path) or not path.is_file():
        raise InvalidInputError(
            f"{file_format} cannot be read from a pipe. Save it to a file first."
        )
    # openpyxl and pyarrow are slow to import, so only their own formats load them.
    if file_format == "xlsx":
        from casegraph.case_files.tables.workbook import read_workbook

        return read_workbook(path, options.sheet, options.header_row, hints)
    from casegraph.case_files.tables.parquet import read_parquet

    return read_parquet(path, options.vectors)
