"""A bundle is the search index of a few cold files, kept in one cache file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.manifest import ColdFile
from casegraph.core.cache_files.array_files import Format, Origin
from casegraph.core.postings import Longs, Mask, Postings, Rows
from casegraph.index.segment import Catalog, Segment, build_segment
from casegraph.index.table import Column, Sketch, Table, TextColumns
from casegraph.stores.store import StoredEpisode

_SKETCHED_FROM = 8192


@dataclass(frozen=True)
class Blobs:
    data: NDArray[np.uint8]
    ends: Longs

    @classmethod
    def of(cls, items: Iterable[bytes]) -> Any:
        listed = list(items)
        return cls(np.frombuffer(b"".join(listed), np.uint8), np.cumsum([0, *map(len, listed)]))

    def at(self, position: int) -> bytes:
        return self.data[self.ends[position] : self.ends[position + 1]].tobytes()

    def __len__(self) -> int:
        return len(self.ends) - 1


@dataclass(frozen=True)
class Strings(Blobs):
    def __getitem__(self, position: int) -> str:
        return self.at(position).decode()


@dataclass(frozen=True)
class Source:
    """A file as it stood when it was bundled. Its dead rows were left out."""

    id: str
    version: tuple[int, ...]
    dead_rows: Longs


@dataclass(frozen=True)
class Bundle:
    scene: str
    embedder: str
    sources: Sequence[Source]
    source_of: Rows
    row_in_source: Rows
    records: Blobs
    catalog: Catalog
    terms: Postings
    names: Sequence[str]
    starts: Longs
    cells: Column
    sketch: Sketch | None
    text: TextColumns
    row_time: Longs
    episode_of: Rows

    @property
    def origin(self) -> Origin:
        return Origin(self.catalog.shuffle, [source.id for source in self.sources])

    def serves(self, live: Mapping[str, ColdFile]) -> bool:
        """After a restore from backup, a row that was left out may be live again."""
        return all(
            each.id in live and live[each.id].dead.issuperset(each.dead_rows.tolist())
            for each in self.sources
        )

    def alive(self, live: Mapping[str, ColdFile]) -> Mask:
        alive = np.ones(len(self.source_of), bool)
        for number, source in enumerate(self.sources):
            if len(dead := live[source.id].dead_rows) > len(source.dead_rows):
                alive &= ~((self.source_of == number) & np.isin(self.row_in_source, dead))
        return alive

    def segment(self, confirm: Callable[[Source], None]) -> Segment:
        first, text = self.catalog.first_row, self.text

        def stored(position: int) -> StoredEpisode:
            confirm(self.sources[self.source_of[position]])
            rows = slice(
                first[position], first[position + 1] if position + 1 < len(first) else None
            )
            vectors = text.vectors[rows][text.present[rows]].tobytes()
            return StoredEpisode(
                self.catalog.ids[position],
                self.scene,
                0,
                0,
                self.embedder,
                self.records.at(position),
                vectors,
            )

        table = Table(
            len(self.episode_of),
            self.terms,
            self.names,
            self.starts,
            self.cells,
            lambda: text,
            self.sketch,
        )
        return Segment(self.catalog, table, self.row_time, self.episode_of, stored, "cold")


BUNDLE_FORMAT = Format(1, Bundle, others=(Strings,))
"""Raise the number whenever the same episodes would give other columns."""


def build_bundle(files: Sequence[ColdFile], reader: ColdFiles) -> Bundle:
    found = sorted(
        (stored.id, number, row, stored)
        for number, file in enumerate(files)
        for row, stored in enumerate(reader.read(file))
        if row not in file.dead
    )
    ids, numbers, rows, episodes = zip(*found, strict=True)
    segment = build_segment(episodes)
    return Bundle(
        scene=files[0].partition.scene,
        embedder=files[0].embedder,
        sources=[
            Source(file.id, reader.sound_version(file), np.array(file.dead_rows, np.int64))
            for file in files
        ],
        source_of=np.array(numbers, np.int32),
        row_in_source=np.array(rows, np.int32),
        records=Blobs.of(stored.record for stored in episodes),
        catalog=replace(segment.catalog, ids=Strings.of(id.encode() for id in ids)),
        terms=segment.table.terms,
        names=segment.table.names,
        starts=segment.table.starts,
        cells=segment.table.cells,
        sketch=_sketch_of(segment.table),
        text=segment.table.text,
        row_time=segment.row_time,
        episode_of=segment.episode_of,
    )


def _sketch_of(table: Table) -> Sketch | None:
    """A small bundle's is quick to make when it is needed, and a small memory never needs one."""
    if table.size < _SKETCHED_FROM:
        return None
    from casegraph.index.kernels.sketching import sketch_of

    return sketch_of(table)
