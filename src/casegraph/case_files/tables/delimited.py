"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from casegraph.case_files.tables.cells import clean
from casegraph.case_files.tables.table import (
    SAMPLE_ROWS,
    FileTable,
    HeaderHints,
    Record,
    table_from_grid,
)
from casegraph.case_files.tables.text_file import MAX_LINE, TOO_LONG, TextFile
from casegraph.errors import InvalidInputError

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]*', re.IGNORECASE)


def read_delimited(
    file: TextFile, delimiter: str | None, header_row: int | None, hints: HeaderHints
) -> FileTable:
    # The csv module's limit is shared by the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    if "\x00" in file.first_line().strip("\x00"):
        raise InvalidInputError(
            "the first line holds NUL bytes. Pass --encoding utf-16-le, or the right --format."
        )
    hint = _EXCEL_HINT.fullmatch(next(file.lines(), None) or "")
    chosen = delimiter or (hint[1] if hint else _likeliest_delimiter(file, header_row or 1))
    table = table_from_grid(
        lambda: islice(_grid(file, chosen), bool(hint), None), header_row, hints, delimited=True
    )
    return replace(table, point_is_usual=chosen != ";")


def _likeliest_delimiter(file: TextFile, first_line: int) -> str:
    """The one that cuts the most rows into the same number of cells."""
    lines = [
        line or "" for line in islice(file.lines(), first_line - 1, first_line + 10 * SAMPLE_ROWS)
    ]

    def evenness(delimiter: str) -> tuple[int, int]:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            widths = [
                len(row) for row in islice(rows, SAMPLE_ROWS) if any(cell.strip() for cell in row)
            ]
        except csv.Error:
            return 0, 0
        rows_alike, width = max(
            ((n, width) for width, n in Counter(widths).items() if width > 1), default=(0, 0)
        )
        # A separator in a few cells of a table with one column is only text.
        return (rows_alike, width) if widths[:1] != [1] or rows_alike > 1 else (0, 0)

    return max(_DELIMITERS, key=evenness)


def _grid(file: TextFile, delimiter: str) -> Iterator[Record]:
    reader = csv.reader(
        _lines(file), delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True
    )
    while True:
        number = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            advice = 'Put the whole cell in quotes and double each quote inside it ("").'
            if reader.line_num > number:
                # Where the next row starts is unknown, so going on could drop rows unseen.
                raise InvalidInputError(
                    f"the row on line {number} opens a quote that is not properly closed by line {reader.line_num}. "
                    f"{advice}"
                ) from error
            yield Record("line", number, (), f"has a stray or unclosed quote. {advice}")
        else:
            yield Record("line", number, [clean(cell) if cell else None for cell in cells])


def _lines(file: TextFile) -> Iterator[str]:
    for number, line in enumerate(file.lines(), 1):
        if line is None:
            raise InvalidInputError(f"line {number} {TOO_LONG} Check --format.")
        yield line
