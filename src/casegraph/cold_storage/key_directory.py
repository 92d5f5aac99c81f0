"""Which cold files may hold a key, so that a look-up need not search each of a thousand."""

import threading
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from casegraph.cold_storage.manifest import ColdFile
from casegraph.core.postings import Longs

_NUMBER_BITS = 7
_FILES_IN_A_GROUP = 2**_NUMBER_BITS
_MOST_UNLISTED = 16
"""Files that are searched one by one. By judgement: listing them sorts their whole group again."""
_LOOK_UPS_BEFORE_LISTING = 32
"""By judgement: a short command makes fewer, and would only wait for the listing."""
_KEYS_WORTH_A_LOOK_UP = 200
"""By judgement: a file is searched for so many more keys in the time that reaching it takes."""


class Candidates(NamedTuple):
    """A file, and the positions of the wanted keys that it may hold."""

    file: ColdFile
    positions: Longs


class _Group(NamedTuple):
    """Five bytes a key: its last 32 bits, in order, and its file's place in `files`."""

    files: tuple[str, ...]
    endings: NDArray[np.uint32]
    file_of: NDArray[np.uint8]

    def matches(self, endings: NDArray[np.uint32]) -> Iterator[tuple[str, int]]:
        """The id of each file that has one of these endings, and that ending's position."""
        starts = self.endings.searchsorted(endings, "left")
        found = np.flatnonzero(self.endings.take(starts, mode="clip") == endings)
        ends = self.endings.searchsorted(endings[found], "right")
        for position, start, end in zip(found.tolist(), starts[found], ends, strict=True):
            for number in set(self.file_of[start:end].tolist()):
                yield self.files[number], position


class _Listing(NamedTuple):
    groups: tuple[_Group, ...] = ()
    files: frozenset[str] = frozenset()

    @classmethod
    def of(cls, groups: Sequence[_Group]) -> "_Listing":
        return cls(tuple(groups), frozenset(id for group in groups for id in group.files))


class KeyDirectory:
    """A file's keys never change, so what is listed stays true. It is kept only in memory."""

    def __init__(self, keys_of: Callable[[ColdFile], Longs]) -> None:
        self._keys_of = keys_of
        self._listing = _Listing()
        self._look_ups = 0
        self._lock = threading.Lock()

    def narrowed(self, files: Sequence[ColdFile], keys: Longs) -> list[Candidates]:
        """All of these files that hold one of the keys, and a few that do not.

        Among millions, a long list of keys matches some ending in most files. So each file comes
        with its own few keys, and need not be searched for the rest.
        """
        self._look_ups += 1 + len(keys) // _KEYS_WORTH_A_LOOK_UP
        if self._look_ups > _LOOK_UPS_BEFORE_LISTING and self._lock.acquire(blocking=False):
            try:
                self._list(files)
            finally:
                self._lock.release()
        listing = self._listing
        # Keys are found several times sooner when they are looked for in order.
        by_key = keys.argsort()
        endings = keys.astype(np.uint32)
        by_ending = endings.argsort()
        matched: dict[str, list[int]] = defaultdict(list)
        for group in listing.groups:
            for id, position in group.matches(endings[by_ending]):
                matched[id].append(position)
        found = []
        for file in files:
            if file.id not in listing.files:
                found.append(Candidates(file, by_key))
            elif file.id in matched:
                found.append(Candidates(file, by_ending[matched[file.id]]))
        return found

    def forget_replaced(self, live: Container[str]) -> None:
        """A group goes once most of its files have."""
        kept = []
        for group in self._listing.groups:
            if 2 * sum(id in live for id in group.files) > len(group.files):
                kept.append(group)
        self._listing = _Listing.of(kept)

    def _list(self, files: Sequence[ColdFile]) -> None:
        listing = self._listing
        if sum(file.id not in listing.files for file in files) <= _MOST_UNLISTED:
            return
        groups = [group for group in listing.groups if len(group.files) == _FILES_IN_A_GROUP]
        settled = _Listing.of(groups).files
        rest = [file for file in files if file.id not in settled]
        for start in range(0, len(rest), _FILES_IN_A_GROUP):
            groups.append(self._group(rest[start : start + _FILES_IN_A_GROUP]))
        self._listing = _Listing.of(groups)

    def _group(self, files: Sequence[ColdFile]) -> _Group:
        numbered = [
            self._keys_of(file).astype(np.uint32).astype(np.int64) << _NUMBER_BITS | number
            for number, file in enumerate(files)
        ]
        ordered = np.sort(np.concatenate(numbered))
        return _Group(
            files=tuple(file.id for file in files),
            endings=(ordered >> _NUMBER_BITS).astype(np.uint32),
            file_of=(ordered % _FILES_IN_A_GROUP).astype(np.uint8),
        )
