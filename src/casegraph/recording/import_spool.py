"""Where an import keeps its checked rows until it writes them."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from casegraph.core.scratch import writing_scratch
from casegraph.recording.import_rows import Packed
from casegraph.stores.store import NewEpisode

# One cold file is made of this many rows or bytes at most, which bounds the memory that it takes.
# Both are by judgement.
_COLD_ROWS = 32_768
_COLD_BYTES = 100_000_000


class SpoolPartition(NamedTuple):
    """The scene and month of rows that go straight to the cold tier."""

    scene: str
    year: int
    month: int


class _Chunk(NamedTuple):
    offset: int
    size: int
    rows: int


class Spool:
    """`file` must have no name. Then only this process writes it, so pickle is safe."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunks: dict[SpoolPartition | None, list[_Chunk]] = defaultdict(list)

    def add(self, partition: SpoolPartition | None, rows: Sequence[Packed]) -> None:
        """Rows for the hot store have no partition. All are added before any is read."""
        offset = self._file.tell()
        # Plain tuples are pickled several times faster than named ones.
        plain = [(place, tuple(new), *rest) for place, new, *rest in rows]
        with writing_scratch():
            pickle.dump(plain, self._file)
            self._file.flush()
        self._chunks[partition].append(_Chunk(offset, self._file.tell() - offset, len(rows)))

    def hot_batches(self) -> Iterator[list[Packed]]:
        """As they came in."""
        return map(self._load, self._chunks.get(None, ()))

    def cold_batches(self) -> Iterator[list[Packed]]:
        """Each partition's rows, in as few as fit."""
        for partition in filter(None, self._chunks):
            for group in _cold_files(self._chunks[partition]):
                yield [row for chunk in group for row in self._load(chunk)]

    def _load(self, chunk: _Chunk) -> list[Packed]:
        self._file.seek(chunk.offset)
        rows = pickle.load(self._file)
        return [Packed(place, NewEpisode._make(new), *rest) for place, new, *rest in rows]


def _cold_files(chunks: Sequence[_Chunk]) -> Iterator[list[_Chunk]]:
    group: list[_Chunk] = []
    rows = size = 0
    for chunk in chunks:
        if group and (rows + chunk.rows > _COLD_ROWS or size + chunk.size > _COLD_BYTES):
            yield group
            group = []
            rows = size = 0
        group.append(chunk)
        rows += chunk.rows
        size += chunk.size
    yield group
