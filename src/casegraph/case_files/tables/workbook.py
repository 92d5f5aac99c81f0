"""One sheet of an xlsx workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook

from casegraph.case_files.tables.cells import Unreadable, clean
from casegraph.case_files.tables.merged_cells import fill_merged, merged_down
from casegraph.case_files.tables.table import (
    SAMPLE_ROWS,
    FileTable,
    HeaderHints,
    Record,
    table_from_grid,
)
from casegraph.core.names import name_key
from casegraph.errors import InvalidInputError, did_you_mean

_NO_RESULT = Unreadable(
    "is a formula with no saved result. Open the workbook in a spreadsheet program and save it."
)
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def read_workbook(
    path: Path, sheet: str | None, header_row: int | None, hints: HeaderHints
) -> FileTable:
    with _workbook(path, results=False) as book:
        title, notes = (
            _likely_sheet(book, hints) if sheet is None else (_named_sheet(book, sheet), [])
        )
        merges = merged_down(book[title])
    table = table_from_grid(
        lambda: fill_merged(_grid(path, title), merges), header_row, hints, delimited=False
    )
    return replace(table, notes=[*notes, *table.notes])


@contextmanager
def _workbook(path: Path, *, results: bool) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):
                book = load_workbook(file, read_only=True, data_only=results, keep_links=False)
            yield book
        except InvalidInputError:
            raise
        except (
            Exception
        ) as error:  # A damaged workbook surfaces as any error of zipfile, zlib, XML or openpyxl.
            raise InvalidInputError(
                f"this is not a readable xlsx workbook ({error}). If it is damaged or has a password, save it again "
                "as plain .xlsx. If it is another kind of file, pass --format."
            ) from error


def _likely_sheet(book: Any, hints: HeaderHints) -> tuple[str, list[str]]:
    """The only visible sheet with data, or else the only one with the expected columns; and a note on the others."""
    tops = {
        sheet.title: top
        for sheet in book.worksheets
        if sheet.sheet_state == "visible" and (top := _top(sheet))
    }
    if not tops:
        raise InvalidInputError("every visible sheet is empty. --sheet can name a hidden one.")
    if len(tops) == 1:
        return next(iter(tops)), []
    listed = ", ".join(map(repr, tops))
    fitting = [title for title, top in tops.items() if top & (hints.named | hints.usual)]
    if len(fitting) != 1:
        raise InvalidInputError(f"several sheets hold data: {listed}. Pick one with --sheet.")
    return fitting[0], [
        f"Of the sheets {listed}, only {fitting[0]!r} is read. --sheet picks another."
    ]


def _top(sheet: Any) -> set[str]:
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
            batch = list(islice(rows, 64))
        if not batch:
            return
        yield from batch


def _grid(path: Path, title: str) -> Iterator[Record]:
    """openpyxl gives formulas or their results, never both, so the results are opened at the first formula."""
    with ExitStack() as stack:
        results: Iterator[Any] | None = None
        for number, row in enumerate(
            _rows(stack.enter_context(_workbook(path, results=False))[title]), 1
        ):
            if results is None and any(cell.data_type == "f" for cell in row):
                results = islice(
                    _rows(stack.enter_context(_workbook(path, results=True))[title]),
                    number - 1,
                    None,
                )
            saved = row if results is None else next(results)
            yield Record("row", number, [_value(*pair) for pair in zip(row, saved, strict=True)])


def _value(cell: Any, saved: Any) -> Any:
    value = saved.value
    if value is None:
        return _NO_RESULT if cell.data_type == "f" and saved.data_type == "n" else None
    if isinstance(value, str):
        return clean(_ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value))
    if type(value) is int and value >= 0 and re.fullmatch("00+", saved.number_format):
        return str(value).zfill(len(saved.number_format))
    return clean(value)
