"""A table, and how its header is found among a sheet's or a text file's rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from statistics import median_high
from typing import Any

from casegraph.case_files.tables.cells import Unreadable, text_of
from casegraph.case_files.tables.numbers import parse_number
from casegraph.core.names import name_key
from casegraph.errors import InvalidInputError

SAMPLE_ROWS = 50
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Record:
    """One row's cleaned cells. A row with a `fault` cannot be matched to the header."""

    unit: str
    number: int
    cells: Sequence[Any]
    fault: str | None = None

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"

    @property
    def filled(self) -> list[Any]:
        return [cell for cell in self.cells if cell is not None]


@dataclass(frozen=True)
class HeaderHints:
    """The keys of names that mark the header: those that the user gave, and the usual ones."""

    named: frozenset[str] = frozenset()
    usual: frozenset[str] = frozenset()


@dataclass(frozen=True)
class FileTable:
    """Each call of `records` streams the rows again. `point_is_usual` is false where 1.234 may well mean 1234."""

    labels: Sequence[str]
    records: Callable[[], Iterator[Record]]
    notes: list[str] = field(default_factory=list)
    point_is_usual: bool = True
    summaries: frozenset[int] = frozenset()
    """Columns that repeat a field of a nested object under the object's own name."""

    @cached_property
    def header(self) -> list[str]:
        """A distinct name for each column: `load (1)` and `load (2)` for a repeated label, `column 3` for none."""
        counts, names = Counter(self.labels), dict[str, None]()
        for position, label in enumerate(self.labels, 1):
            name = base = label or f"column {position}"
            copy = 0
            while name in names or counts[name] > (name == label):
                copy += 1
                name = f"{base} ({copy})"
            names[name] = None
        return list(names)


def label_of(cell: Any) -> str:
    return "" if cell is None else " ".join(text_of(cell).split())


def table_from_grid(
    grid: Callable[[], Iterator[Record]],
    header_row: int | None,
    hints: HeaderHints,
    *,
    delimited: bool,
) -> FileTable:
    """Finds the header and skips what is above it. In `delimited` text a row of another width may have slipped."""
    rows = (record for record in grid() if record.filled or record.fault)
    sample = list(
        islice((record for record in rows if record.number >= (header_row or 1)), SAMPLE_ROWS)
    )
    if header_row is not None and (not sample or sample[0].number != header_row):
        raise InvalidInputError(
            f"--header-row {header_row} is empty, or is not the start of a row."
        )
    if not sample:
        raise InvalidInputError("the file is empty: it has no header and no rows.")
    head = sample[0] if header_row else _find_header(sample, hints)
    if head.fault:
        raise InvalidInputError(f"the header on {head.place} {head.fault}")
    width = max(
        _width(record)
        for record in ([head] if delimited else sample)
        if record.number >= head.number
    )
    labels = [label_of(cell) for cell in _padded(head.cells, width)]

    def records() -> Iterator[Record]:
        for record in grid():
            if record.number > head.number and (
                record.fault or any(cell is not None for cell in record.cells)
            ):
                cells = _padded(record.cells, width)
                if cells != _padded(head.cells, width):
                    fault = record.fault or _fault_of(record, width, delimited)
                    yield Record(record.unit, record.number, cells, fault)

    skipped = (
        f"The header is on {head.place}; what is above it is skipped. --header-row picks another."
    )
    return FileTable(labels, records, [] if head is sample[0] else [skipped])


def _find_header(sample: Sequence[Record], hints: HeaderHints) -> Record:
    usual_width = median_high(len(record.filled) for record in sample)
    first_wide = next(r for r in sample if r.fault or len(r.filled) * 2 > usual_width)

    def score(record: Record) -> tuple[int, bool]:
        names = {name_key(cell) for cell in record.cells if isinstance(cell, str)}
        known = len(names & (hints.named | hints.usual))
        # A row of data may hold a word such as "time" by chance, so one such word does not pass over a full row.
        by_chance = record.number > first_wide.number and known == 1 and not names & hints.named
        return 0 if by_chance else known, record is first_wide

    return max(sample, key=score)


def _fault_of(record: Record, width: int, delimited: bool) -> str | None:
    found = (
        len(record.cells) if delimited and len(record.cells) < width else max(_width(record), width)
    )
    if found != width:
        advice = (
            "Look for a lost, extra or unquoted separator or line break."
            if delimited
            else "Name the extra column."
        )
        return (
            f"has {found} {'cell' if found == 1 else 'cells'}, but the header has {width}. {advice}"
        )
    first = next(cell for cell in record.cells if cell is not None)
    if isinstance(first, str) and _TOTAL.fullmatch(first) and all(map(_is_sum, record.filled[1:])):
        return "looks like a row of totals. Delete it, or pass --skip-bad."
    return None


def _is_sum(cell: Any) -> bool:
    return isinstance(cell, Unreadable) or any(
        parse_number(text_of(cell), mark) is not None for mark in ".,"
    )


def _width(record: Record) -> int:
    return next(
        (i + 1 for i in reversed(range(len(record.cells))) if record.cells[i] is not None), 0
    )


def _padded(cells: Sequence[Any], width: int) -> list[Any]:
    return [*cells[:width], *[None] * (width - len(cells))]
