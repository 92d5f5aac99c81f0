"""Many byte strings in two flat arrays, so that they can be mapped from a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Offsets = NDArray[np.uint32] | NDArray[np.int64]


@dataclass(frozen=True)
class Blobs:
    data: NDArray[np.uint8]
    starts: Offsets
    """One more than there are items, so that each ends where the next starts."""

    @classmethod
    def of(cls, items: Iterable[bytes]) -> "Blobs":
        listed = list(items)
        return cls(np.frombuffer(b"".join(listed), np.uint8), offsets_of(listed))

    def at(self, position: int) -> bytes:
        return self.data[self.starts[position] : self.starts[position + 1]].tobytes()

    def text_at(self, position: int) -> str:
        return self.at(position).decode()


def offsets_of(items: Sequence[bytes]) -> Offsets:
    """Where each starts when they lie end to end, and where the last ends."""
    offsets = np.cumsum([0, *map(len, items)])
    return offsets.astype(np.uint32) if offsets[-1] <= np.iinfo(np.uint32).max else offsets
