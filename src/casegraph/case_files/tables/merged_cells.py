"""A cell merged down several rows of a sheet belongs to each, though the file stores it once."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from openpyxl.utils import column_index_from_string

from casegraph.case_files.tables.table import Record

Merges = dict[int, dict[int, int]]
"""By the row where merges start: the last row of each merged column. Columns count from 0."""

_MERGE = re.compile(rb"<(?:\w+:)?mergeCell ref=[\"']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})[\"']")
_CHUNK_BYTES = 2**20
_OVERLAP_BYTES = 100
"""Longer than one merge's tag, so that a tag that is cut between two chunks is still found."""


class _Span(NamedTuple):
    last_row: int
    value: Any


def merged_down(sheet: Any) -> Merges:
    """Searches the sheet's XML.

    openpyxl's streaming mode leaves merges out, and its other mode holds the whole sheet in memory.
    """
    merges: Merges = defaultdict(dict)
    with sheet._get_source() as source:
        tail = b""
        for chunk in iter(lambda: source.read(_CHUNK_BYTES), b""):
            for letters, first_row, last_row in _MERGE.findall(tail + chunk):
                if first_row != last_row:
                    column = column_index_from_string(letters.decode()) - 1
                    merges[int(first_row)][column] = int(last_row)
            tail = chunk[-_OVERLAP_BYTES:]
    return merges


def fill_merged(records: Iterator[Record], merges: Merges) -> Iterator[Record]:
    """A row with no value of its own stays empty, so a case that is merged whole comes once."""
    spans: dict[int, _Span] = {}
    for record in records:
        spans = {column: span for column, span in spans.items() if span.last_row >= record.number}
        cells = list(record.cells)
        if spans and record.filled:
            cells += [None] * (max(spans) + 1 - len(cells))
            for column, span in spans.items():
                cells[column] = span.value
        for column, last_row in merges.get(record.number, {}).items():
            if column < len(cells):
                spans[column] = _Span(last_row, cells[column])
        yield record._replace(cells=cells)
