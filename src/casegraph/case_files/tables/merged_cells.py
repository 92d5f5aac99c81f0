"""A cell merged down several rows of a sheet belongs to each of them, though the file stores it once."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from openpyxl.utils import column_index_from_string

from casegraph.case_files.tables.table import Record

# From a merge's first row to the last row of each column, counted from 0, that is merged down from there.
Merges = dict[int, dict[int, int]]

_MERGE = re.compile(rb"<(?:\w+:)?mergeCell ref=[\"']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})[\"']")


def merged_down(sheet: Any) -> Merges:
    merges: Merges = {}
    # openpyxl's streaming mode leaves merges out, and its other mode holds the whole sheet in memory.
    with sheet._get_source() as source:
        tail = b""
        while chunk := source.read(2**20):
            for column, first, last in _MERGE.findall(tail + chunk):
                if first != last:
                    merges.setdefault(int(first), {})[
                        column_index_from_string(column.decode()) - 1
                    ] = int(last)
            tail = chunk[-100:]
    return merges


def fill_merged(records: Iterator[Record], merges: Merges) -> Iterator[Record]:
    """A row with no value of its own stays empty, so a case that is merged whole is not repeated."""
    spanning: dict[int, tuple[int, Any]] = {}
    for record in records:
        spanning = {column: span for column, span in spanning.items() if span[0] >= record.number}
        cells = list(record.cells)
        if spanning and record.filled:
            cells += [None] * (max(spanning) + 1 - len(cells))
            for column, (_, value) in spanning.items():
                cells[column] = value
        starting = merges.get(record.number, {})
        spanning |= {
            column: (last, cells[column])
            for column, last in starting.items()
            if column < len(cells)
        }
        yield replace(record, cells=cells)
