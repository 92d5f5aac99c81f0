"""One sheet of an xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from openpyxl import load_workbook

from casegraph.case_files.sent_file import File
from casegraph.case_files.tables.cells import Unreadable, clean
from casegraph.case_files.tables.header import table_from_grid
from casegraph.case_files.tables.merged_cells import fill_merged, merged_down
from casegraph.case_files.tables.table import (
    SAMPLE_ROWS,
    FileTable,
    HeaderHints,
    Record,
)
from casegraph.core.names import name_key
from casegraph.errors import InvalidInputError, did_you_mean

_NO_RESULT = Unreadable(
    "is a formula with no saved result. Open the workbook in a spreadsheet program and save it."
)
_ESCAPED_CONTROL = re.compile(r"_x(?P<code>00[01][0-9A-Fa-f])_")
"""How xlsx writes a control character, such as `_x000D_` for a carriage return."""
_ZERO_PADDING = re.compile("00+")
"""A number format that shows 42 as 00042."""
_ROWS_AT_ONCE = 64
"""Silencing warnings is costly, so it is done for this many rows at a time. By judgement."""
# openpyxl's codes for a cell's `data_type`.
_FORMULA = "f"
_NUMERIC = "n"


def read_workbook(
    path: File, sheet: str | None, header_row: int | None, hints: HeaderHints
) -> FileTable:
    with _workbook(path, results=False) as book:
        if sheet is None:
            title, notes = _likely_sheet(book, hints)
        else:
            title = _named_sheet(book, sheet)
            notes = []
        merges = merged_down(book[title])

    def grid() -> Iterator[Record]:
        return fill_merged(_grid(path, title), merges)

    table = table_from_grid(grid, header_row, hints, delimited=False)
    return replace(table, notes=[*notes, *table.notes])


@contextmanager
def _workbook(path: File, *, results: bool) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):
                book = load_workbook(file, read_only=True, data_only=results, keep_links=False)
            yield book
        except InvalidInputError:
            raise
        except Exception as error:
            # A damaged workbook surfaces as any error of zipfile, zlib, XML or openpyxl.
            raise InvalidInputError(
                f"this is not a readable xlsx workbook ({error}). "
                "If it is damaged or has a password, save it again as plain .xlsx. "
                "If it is another kind of file, pass --format."
            ) from error


def _likely_sheet(book: Any, hints: HeaderHints) -> tuple[str, list[str]]:
    """The only visible sheet with data, or else the only one with the expected columns.

    Returns its title, and a note if others were passed over.
    """
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    names = {sheet.title: _names_near_the_top(sheet) for sheet in visible}
    with_data = [title for title in names if names[title]]
    if not with_data:
        raise InvalidInputError("every visible sheet is empty. --sheet can name a hidden one.")
    if len(with_data) == 1:
        return with_data[0], []
    listed = ", ".join(map(repr, with_data))
    fitting = [title for title in with_data if names[title] & hints.expected]
    if len(fitting) != 1:
        raise InvalidInputError(f"several sheets hold data: {listed}. Pick one with --sheet.")
    [title] = fitting
    return title, [f"Of the sheets {listed}, only {title!r} is read. --sheet picks another."]


def _names_near_the_top(sheet: Any) -> set[str]:
    rows = (
        {name_key(str(cell.value)) for cell in row if cell.value is not None}
        for row in _rows(sheet)
    )
    return set().union(*islice(filter(None, rows), SAMPLE_ROWS))


def _named_sheet(book: Any, name: str) -> str:
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    for title in titles:
        if name_key(title) == name_key(name):
            return title
    if name.isdecimal() and 1 <= int(name) <= len(titles):
        return titles[int(name) - 1]
    listed = ", ".join(map(repr, titles))
    raise InvalidInputError(
        f"--sheet {name!r} matches no sheet.{did_you_mean(name, titles)} The sheets are {listed}."
    )


def _rows(sheet: Any) -> Iterator[Any]:
    # Some programs record a wrong size for the sheet, which would cut rows and columns off.
    sheet.reset_dimensions()
    rows = sheet.iter_rows()
    while True:
        # openpyxl warns of features that it would lose on saving, and nothing is saved here.
        with warnings.catch_warnings(action="ignore"):
            batch = list(islice(rows, _ROWS_AT_ONCE))
        if not batch:
            return
        yield from batch


def _grid(path: File, title: str) -> Iterator[Record]:
    """openpyxl gives formulas or their saved results, never both.

    So at the first formula the workbook is opened again, and the two are read side by side.
    """
    with ExitStack() as stack:

        def sheet_rows(*, results: bool) -> Iterator[Any]:
            book = stack.enter_context(_workbook(path, results=results))
            return _rows(book[title])

        saved_rows: Iterator[Any] | None = None
        for number, row in enumerate(sheet_rows(results=False), 1):
            if saved_rows is None and any(cell.data_type == _FORMULA for cell in row):
                saved_rows = islice(sheet_rows(results=True), number - 1, None)
            saved_row = row if saved_rows is None else next(saved_rows)
            cells = [_value(cell, saved) for cell, saved in zip(row, saved_row, strict=True)]
            yield Record("row", number, cells)


def _value(cell: Any, saved: Any) -> Any:
    value = saved.value
    if value is None:
        # A formula whose result is empty text is saved with the type of text.
        was_never_computed = cell.data_type == _FORMULA and saved.data_type == _NUMERIC
        return _NO_RESULT if was_never_computed else None
    if isinstance(value, str):
        return clean(_ESCAPED_CONTROL.sub(lambda match: chr(int(match["code"], 16)), value))
    if type(value) is int and value >= 0 and _ZERO_PADDING.fullmatch(saved.number_format):
        return str(value).zfill(len(saved.number_format))
    return clean(value)
