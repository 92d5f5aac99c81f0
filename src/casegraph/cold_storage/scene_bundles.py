"""One scene's bundles. A bundle is the index of several cold files, kept as one cache file."""

import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.manifest import ColdFile
from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.array_files import Format, Opened, Origin
from casegraph.core.workers import mapped
from casegraph.errors import ColdFileError, StoreUnavailableError
from casegraph.index.bundle import BUNDLE_FORMAT, Bundle, ColdPart, Source

T = TypeVar("T")
_Bundles = dict[Path, Opened[Bundle]]
_LiveFiles = Mapping[str, ColdFile]

BUNDLE_ROWS = 32_768
_BUNDLE_BYTES = 256 * 2**20
"""The most rows, and bytes of cold files, in a bundle. By judgement, as it is built in memory."""
_SMALL_BUNDLE_ROWS = BUNDLE_ROWS // 2
"""A larger bundle is not worth building again, as two of them would not fit in one."""


class SceneParts(NamedTuple):
    parts: tuple[ColdPart, ...]
    bundles: tuple[Opened[Bundle], ...]

    def is_intact(self) -> bool:
        return all(bundle.is_intact() for bundle in self.bundles)


class _KnownPart(NamedTuple):
    dead_rows_hash: int
    """Of the rows that were dead when the part was made."""
    part: ColdPart


class SceneBundles:
    def __init__(
        self,
        folder: Path,
        files: ColdFiles,
        is_live: Callable[[str], bool],
        after_save: Callable[[Path], None],
    ) -> None:
        self._folder = folder
        self._files = files
        self._is_live = is_live
        self._after_save = after_save
        self._lock = threading.Lock()
        self._opened: _Bundles = {}
        self._parts: dict[Path, _KnownPart] = {}

    def parts(self, files: Sequence[ColdFile]) -> SceneParts:
        """Each live row of these files, once. Which files share a bundle changes no answer."""
        live = {file.id: file for file in files}
        with self._lock:
            chosen, unbundled = self._cover(live)
            for bundle in mapped(_bundle_of, map(self._contents, _groups(unbundled))):
                path = self._folder / uuid.uuid4().hex
                chosen[path] = saved_if_possible(path, bundle, BUNDLE_FORMAT, bundle.origin)
                self._opened[path] = chosen[path]
                self._after_save(path)
            parts = [self._part(path, opened, live) for path, opened in chosen.items()]
            return SceneParts(tuple(part for part in parts if part.count), tuple(chosen.values()))

    def forget_replaced(self, live: _LiveFiles) -> None:
        """It takes no lock, so that neither a writer nor another scene waits for a build."""
        for path, opened in self._opened.copy().items():
            if not all(source.id in live for source in opened.value.sources):
                self._forget(path)

    def _cover(self, live: _LiveFiles) -> tuple[_Bundles, list[ColdFile]]:
        """The bundles to use, largest first, and the files that need a new one."""
        cached = self._cached()
        uncovered = dict(live)
        chosen: _Bundles = {}
        for path in sorted(cached, key=lambda path: (-len(cached[path].value), path)):
            bundle = cached[path].value
            if _serves(bundle, uncovered):
                chosen[path] = cached[path]
                for source in bundle.sources:
                    del uncovered[source.id]
        unbundled = [file for file in uncovered.values() if file.live_rows]

        # Small bundles are folded into a new one of their size, so that a scene never has many.
        for path in reversed(list(chosen)):
            bundle = chosen[path].value
            new_rows = sum(file.live_rows for file in unbundled)
            if len(bundle) <= min(new_rows, _SMALL_BUNDLE_ROWS):
                its_files = [live[source.id] for source in bundle.sources]
                unbundled += [file for file in its_files if file.live_rows]
                del chosen[path]
                array_files.remove(path)

        for path in cached.keys() - chosen.keys():
            self._forget(path)
        return chosen, unbundled

    def _cached(self) -> _Bundles:
        """Every sound bundle, whichever process built it."""
        for path, opened in self._opened.copy().items():
            if not opened.is_intact():
                self._forget(path)
        with suppress(OSError):
            for path in self._folder.iterdir():
                is_being_written = bool(path.suffix)
                if path in self._opened or is_being_written:
                    continue
                try:
                    self._opened[path] = array_files.load(path, BUNDLE_FORMAT)
                except array_files.DAMAGED:
                    array_files.remove(path)
        return self._opened.copy()

    def _contents(self, files: Sequence[ColdFile]) -> list[tuple[Source, bytes]]:
        contents = []
        for file in files:
            data = self._files.checked_bytes(file)
            dead_rows = np.array(file.dead_rows, np.int64)
            source = Source(file.id, self._files.sound_version(file), dead_rows)
            contents.append((source, data))
        return contents

    def _forget(self, path: Path) -> None:
        self._opened.pop(path, None)
        self._parts.pop(path, None)

    def _part(self, path: Path, opened: Opened[Bundle], live: _LiveFiles) -> ColdPart:
        bundle = opened.value
        files = {source.id: live[source.id] for source in bundle.sources}
        dead_rows = {id: file.dead_rows for id, file in files.items()}
        dead_rows_hash = hash(tuple(dead_rows.values()))
        known = self._parts.get(path)
        if known and known.dead_rows_hash == dead_rows_hash:
            return known.part

        def confirm(source: Source) -> None:
            if opened.was_overwritten():
                raise StoreUnavailableError(
                    f"The cache file {path} changed while in use. Try again."
                )
            try:
                self._files.confirm(files[source.id], source.version)
            except ColdFileError:
                # A file that was replaced after this reader began is no loss: the bundle has it.
                if self._is_live(source.id):
                    raise

        part = bundle.part(dead_rows, confirm)
        if path in self._opened:
            self._parts[path] = _KnownPart(dead_rows_hash, part)
        return part


def saved_if_possible(path: Path, value: T, format: Format[T], origin: Origin) -> Opened[T]:
    """A home that cannot be written to only costs the next process the same work."""
    try:
        array_files.save(path, value, format, origin)
        return array_files.load(path, format)
    except array_files.DAMAGED:
        return Opened(value)


def _bundle_of(contents: Sequence[tuple[Source, bytes]]) -> Bundle:
    from casegraph.cold_storage import parquet

    return Bundle.of([(source, parquet.decode(data)) for source, data in contents])


def _serves(bundle: Bundle, live: _LiveFiles) -> bool:
    """After a restore from backup, a row that was left out may be live again."""
    return all(
        source.id in live and live[source.id].dead.issuperset(source.dead_rows.tolist())
        for source in bundle.sources
    )


@dataclass
class _Group:
    """The files of a new bundle. They have one embedder, and fit within a bundle's limits."""

    embedder: str
    files: list[ColdFile] = field(default_factory=list)
    rows: int = 0
    size: int = 0

    def has_room_for(self, file: ColdFile) -> bool:
        fits = self.rows + file.live_rows <= BUNDLE_ROWS and self.size + file.size <= _BUNDLE_BYTES
        return fits and file.embedder == self.embedder

    def add(self, file: ColdFile) -> None:
        self.files.append(file)
        self.rows += file.live_rows
        self.size += file.size


def _groups(files: Sequence[ColdFile]) -> list[list[ColdFile]]:
    """Each file joins the first group with room, as a small bundle would be built again later."""
    groups: list[_Group] = []
    for file in sorted(files, key=lambda file: (file.embedder, file.partition, file.id)):
        group = next((each for each in groups if each.has_room_for(file)), None)
        if group is None:
            group = _Group(file.embedder)
            groups.append(group)
        group.add(file)
    return [group.files for group in groups]
