"""Texts and conditions in columns, ready to be scored."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from casegraph.graph_model.values import Conditions
from casegraph.recall.grams import gram_pairs
from casegraph.recall.postings import Floats, Mask, Postings, Rows
from casegraph.recall.terms import key_of, read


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
class Table:
    size: int
    terms: Postings
    columns: dict[str, Column]
    load_text: Callable[[], TextColumns]

    @cached_property
    def text(self) -> TextColumns:
        """Built at the first question with text, as listing and traversal need none of it."""
        return self.load_text()


class TableBuilder:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._cells: dict[str, list[tuple[int, float, int]]] = defaultdict(list)
        self._keys: list[int] = []
        self._rows: list[int] = []

    def add(self, text: str, conditions: Conditions, labels: Iterable[int] = ()) -> None:
        """`labels` are keys to find the row by, beside its terms."""
        row, keys = len(self._texts), list(labels)
        self._texts.append(text)
        for name, value in conditions.items():
            number, terms = read(value)
            self._cells[name].append((row, np.nan if number is None else number, len(terms)))
            keys += [condition_key(name, term) for term in terms]
        self._keys += keys
        self._rows += [row] * len(keys)

    def build(self, vectors: list[bytes]) -> Table:
        """`vectors`, end to end, are those of the rows that have text."""
        texts = self._texts
        columns = {name: _column(self._cells[name]) for name in sorted(self._cells)}
        return Table(len(texts), Postings.from_pairs(self._keys, self._rows), columns, lambda: _text(texts, vectors))


def condition_key(name: str, term: str) -> int:
    return key_of("condition", name, term)


def _column(cells: list[tuple[int, float, int]]) -> Column:
    rows, numbers, sizes = zip(*cells, strict=True)
    return Column(np.array(rows, np.int32), np.array(numbers, np.float64), np.array(sizes, np.int32))


def _text(texts: list[str], packed: list[bytes]) -> TextColumns:
    flat = np.frombuffer(b"".join(packed), "<f4")
    has_text = np.array([bool(text) for text in texts])
    count = int(has_text.sum())
    vectors = np.zeros((len(texts), len(flat) // count if count else 0), np.float32)
    vectors[has_text] = flat.reshape(count, vectors.shape[1])
    keys, rows = gram_pairs(texts)
    sizes = np.bincount(rows, minlength=len(texts)).astype(np.int32)
    return TextColumns(vectors, Postings.from_sorted(keys, rows), sizes, has_text)
