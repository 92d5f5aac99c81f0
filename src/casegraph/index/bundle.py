"""The search index of a few cold files, as one cache file. Cold storage decides which files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from casegraph.core.cache_files.array_files import Format, Origin
from casegraph.core.postings import Longs, Rows
from casegraph.index.part import Part
from casegraph.index.segment import SEGMENT_FORMAT, Segment, build_segment
from casegraph.stores.store import StoredEpisode

ColdPart = Part
"""Cold storage keeps these for the index, and reads nothing of one but its `count`."""


@dataclass(frozen=True)
class Source:
    """A file as it stood when it was bundled. Its dead rows were left out."""

    id: str
    version: tuple[int, ...]
    dead_rows: Longs


@dataclass(frozen=True)
class Bundle:
    sources: Sequence[Source]
    source_of: Rows
    row_in_source: Rows
    _segment: Segment

    @classmethod
    def of(cls, files: Sequence[tuple[Source, Sequence[StoredEpisode]]]) -> "Bundle":
        """From each file with all of its rows. They are of one scene and one embedder."""
        found = []
        for number, (source, episodes) in enumerate(files):
            dead = set(source.dead_rows.tolist())
            found += [(e.id, number, row, e) for row, e in enumerate(episodes) if row not in dead]
        # A segment's episodes are in order of id.
        _, numbers, rows, live = zip(*sorted(found), strict=True)
        sources = [source for source, _ in files]
        return cls(
            sources, np.array(numbers, np.int32), np.array(rows, np.int32), build_segment(live)
        )

    def __len__(self) -> int:
        return len(self.source_of)

    @property
    def origin(self) -> Origin:
        return Origin(self._segment.catalog.key, [source.id for source in self.sources])

    def part(
        self, dead_rows: Mapping[str, Sequence[int]], confirm: Callable[[Source], None]
    ) -> ColdPart:
        """`dead_rows` are each file's by now. `confirm` is called before a row is read."""
        alive = np.ones(len(self), bool)
        for number, source in enumerate(self.sources):
            dead = dead_rows[source.id]
            if len(dead) > len(source.dead_rows):
                alive &= ~((self.source_of == number) & np.isin(self.row_in_source, dead))

        def before_reading(position: int) -> None:
            confirm(self.sources[self.source_of[position]])

        return Part(self._segment, alive, "cold", before_reading)


BUNDLE_FORMAT = Format(SEGMENT_FORMAT, Bundle)
