"""The hot index on disk: files of segments, and a checkpoint that says which episodes of them were
current at one sequence number. All of it is cache, and whatever is lost is read from the store."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.array_files import Format, Opened, Origin
from casegraph.core.cache_files.file_bytes import Identity, identity_of
from casegraph.index.hot_scene import HotScene
from casegraph.index.part import Part
from casegraph.index.segment import SEGMENT_FORMAT, Segment

_CHECKPOINT = "checkpoint"


@dataclass(frozen=True)
class SegmentFile:
    """One large segment, or the small ones of many scenes."""

    segments: Sequence[Segment]


@dataclass(frozen=True)
class SavedPart:
    file: str
    number: int
    alive: NDArray[np.uint8]
    """One bit for each episode."""
    first_seq: int
    last_seq: int


@dataclass(frozen=True)
class Checkpoint:
    """It holds no name and no text, so it outlives an erasure that takes one of its files."""

    seq: int
    parts: Sequence[SavedPart]


class Restored(NamedTuple):
    seq: int
    scenes: dict[str, HotScene]
    lost: list[tuple[int, int]]
    """The ranges of sequence numbers whose files have gone or are damaged."""


class _Place(NamedTuple):
    file: str
    number: int


_FILE_FORMAT = Format(SEGMENT_FORMAT, SegmentFile)
_CHECKPOINT_FORMAT = Format(SEGMENT_FORMAT, Checkpoint)


class IndexFolder:
    """`after_save` deletes a new file again if an erasure has overtaken it."""

    def __init__(self, folder: Path, after_save: Callable[[Path], None]) -> None:
        self.folder = folder
        self._after_save = after_save
        self._files: dict[str, Opened[SegmentFile]] = {}
        self._places: dict[Segment, _Place] = {}
        self._restored_from: Identity | None = None

    def has_changed(self) -> bool:
        """Whether there is a newer checkpoint, or a mapped file can no longer be trusted."""
        if identity_of(self.folder / _CHECKPOINT) != self._restored_from:
            return True
        return not all(opened.is_intact() for opened in self._files.values())

    def restore(self, known: Iterable[Part] = ()) -> Restored:
        """A part that is among the `known` is used again, with all that it has worked out."""
        self._restored_from = identity_of(self.folder / _CHECKPOINT)
        try:
            checkpoint = array_files.load(self.folder / _CHECKPOINT, _CHECKPOINT_FORMAT).value
        except array_files.DAMAGED:
            checkpoint = Checkpoint(0, ())
        self._open({saved.file for saved in checkpoint.parts})
        reusable = {part.segment: part for part in known}
        parts: dict[str, list[Part]] = defaultdict(list)
        lost = []
        for saved in checkpoint.parts:
            if saved.file not in self._files:
                lost.append((saved.first_seq, saved.last_seq))
                continue
            segment = self._files[saved.file].value.segments[saved.number]
            alive = np.unpackbits(saved.alive, count=len(segment)).view(bool)
            old = reusable.get(segment)
            is_same = old is not None and np.array_equal(old.alive, alive)
            parts[segment.scene].append(old if old and is_same else Part(segment, alive))
        scenes = {name: HotScene(each) for name, each in parts.items()}
        return Restored(checkpoint.seq, scenes, _joined(lost))

    def file_of(self, part: Part) -> str | None:
        place = self._places.get(part.segment)
        return place.file if place else None

    def episodes_in(self, file: str) -> int:
        return sum(map(len, self._files[file].value.segments))

    def save_segments(self, segments: Sequence[Segment]) -> Sequence[Segment]:
        """Write one file, and return its segments as they are read from there."""
        name = uuid.uuid4().hex
        keys = np.concatenate([segment.catalog.key for segment in segments])
        array_files.save(self.folder / name, SegmentFile(segments), _FILE_FORMAT, Origin(keys))
        try:
            opened = array_files.load(self.folder / name, _FILE_FORMAT, mapped=True)
        finally:
            self._after_save(self.folder / name)
        self._hold(name, opened)
        return opened.value.segments

    def save_checkpoint(self, seq: int, scenes: Mapping[str, HotScene]) -> None:
        """Every part must have been saved. Files that no part needs are deleted."""
        parts = [self._saved(part) for scene in scenes.values() for part in scene.parts]
        checkpoint = Checkpoint(seq, parts)
        array_files.save(self.folder / _CHECKPOINT, checkpoint, _CHECKPOINT_FORMAT, Origin())
        needed = {_CHECKPOINT, *(part.file for part in parts)}
        for path in self.folder.iterdir():
            if path.name not in needed and path.suffix in ("", array_files.DRAFT):
                array_files.remove(path)

    def discard(self) -> None:
        """Give up a checkpoint that is of another history. The next one clears its files away."""
        array_files.remove(self.folder / _CHECKPOINT)
        self._restored_from = identity_of(self.folder / _CHECKPOINT)
        self._open(())

    def _saved(self, part: Part) -> SavedPart:
        place, seqs = self._places[part.segment], part.segment.catalog.seq[part.alive]
        alive = np.packbits(part.alive)
        return SavedPart(place.file, place.number, alive, int(seqs.min()), int(seqs.max()))

    def _open(self, names: Iterable[str]) -> None:
        held, self._files, self._places = self._files, {}, {}
        for name in names:
            if name in held and held[name].is_intact() and (self.folder / name).exists():
                self._hold(name, held[name])
                continue
            with suppress(*array_files.DAMAGED):
                self._hold(name, array_files.load(self.folder / name, _FILE_FORMAT, mapped=True))

    def _hold(self, name: str, opened: Opened[SegmentFile]) -> None:
        self._files[name] = opened
        for number, segment in enumerate(opened.value.segments):
            self._places[segment] = _Place(name, number)


def _joined(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Without overlaps, so that no page of the store is read twice."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if joined and first <= joined[-1][1] + 1:
            first, earlier_last = joined.pop()
            last = max(last, earlier_last)
        joined.append((first, last))
    return joined
