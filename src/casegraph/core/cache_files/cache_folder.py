"""A tenant's cache folder as a whole. Each file in it says what it was derived from."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.array_files import CHECKED, DAMAGED, DRAFT, OtherFormatError
from casegraph.core.erasure import among
from casegraph.core.postings import Longs

LOCK = ".lock"
_PURGED = "erasures.purged"
"""The file that says which erasures the folder has been purged of."""


class CacheFolder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def drop_replaced(self, live: Container[str]) -> None:
        """Delete what came from a cold file that is no longer live, or cannot say."""
        for path in self._cache_files():
            if not _comes_from(path, live):
                array_files.remove(path)

    def drop_erased(self, erased: Longs, stamp: str) -> None:
        """Delete what came from an erased episode, and unfinished saves, which may have."""
        drafts = [path for path in self._everything() if path.suffix == DRAFT]
        removed = [array_files.remove(path) for path in [*drafts, *self.holding(erased)]]
        self._drop_leftovers()
        if all(removed):
            with suppress(OSError):
                (self.root / _PURGED).write_bytes(stamp.encode())

    def is_purged(self, stamp: str) -> bool:
        try:
            return (self.root / _PURGED).read_bytes() == stamp.encode()
        except OSError:
            return False

    def drop_if_stale(self, path: Path, live: Container[str], erased: Longs) -> None:
        if not _comes_from(path, live) or _may_hold(path, erased):
            array_files.remove(path)
            self._drop_leftovers()

    def holding(self, erased: Longs) -> list[Path]:
        """The files that came from one of these episodes, or cannot show that they did not."""
        return [path for path in self._cache_files() if _may_hold(path, erased)]

    def drop_damaged(self) -> list[Path]:
        """Read every file whole, and return those that were damaged."""
        damaged = []
        for path in self._cache_files():
            try:
                array_files.check(path)
            except (FileNotFoundError, OtherFormatError):
                array_files.remove(path)
            except DAMAGED:
                array_files.remove(path)
                damaged.append(path)
        return damaged

    def _drop_leftovers(self) -> None:
        """Folders in which only locks and notes remain."""
        for folder, _, names in os.walk(self.root, topdown=False):
            paths = [Path(folder, name) for name in names]
            if Path(folder) != self.root and all(path.suffix in (LOCK, CHECKED) for path in paths):
                with suppress(OSError):
                    for path in paths:
                        path.unlink()
                    Path(folder).rmdir()

    def _cache_files(self) -> list[Path]:
        return [
            path
            for path in self._everything()
            if path.suffix not in (LOCK, CHECKED, DRAFT) and path.name != _PURGED
        ]

    def _everything(self) -> Iterator[Path]:
        for folder, _, names in os.walk(self.root):
            yield from (Path(folder, name) for name in names)


def _comes_from(path: Path, live: Container[str]) -> bool:
    try:
        return all(id in live for id in array_files.cold_files_of(path))
    except DAMAGED:
        return False


def _may_hold(path: Path, erased: Longs) -> bool:
    try:
        return bool(len(erased) and among(array_files.episodes_of(path), erased).any())
    except FileNotFoundError:
        return False
    except DAMAGED:
        return True
