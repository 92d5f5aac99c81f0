"""An inverted index in three flat arrays."""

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
    """`rows[starts[i]:starts[i + 1]]` are the rows that hold `keys[i]`. Both are in order."""

    keys: NDArray[np.int64]
    starts: NDArray[np.int64]
    rows: Rows

    @classmethod
    def from_pairs(cls, keys: ArrayLike, rows: ArrayLike) -> Self:
        """`rows` must not decrease."""
        flat = np.asarray(keys, np.int64)
        order = flat.argsort(kind="stable")
        flat = flat[order]
        # One more than there are keys, so that the last key's rows have an end.
        is_first = np.ones(len(flat) + 1, bool)
        is_first[1:-1] = flat[1:] != flat[:-1]
        starts = is_first.nonzero()[0]
        return cls(flat[starts[:-1]], starts, np.asarray(rows, np.int32)[order])

    @property
    def arrays(self) -> tuple[Longs, Longs, Rows]:
        return self.keys, self.starts, self.rows

    def spans(self, keys: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where each key's rows start and end. A key that no row holds has an empty span."""
        wanted = np.asarray(keys, np.int64)
        first = self.keys.searchsorted(wanted, "left")
        after_last = self.keys.searchsorted(wanted, "right")
        return self.starts[first], self.starts[after_last]

    def holding(self, key: int) -> Rows:
        (start,), (end,) = self.spans([key])
        return self.rows[start:end]

    def total(self, keys: ArrayLike, weights: Floats, size: int) -> Floats:
        """For each row, the sum of the weights of its keys, added in the order of `keys`."""
        starts, ends = self.spans(keys)
        if not len(starts):
            return np.zeros(size)
        rows = np.concatenate(
            [self.rows[start:end] for start, end in zip(starts, ends, strict=True)]
        )
        totals = np.bincount(rows, weights=np.repeat(weights, ends - starts), minlength=size)
        return totals.astype(np.float64, copy=False)
