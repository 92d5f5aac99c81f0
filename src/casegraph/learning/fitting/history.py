"""A scene's whole history as one sparse table, read a block of examples at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from scipy import sparse

from casegraph.core.keys import hash_of
from casegraph.core.postings import Longs, Rows
from casegraph.learning.model.features import Features, Matrix, readings_of
from casegraph.learning.model.members.whole_history import (
    HASHED_COLUMNS,
    hashed_grams,
    hashed_terms,
)
from casegraph.learning.training_set import Example

_BLOCK = 4096
"""Examples. Each step works on one block, so that the table is never held twice."""
_MOST_WORDS = 1_500_000
"""Of all texts together: about 35 million grams, or 140 MB. Long texts are cut to fit."""
_FEWEST_WORDS = 12
"""Of one text, however many there are."""
_MOST_NUMBERS = 100
_FEWEST_HOLDERS = 2
"""A gram that one example holds says nothing of any other."""


@dataclass
class HashedTable:
    """Each example's hashed keys, weighed by rarity, in a row of length 1.

    The weights are applied to each product, so that the blocks need hold nothing but columns.
    """

    keys: Longs
    rarity: Matrix
    blocks: list[sparse.csr_array]
    """1 where an example holds a key. They all share one array of ones."""

    @cached_property
    def _lengths(self) -> Matrix:
        squares = np.concatenate([block @ self.rarity**2 for block in self.blocks])
        return np.where(squares > 0, np.sqrt(squares), 1)[:, None]

    def times(self, by_key: Matrix) -> Matrix:
        weighed = by_key * self.rarity[:, None]
        by_example: Matrix = np.vstack([block @ weighed for block in self.blocks])
        by_example /= self._lengths
        return by_example

    def transposed_times(self, by_example: Matrix) -> Matrix:
        scaled = by_example / self._lengths
        by_key = np.zeros((len(self.keys), scaled.shape[1]), np.float32)
        for start, block in zip(range(0, len(scaled), _BLOCK), self.blocks, strict=True):
            by_key += block.T @ scaled[start : start + _BLOCK]
        by_key *= self.rarity[:, None]
        return by_key


@dataclass
class History:
    """Everything but `most_words` is by example."""

    most_words: int
    causes: list[str]
    text_hashes: Longs
    grams: "HeldKeys"
    terms: "HeldKeys"
    dense: Matrix
    """The embedding, and then the commonest numbers."""

    @classmethod
    def read(cls, examples: Iterable[Example], count: int, features: Features) -> "History":
        most_words = max(_MOST_WORDS // count, _FEWEST_WORDS)
        causes: list[str] = []
        text_hashes: list[int] = []
        grams, terms = HeldKeys(), HeldKeys()
        width = features.embedding_width
        dense = np.zeros((count, width + len(features.scaled({}, _MOST_NUMBERS))), np.float32)
        for block in _blocks(examples):
            readings = [readings_of(example) for example in block]
            rows = dense[len(causes) :]
            causes += [example.cause for example in block]
            text_hashes += [hash_of(example.text.encode()) for example in block]
            grams.add([hashed_grams(example.text, most_words) for example in block])
            terms.add([hashed_terms(known) for known in readings])
            for row, example, known in zip(rows, block, readings, strict=False):
                vector = example.vector[:width]
                row[: len(vector)] = vector
                row[width:] = features.scaled(known, _MOST_NUMBERS)
            np.nan_to_num(rows[: len(block)], copy=False)
        return cls(most_words, causes, np.array(text_hashes), grams, terms, dense)


class HeldKeys:
    """The hashed keys of each example, until it is known which of them are worth a column."""

    def __init__(self) -> None:
        self._blocks: list[tuple[Rows, Rows]] = []
        self._holders = np.zeros(HASHED_COLUMNS, np.int64)

    def add(self, block: list[Longs]) -> None:
        keys = np.concatenate(block).astype(np.int32)
        self._holders += np.bincount(keys, minlength=HASHED_COLUMNS)
        self._blocks.append((keys, np.array([len(each) for each in block], np.int32)))

    def table(self, most_columns: int) -> HashedTable:
        """Of the commonest keys. It uses these up."""
        count = sum(len(sizes) for _, sizes in self._blocks)
        recurring = np.flatnonzero(self._holders >= _FEWEST_HOLDERS)
        commonest = np.argsort(-self._holders[recurring], kind="stable")[:most_columns]
        keys = np.sort(recurring[commonest])
        rarity = (1 + np.log(count / self._holders[keys])).astype(np.float32)
        column_of = np.full(HASHED_COLUMNS, -1, np.int32)
        column_of[keys] = np.arange(len(keys))
        ones = np.ones(max(len(held) for held, _ in self._blocks), np.float32)
        blocks = []
        while self._blocks:
            held, sizes = self._blocks.pop(0)
            rows, columns = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), column_of[held]
            rows, columns = rows[columns >= 0], columns[columns >= 0]
            block = sparse.csr_array((ones[: len(rows)], (rows, columns)), (len(sizes), len(keys)))
            block.data = ones[: block.nnz]
            blocks.append(block)
        return HashedTable(keys, rarity, blocks)


def _blocks(examples: Iterable[Example]) -> Iterator[list[Example]]:
    remaining = iter(examples)
    while block := list(islice(remaining, _BLOCK)):
        yield block
