"""An inverted index in three flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[np.int32]
Floats = NDArray[np.float64]
Longs = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Postings:
    """`rows[starts[i]:starts[i + 1]]` are the rows that hold `keys[i]`. Keys and each key's rows are in order."""

    keys: NDArray[np.int64]
    starts: NDArray[np.int64]
    rows: Rows

    @classmethod
    def from_sorted(cls, keys: NDArray[np.int64], rows: Rows) -> Self:
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]]) if len(keys) else np.zeros(0, np.int64)
        return cls(keys[starts], np.append(starts, len(keys)), rows)

    @classmethod
    def from_pairs(cls, keys: Sequence[int], rows: Sequence[int]) -> Self:
        """`rows` must not decrease."""
        flat = np.array(keys, np.int64)
        order = np.argsort(flat, kind="stable")
        return cls.from_sorted(flat[order], np.array(rows, np.int32)[order])

    def spans(self, keys: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where each key's rows start and end. A key that no row holds has an empty span."""
        wanted = np.asarray(keys, np.int64)
        return self.starts[self.keys.searchsorted(wanted)], self.starts[self.keys.searchsorted(wanted, "right")]

    def holding(self, key: int) -> Rows:
        start, end = self.spans([key])
        return self.rows[start[0] : end[0]]

    def total(self, keys: ArrayLike, weights: Floats, size: int) -> Floats:
        """For each row, the summed weights of the keys that it holds, added in the order of `keys`."""
        starts, ends = self.spans(keys)
        if not len(starts):
            return np.zeros(size)
        rows = np.concatenate([self.rows[start:end] for start, end in zip(starts, ends, strict=True)])
        return np.bincount(rows, np.repeat(weights, ends - starts), size).astype(np.float64, copy=False)
