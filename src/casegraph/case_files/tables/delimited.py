"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from casegraph.case_files.tables.cells import clean
from casegraph.case_files.tables.header import table_from_grid
from casegraph.case_files.tables.table import (
    SAMPLE_ROWS,
    FileTable,
    HeaderHints,
    Record,
)
from casegraph.case_files.tables.text_file import MAX_LINE, TOO_LONG, TextFile
from casegraph.errors import InvalidInputError

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(?P<delimiter>.)"?[\r\n]*', re.IGNORECASE)
"""A first line such as `sep=;`, which tells Excel the delimiter."""
_SAMPLE_LINES = 10 * SAMPLE_ROWS
"""A quoted cell may span lines. Ten to a row is by judgement."""


class _Evenness(NamedTuple):
    """The most rows that a delimiter cuts into the same number of cells, and that number."""

    rows_alike: int = 0
    width: int = 0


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
    hinted = hint["delimiter"] if hint else None
    chosen = delimiter or hinted or _likeliest_delimiter(file, header_row or 1)

    def grid() -> Iterator[Record]:
        records = _grid(file, chosen)
        return islice(records, 1, None) if hint else records

    table = table_from_grid(grid, header_row, hints, delimited=True)
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    return replace(table, point_is_usual=chosen != ";")


def _likeliest_delimiter(file: TextFile, first_line: int) -> str:
    sample = islice(file.lines(), first_line - 1, first_line + _SAMPLE_LINES)
    lines = [line or "" for line in sample]
    return max(_DELIMITERS, key=lambda delimiter: _evenness(lines, delimiter))


def _evenness(lines: list[str], delimiter: str) -> _Evenness:
    rows = islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), SAMPLE_ROWS)
    try:
        widths = [len(row) for row in rows if any(cell.strip() for cell in row)]
    except csv.Error:
        return _Evenness()
    candidates = [_Evenness(count, width) for width, count in Counter(widths).items() if width > 1]
    if not candidates:
        return _Evenness()
    best = max(candidates)
    header_is_one_cell = widths[0] == 1
    if header_is_one_cell and best.rows_alike == 1:
        # A separator in a few cells of a table with one column is only text.
        return _Evenness()
    return best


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
                    f"the row on line {number} opens a quote that is not properly closed "
                    f"by line {reader.line_num}. {advice}"
                ) from error
            yield Record("line", number, (), f"has a stray or unclosed quote. {advice}")
        else:
            yield Record("line", number, [clean(cell) if cell else None for cell in cells])


def _lines(file: TextFile) -> Iterator[str]:
    for number, line in enumerate(file.lines(), 1):
        if line is None:
            raise InvalidInputError(f"line {number} {TOO_LONG} Check --format.")
        yield line
