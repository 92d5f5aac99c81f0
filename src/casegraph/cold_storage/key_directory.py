"""Which cold files may hold a key, so that a look-up need not search each of a thousand."""

import threading
from collections.abc import Callable, Container, Sequence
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


class _Group(NamedTuple):
    """Five bytes a key: its last 32 bits, in order, and its file's place in `files`."""

    files: tuple[str, ...]
    endings: NDArray[np.uint32]
    file_of: NDArray[np.uint8]

    def holders(self, endings: NDArray[np.uint32]) -> set[str]:
        starts = self.endings.searchsorted(endings, "left")
        ends = self.endings.searchsorted(endings, "right")
        found = np.flatnonzero(ends - starts).tolist()
        numbers = {each for at in found for each in self.file_of[starts[at] : ends[at]].tolist()}
        return {self.files[number] for number in numbers}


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

    def narrowed(self, files: Sequence[ColdFile], keys: Longs) -> list[ColdFile]:
        """All of these files that hold one of the keys, and a few that do not."""
        self._look_ups += 1
        if self._look_ups > _LOOK_UPS_BEFORE_LISTING and self._lock.acquire(blocking=False):
            try:
                self._list(files)
            finally:
                self._lock.release()
        listing = self._listing
        endings = np.sort(keys.astype(np.uint32))
        holders = {id for group in listing.groups for id in group.holders(endings)}
        return [file for file in files if file.id in holders or file.id not in listing.files]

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
