"""What an import asks of the cold tier, which lies above it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from casegraph.recording.import_rows import Packed
from casegraph.recording.windows import Fence
from casegraph.recording.writer import GivenVector
from casegraph.stores.store import NewEpisode


class ColdBatch(NamedTuple):
    """New episodes of one scene and month, which are to be one file."""

    rows: Sequence[Packed]
    episodes: Sequence[NewEpisode]
    """Those of the rows, with their causes under the names that they now go by."""
    given_vectors: Mapping[str, GivenVector]
    """By text."""


Commit = Callable[[Fence], bool]
"""Writes a batch's file and makes it live. It gives False if, by then, an id is taken or erased,
a cause has become an alias, or the embedder is another. After `OutOfMemoryError` nothing of it
is written."""

ToCold = Callable[[Iterable[ColdBatch]], Iterator[tuple[ColdBatch, Commit]]]
"""Prepares batches, a few ahead, and gives each back in its turn."""
