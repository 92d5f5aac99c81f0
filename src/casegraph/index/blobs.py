"""Many byte strings in two flat arrays, so that they can be mapped from a file."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from casegraph.core.postings import Longs


@dataclass(frozen=True)
class Blobs:
    data: NDArray[np.uint8]
    starts: Longs
    """One more than there are items, so that each ends where the next starts."""

    @classmethod
    def of(cls, items: Iterable[bytes]) -> "Blobs":
        listed = list(items)
        return cls(np.frombuffer(b"".join(listed), np.uint8), np.cumsum([0, *map(len, listed)]))

    def at(self, position: int) -> bytes:
        return self.data[self.starts[position] : self.starts[position + 1]].tobytes()

    def text_at(self, position: int) -> str:
        return self.at(position).decode()
