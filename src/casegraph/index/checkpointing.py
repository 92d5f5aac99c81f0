"""Brings the hot index on disk up to date. It is the helper process's work."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from filelock import FileLock

from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.cache_folder import LOCK
from casegraph.index.checkpoint import IndexFolder
from casegraph.index.follower import Follower, OtherHistoryError, weight_of
from casegraph.index.hot_scene import HotScene
from casegraph.index.part import Part
from casegraph.index.segment import Segment, build_segment, by_embedder
from casegraph.stores.store import EpisodeStore, StoredEpisode

_FULL_SEGMENT = 16_384
"""Ordinary episodes. Each segment costs a search a little, and a lost one is built again whole."""
_MOST_WAITING = 2 * _FULL_SEGMENT
"""Episodes held in memory while the store is being read."""
_SHARED_FILE = 4096
"""Small segments share files of about this many episodes, so that many scenes need few files."""


def write_checkpoint(store: EpisodeStore, tenant: str, folder: IndexFolder) -> None:
    """It starts from the files and not from memory, so it saves nothing that was erased."""
    array_files.make_folder(folder.folder)
    with FileLock(folder.folder / f"writing{LOCK}"):
        try:
            _Checkpointer(store, tenant, folder).run()
        except OtherHistoryError:
            folder.discard()
            # If it fails from the start too, the index that reads the store will say why.
            with suppress(OtherHistoryError):
                _Checkpointer(store, tenant, folder).run()


class _Checkpointer:
    def __init__(self, store: EpisodeStore, tenant: str, folder: IndexFolder) -> None:
        self._folder = folder
        self._follower = Follower(store, tenant)

    def run(self) -> None:
        restored = self._folder.restore()
        self._follower.start_from(restored.seq, restored.scenes)
        for first, last in restored.lost:
            self._follower.read_again(first, last, self._save_if_many_wait)
        self._follower.catch_up(self._save_if_many_wait)
        self._save_waiting()
        self._folder.save_checkpoint(self._follower.seq, self._follower.scenes)

    def _save_if_many_wait(self) -> None:
        if self._follower.backlog >= _MOST_WAITING:
            self._save_waiting()

    def _save_waiting(self) -> None:
        """Index what waits, join small parts, and move what is left of mostly unused files."""
        kept: dict[str, list[Part]] = {}
        waiting: list[list[StoredEpisode]] = []
        for name, scene in self._follower.scenes.items():
            kept[name], episodes = _to_rebuild(scene)
            waiting += _segment_sized(episodes)
        wasteful = self._wasteful_files(part for parts in kept.values() for part in parts)
        moving = []
        for name, parts in kept.items():
            moving += [part for part in parts if self._folder.file_of(part) in wasteful]
            kept[name] = [part for part in parts if self._folder.file_of(part) not in wasteful]
        # One at a time, so that each is on disk before the next is built.
        built = (Part.whole(build_segment(group)) for group in waiting)
        for part in self._saved(chain(moving, built)):
            kept[part.segment.scene].append(part)
        self._follower.scenes = {
            name: HotScene(sorted(parts, key=lambda part: -part.count))
            for name, parts in kept.items()
        }
        self._follower.backlog = 0

    def _wasteful_files(self, parts: Iterable[Part]) -> set[str]:
        used: Counter[str] = Counter()
        for part in parts:
            used[self._folder.file_of(part) or ""] += len(part.segment)
        return {file for file, count in used.items() if 2 * count < self._folder.episodes_in(file)}

    def _saved(self, parts: Iterable[Part]) -> Iterator[Part]:
        for batch in _file_sized(parts):
            segments = self._folder.save_segments([part.segment for part in batch])
            for part, segment in zip(batch, segments, strict=True):
                yield replace(part, segment=segment)


def _to_rebuild(scene: HotScene) -> tuple[list[Part], list[StoredEpisode]]:
    """The parts that stay, largest first, and the episodes that need new segments."""
    kept, episodes = [], list(scene.pending.values())
    for part in scene.parts:
        if 2 * part.count < len(part.segment):
            episodes += part.current_episodes()
        else:
            kept.append(part)
    while kept and kept[-1].count <= len(episodes):
        if 2 * _weight(kept[-1].segment) > _FULL_SEGMENT:
            break
        episodes += kept.pop().current_episodes()
    return kept, episodes


def _segment_sized(episodes: Sequence[StoredEpisode]) -> Iterator[list[StoredEpisode]]:
    """In order of writing, so that a segment which is lost is one stretch of the store."""
    for group in by_embedder(sorted(episodes, key=lambda stored: stored.seq)):
        start = weight = 0
        for end, stored in enumerate(group, start=1):
            weight += weight_of(len(stored.record))
            if weight >= _FULL_SEGMENT or end == len(group):
                yield group[start:end]
                start, weight = end, 0


def _file_sized(parts: Iterable[Part]) -> Iterator[list[Part]]:
    batch: list[Part] = []
    weight = 0
    for part in parts:
        batch.append(part)
        weight += _weight(part.segment)
        if weight >= _SHARED_FILE:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _weight(segment: Segment) -> int:
    return weight_of(segment.record_bytes, len(segment))
