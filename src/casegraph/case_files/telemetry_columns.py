"""The columns of a table that name each case's telemetry.

Tickets have columns called Series, Logs or Component that hold other things. So a column counts
only if it names files, and `topology` and `component` only beside one that does.
"""

import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from casegraph.case_files.tables.cells import CellError, text_of
from casegraph.case_files.tables.table import SAMPLE_ROWS, FileTable
from casegraph.core.names import name_key

FILES = ("series", "logs", "traces")
ROLES = (*FILES, "topology", "component")

_FILE_NAME = re.compile(
    r"(?!\w+://)[^\n]*\.(csv|tsv|parquet|pq|arrow|feather|jsonl?|ndjson|log|txt|out|gz)(\.\d+)?",
    re.IGNORECASE,
)


def telemetry_columns(table: FileTable, taken: Collection[int]) -> dict[str, list[int]]:
    """The index of the free column that has each of `ROLES`, if there is one."""
    free = {
        name_key(label): index for index, label in enumerate(table.labels) if index not in taken
    }
    roles = [role for role in FILES if role in free and _names_files(table, free[role])]
    if roles:
        roles += [role for role in ROLES if role in free and role not in FILES]
    return {role: [free[role]] if role in roles else [] for role in ROLES}


def source_in(cell: Any) -> Any:
    """A path, or a list of paths or of calls, which a cell of text holds as JSON."""
    if isinstance(cell, list):
        return [source_in(each) for each in cell]
    text = text_of(cell)
    if not text.startswith("["):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise CellError("starts like a list, and is not valid JSON.") from None


def calls_in(cell: Any) -> Any:
    """A table that is made from JSON holds nested lists as one, so the pairs are made again."""
    names = source_in(cell)
    if not isinstance(cell, list) or not all(isinstance(name, str) for name in names):
        return names
    return [names[start : start + 2] for start in range(0, len(names), 2)]


def _names_files(table: FileTable, index: int) -> bool:
    cells = islice(_filled_cells(table, index), SAMPLE_ROWS)
    return any(_FILE_NAME.fullmatch(text_of(cell).strip("[]\"' ")) for cell in cells)


def _filled_cells(table: FileTable, index: int) -> Iterator[Any]:
    for record in table.records():
        cell = None if record.fault else record.cells[index]
        if cell is not None:
            yield from cell if isinstance(cell, list) else [cell]
