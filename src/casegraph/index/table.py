"""Texts and conditions in columns, ready to be scored."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats, Longs, Mask, Postings, Rows
from casegraph.core.terms import EXACT_IN_A_FLOAT, read
from casegraph.core.values import Conditions, ConditionValue
from casegraph.index.grams import gram_postings
from casegraph.index.packed_grams import PackedGrams
from casegraph.index.vector_columns import VectorColumns

BUCKETS = 63
"""For a column's numbers. With the code for no number, a byte each fills a register."""
_CELL_FIELDS = 3
_COUNTED_AT_A_TIME = 1 << 18
"""NumPy first copies what it counts, and this many fit in the processor's cache."""
SPAN = np.dtype([(name, np.int64) for name in ("length", "rows", "numbers", "sizes")])
"""How many cells a column has, and where it starts in each array of a table's `cells`."""


@dataclass(frozen=True)
class Column:
    """One condition: a cell for each row that knows it."""

    rows: Rows
    numbers: Floats
    """NaN for a cell that holds terms."""
    sizes: Rows
    """How many terms each holds."""


@dataclass(frozen=True)
class TextColumns:
    vectors: VectorColumns
    """Zero for a row without text."""
    grams: Postings | PackedGrams
    sizes: Rows
    """How many grams each row holds."""
    present: Mask
    """Whether each row has text."""


@dataclass(frozen=True)
class Sketch:
    """A coarse copy of a table's numbers, from which a large scene's scan bounds its scores."""

    codes: NDArray[np.uint8]
    """Each one's bucket, or `BUCKETS` if it is no number."""
    edges: Floats
    """Of each column's buckets."""


@dataclass(frozen=True, eq=False)
class Table:
    size: int
    terms: Postings
    names: Sequence[str]
    spans: Longs
    """For each name, the fields of a `SPAN`."""
    cells: Column
    """The columns of `names`. Those that have equal rows, numbers or sizes may share them."""
    text: TextColumns
    sketch: Sketch | None = None

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def columns(self) -> dict[str, Column]:
        cells = self.cells
        return {
            name: Column(
                cells.rows[rows : rows + length],
                cells.numbers[numbers : numbers + length],
                cells.sizes[sizes : sizes + length],
            )
            for name, (length, rows, numbers, sizes) in zip(
                self.names, self.spans.tolist(), strict=True
            )
        }

    def end_to_end(self, places: list[int] | slice = slice(None)) -> tuple[Column, Longs]:
        """The columns at these places, or all, with nothing shared, and where each starts."""
        lengths, rows, numbers, sizes = self.spans[places].T
        starts = np.cumsum(lengths) - lengths
        in_order = np.arange(lengths.sum())

        def cells_from(own_starts: Longs) -> Longs:
            found: Longs = in_order + np.repeat(own_starts - starts, lengths)
            return found

        cells = self.cells
        joined = Column(
            cells.rows[cells_from(rows)],
            cells.numbers[cells_from(numbers)],
            cells.sizes[cells_from(sizes)],
        )
        return joined, starts


class _Value(NamedTuple):
    number: float
    """NaN if it is terms."""
    keys: list[int]


class TableBuilder:
    def __init__(self) -> None:
        self._texts: list[str] = []
        # By name, each cell's row, number and size, end to end, which spares a tuple for each.
        self._cells: dict[str, list[float]] = defaultdict(list)
        self._values: dict[tuple[str, str], _Value] = {}
        self._keys: list[int] = []
        self._row_of_key: list[int] = []

    def add(self, text: str, conditions: Conditions, labels: Iterable[int] = ()) -> None:
        """`labels` are keys to find the row by, beside its terms."""
        row = len(self._texts)
        self._texts.append(text)
        keys = list(labels)
        for name, value in conditions.items():
            # Most values are plain numbers, which need no reading. A boolean is not one.
            if (type(value) is float or type(value) is int) and abs(value) < EXACT_IN_A_FLOAT:
                self._cells[name] += (row, value, 0)
            else:
                number, term_keys = self._read(name, value)
                self._cells[name] += (row, number, len(term_keys))
                keys += term_keys
        self._keys += keys
        self._row_of_key += [row] * len(keys)

    def build(self, vectors: list[bytes]) -> Table:
        """`vectors`, end to end, are those of the rows that have text."""
        names = sorted(self._cells)
        columns = [self._cells[name] for name in names]
        starts = np.cumsum([0, *(len(column) // _CELL_FIELDS for column in columns)])
        fields = np.fromiter(chain.from_iterable(columns), np.float64, _CELL_FIELDS * starts[-1])
        rows, numbers, sizes = fields.reshape(-1, _CELL_FIELDS).T
        return Table(
            size=len(self._texts),
            terms=Postings.from_pairs(self._keys, self._row_of_key),
            names=names,
            spans=np.column_stack([np.diff(starts), *[starts[:-1]] * _CELL_FIELDS]),
            cells=Column(rows.astype(np.int32), numbers.copy(), sizes.astype(np.int32)),
            text=_text_columns(self._texts, vectors),
        )

    def _read(self, name: str, value: ConditionValue) -> _Value:
        """Words recur, so each is read once. Its `repr` tells 1 from 1.0 and from true."""
        spelling = name, repr(value)
        known = self._values.get(spelling)
        if known is None:
            number, terms = read(value)
            keys = [condition_key(name, term) for term in terms]
            known = _Value(np.nan if number is None else number, keys)
            self._values[spelling] = known
        return known


def condition_key(name: str, term: str) -> int:
    return key_of("condition", name, term)


def _text_columns(texts: list[str], packed_vectors: list[bytes]) -> TextColumns:
    has_text = np.array([bool(text) for text in texts])
    grams = gram_postings(texts)
    return TextColumns(
        vectors=VectorColumns.of(_vectors_by_row(packed_vectors, has_text)),
        grams=grams,
        sizes=_counts(grams.rows, len(texts)),
        present=has_text,
    )


def _counts(rows: Rows, size: int) -> Rows:
    counts = np.zeros(size, np.int32)
    for start in range(0, len(rows), _COUNTED_AT_A_TIME):
        counts += np.bincount(rows[start : start + _COUNTED_AT_A_TIME], minlength=size)
    return counts


def _vectors_by_row(packed: list[bytes], has_text: Mask) -> NDArray[np.float32]:
    numbers = np.frombuffer(b"".join(packed), "<f4")
    count = int(has_text.sum())
    width = len(numbers) // count if count else 0
    given = numbers.reshape(count, width)
    if count == len(has_text):
        return given
    vectors = np.zeros((len(has_text), width), np.float32)
    vectors[has_text] = given
    return vectors
