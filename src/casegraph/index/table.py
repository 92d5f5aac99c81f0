"""Texts and conditions in columns, ready to be scored."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import key_of
from casegraph.core.postings import Floats, Longs, Mask, Postings, Rows
from casegraph.core.terms import EXACT_IN_A_FLOAT, read
from casegraph.core.values import Conditions
from casegraph.index.grams import gram_postings

BUCKETS = 127


@dataclass(frozen=True)
class Column:
    """The rows that know one condition, each with its number (NaN for terms) and its count of terms."""

    rows: Rows
    numbers: Floats
    sizes: Rows


@dataclass(frozen=True)
class TextColumns:
    vectors: NDArray[np.float32]
    """Zero for a row without text."""
    grams: Postings
    sizes: Rows
    present: Mask


@dataclass(frozen=True)
class Sketch:
    """Coarse copies of a table, from which a large scene's scan bounds its scores."""

    codes: NDArray[np.uint8]
    """Each cell's bucket, or `BUCKETS` if it is no number."""
    edges: Floats
    vectors: NDArray[np.uint8]
    errors: NDArray[np.float32]
    """The length of each vector's rounding error."""
    bitmap_of: Rows
    """For each gram, its row in `bitmaps`, or -1 if it is rare."""
    bitmaps: NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Table:
    size: int
    terms: Postings
    names: Sequence[str]
    starts: Longs
    cells: Column
    """The columns of `names`, end to end."""
    text: TextColumns
    sketch: Sketch | None = None

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def columns(self) -> dict[str, Column]:
        cells, spans = self.cells, map(slice, self.starts.tolist(), self.starts[1:].tolist())
        return {
            name: Column(cells.rows[span], cells.numbers[span], cells.sizes[span])
            for name, span in zip(self.names, spans, strict=True)
        }


class TableBuilder:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._cells: dict[str, list[float]] = defaultdict(list)
        self._read: dict[tuple[str, str], tuple[float | None, list[int]]] = {}
        self._keys: list[int] = []
        self._rows: list[int] = []

    def add(self, text: str, conditions: Conditions, labels: Iterable[int] = ()) -> None:
        """`labels` are keys to find the row by, beside its terms."""
        row, keys = len(self._texts), list(labels)
        self._texts.append(text)
        for name, value in conditions.items():
            if (type(value) is float or type(value) is int) and abs(value) < EXACT_IN_A_FLOAT:
                self._cells[name] += row, value, 0
                continue
            # Words recur, and their text tells 1 from 1.0 and true.
            spelling = name, repr(value)
            if (known := self._read.get(spelling)) is None:
                number, terms = read(value)
                known = self._read[spelling] = number, [condition_key(name, term) for term in terms]
            self._cells[name] += row, np.nan if known[0] is None else known[0], len(known[1])
            keys += known[1]
        self._keys += keys
        self._rows += [row] * len(keys)

    def build(self, vectors: list[bytes]) -> Table:
        """`vectors`, end to end, are those of the rows that have text."""
        texts, names = self._texts, sorted(self._cells)
        starts = np.cumsum([0, *(len(self._cells[name]) // 3 for name in names)])
        triples = chain.from_iterable(self._cells[name] for name in names)
        flat = np.fromiter(triples, np.float64, 3 * starts[-1])
        cells = Column(flat[::3].astype(np.int32), flat[1::3].copy(), flat[2::3].astype(np.int32))
        terms = Postings.from_pairs(self._keys, self._rows)
        return Table(len(texts), terms, names, starts, cells, _text(texts, vectors))


def condition_key(name: str, term: str) -> int:
    return key_of("condition", name, term)


def _text(texts: list[str], packed: list[bytes]) -> TextColumns:
    flat = np.frombuffer(b"".join(packed), "<f4")
    has_text = np.array([bool(text) for text in texts])
    count = int(has_text.sum())
    vectors = flat.reshape(count, len(flat) // count if count else 0)
    if count < len(texts):
        vectors, given = np.zeros((len(texts), vectors.shape[1]), np.float32), vectors
        vectors[has_text] = given
    grams = gram_postings(texts)
    return TextColumns(
        vectors, grams, np.bincount(grams.rows, minlength=len(texts)).astype(np.int32), has_text
    )
