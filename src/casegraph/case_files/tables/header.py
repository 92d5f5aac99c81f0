"""Finds the header among a sheet's or a text file's rows, and holds the other rows to it."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from statistics import median_high
from typing import Any

from casegraph.case_files.tables.cells import Unreadable, text_of
from casegraph.case_files.tables.numbers import is_number_with_either_mark
from casegraph.case_files.tables.table import SAMPLE_ROWS, FileTable, HeaderHints, Record, label_of
from casegraph.core.names import name_key
from casegraph.errors import InvalidInputError

_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


def table_from_grid(
    grid: Callable[[], Iterator[Record]],
    header_row: int | None,
    hints: HeaderHints,
    *,
    delimited: bool,
) -> FileTable:
    """Finds the header and skips what is above it.

    In `delimited` text, the cells of a row of another width may have slipped, so it is a bad row.
    """
    sample = _sample(grid(), header_row)
    top = sample[0]
    header = top if header_row else _find_header(sample, hints)
    if header.fault:
        raise InvalidInputError(f"the header on {header.place} {header.fault}")
    if delimited:
        width = _width(header)
    else:
        width = max(_width(record) for record in sample if record.number >= header.number)
    header_cells = _padded(header.cells, width)

    def records() -> Iterator[Record]:
        for record in grid():
            if record.number <= header.number or record.is_blank:
                continue
            cells = _padded(record.cells, width)
            # Files that were joined end to end repeat the header.
            if cells != header_cells:
                fault = record.fault or _fault_of(record, width, delimited)
                yield Record(record.unit, record.number, cells, fault)

    notes = []
    if header is not top:
        notes.append(
            f"The header is on {header.place}; what is above it is skipped. "
            "--header-row picks another."
        )
    return FileTable([label_of(cell) for cell in header_cells], records, notes)


def _sample(grid: Iterator[Record], header_row: int | None) -> list[Record]:
    """The first rows that are not blank, from `header_row` on. There is at least one."""
    start = header_row or 1
    rows = (record for record in grid if record.number >= start and not record.is_blank)
    sample = list(islice(rows, SAMPLE_ROWS))
    if header_row is not None and (not sample or sample[0].number != header_row):
        raise InvalidInputError(
            f"--header-row {header_row} is empty, or is not the start of a row."
        )
    if not sample:
        raise InvalidInputError("the file is empty: it has no header and no rows.")
    return sample


def _find_header(sample: Sequence[Record], hints: HeaderHints) -> Record:
    """The row with the most expected names, or else the first that is too wide to be a title."""
    usual_width = median_high(len(record.filled) for record in sample)
    first_wide = next(
        record for record in sample if record.fault or len(record.filled) > usual_width / 2
    )

    def score(record: Record) -> tuple[int, bool]:
        names = {name_key(cell) for cell in record.cells if isinstance(cell, str)}
        expected = len(names & hints.expected)
        # A row of data may hold one word such as "time" by chance. That does not make it the
        # header in place of a wide row above it.
        if record.number > first_wide.number and expected == 1 and not names & hints.named:
            expected = 0
        return expected, record is first_wide

    return max(sample, key=score)


def _fault_of(record: Record, width: int, delimited: bool) -> str | None:
    if delimited and len(record.cells) < width:
        return _wrong_width(len(record.cells), width, delimited)
    if _width(record) > width:
        return _wrong_width(_width(record), width, delimited)
    first, *others = record.filled
    if isinstance(first, str) and _TOTAL.fullmatch(first) and all(map(_may_be_a_sum, others)):
        return "looks like a row of totals. Delete it, or pass --skip-bad."
    return None


def _wrong_width(found: int, width: int, delimited: bool) -> str:
    if delimited:
        advice = "Look for a lost, extra or unquoted separator or line break."
    else:
        advice = "Name the extra column."
    cells = "cell" if found == 1 else "cells"
    return f"has {found} {cells}, but the header has {width}. {advice}"


def _may_be_a_sum(cell: Any) -> bool:
    return isinstance(cell, Unreadable) or is_number_with_either_mark(text_of(cell))


def _width(record: Record) -> int:
    """The number of cells, up to the last that is filled."""
    width = len(record.cells)
    while width and record.cells[width - 1] is None:
        width -= 1
    return width


def _padded(cells: Sequence[Any], width: int) -> list[Any]:
    padding = [None] * (width - len(cells))
    return [*cells[:width], *padding]
