"""A table, in the one shape that every format is read into."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from casegraph.case_files.tables.cells import text_of
from casegraph.core.batches import sized_batches

SAMPLE_ROWS = 50
"""How many rows are looked at to tell a file's layout. By judgement."""
# How much is taken together. By judgement: enough that most words repeat, and little to hold.
_BATCH_CELLS = 50_000
_BATCH_CHARACTERS = 4_000_000


class Record(NamedTuple):
    """One row's cleaned cells. A row with a `fault` cannot be matched to the header."""

    unit: str
    """What the file calls its rows, such as `line`."""
    number: int
    cells: Sequence[Any]
    fault: str | None = None
    vector: bytes = b""

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"

    @property
    def filled(self) -> list[Any]:
        return [cell for cell in self.cells if cell is not None]

    @property
    def is_blank(self) -> bool:
        return not self.fault and all(cell is None for cell in self.cells)


@dataclass(frozen=True)
class HeaderHints:
    """The keys of names that mark the header: those that the user gave, and the usual ones."""

    named: frozenset[str] = frozenset()
    usual: frozenset[str] = frozenset()

    @property
    def expected(self) -> frozenset[str]:
        return self.named | self.usual


@dataclass(frozen=True)
class FileTable:
    labels: Sequence[str]
    """The columns' names as the file gives them, which may be empty or repeated."""
    records: Callable[[], Iterator[Record]]
    """Each call streams the rows again."""
    notes: list[str] = field(default_factory=list)
    point_is_usual: bool = True
    """False where 1.234 may well mean 1234."""
    summaries: frozenset[int] = frozenset()
    """Columns that repeat a field of a nested object under the object's own name."""
    records_without_vectors: Callable[[], Iterator[Record]] | None = None
    """Quicker than `records`, in a file that has vectors."""

    def batches(self, *, with_vectors: bool) -> Iterator[list[Record]]:
        """The rows again. They are cut by characters too, as a cell may hold a whole log."""
        records = self.records if with_vectors else self.records_without_vectors or self.records
        most = max(1, _BATCH_CELLS // max(1, len(self.labels)))
        return sized_batches(records(), _characters, most_items=most, most_size=_BATCH_CHARACTERS)

    @cached_property
    def header(self) -> list[str]:
        """A distinct name for each column.

        A repeated label gives `load (1)` and `load (2)`, and an empty one gives `column 3`.
        """
        uses = Counter(self.labels)
        names: dict[str, None] = {}

        def is_free(name: str, own_label: str) -> bool:
            is_anothers_label = uses[name] > 1 if name == own_label else name in uses
            return name not in names and not is_anothers_label

        for position, label in enumerate(self.labels, 1):
            base = label or f"column {position}"
            name = base
            copy = 0
            while not is_free(name, label):
                copy += 1
                name = f"{base} ({copy})"
            names[name] = None
        return list(names)


def _characters(record: Record) -> int:
    return sum([len(cell) for cell in record.cells if type(cell) is str])


def label_of(cell: Any) -> str:
    return "" if cell is None else " ".join(text_of(cell).split())
