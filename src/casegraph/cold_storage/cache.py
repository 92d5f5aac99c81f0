"""The local cache of what is derived from cold files. It may be deleted at any time."""

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.manifest import ColdFile
from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.array_files import Format, Opened, Origin
from casegraph.core.keys import decision_key, id_key, owner_key, scene_key
from casegraph.core.postings import Postings
from casegraph.errors import ColdFileError, StoreUnavailableError
from casegraph.index.bundle import BUNDLE_FORMAT, Bundle, ColdPart, Source

T = TypeVar("T")

BUNDLE_ROWS = 32_768
_BUNDLE_BYTES = 1 << 28
"""Of the cold files in one bundle, which is built in memory."""
_KEYS_FORMAT = Format(1, Postings)


class SceneParts(NamedTuple):
    parts: tuple[ColdPart, ...]
    bundles: tuple[Opened[Bundle], ...]

    def is_intact(self) -> bool:
        return all(bundle.is_intact() for bundle in self.bundles)


class _KnownPart(NamedTuple):
    dead_rows: int
    """A hash of the rows that were dead when the part was made."""
    part: ColdPart


class ColdCache:
    """`is_live` asks the store about a file. `after_save` undoes a save that raced an erasure."""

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
        self._lock = threading.RLock()
        self._keys: dict[str, Opened[Postings]] = {}
        self._bundles: dict[Path, dict[Path, Opened[Bundle]]] = {}
        """By their scene's folder."""
        self._parts: dict[Path, _KnownPart] = {}

    def keys(self, file: ColdFile) -> Postings:
        """The file's rows, dead ones too, by the keys of their ids, owners and decisions."""
        found = self._keys.get(file.id)
        if found is None or not found.is_intact():
            path = self._folder / "keys" / file.id
            try:
                found = array_files.load(path, _KEYS_FORMAT)
            except array_files.DAMAGED:
                # Hashes tell nothing that a tombstone does not, so the origin names no episode.
                found = _saved(path, self._read_keys(file), _KEYS_FORMAT, Origin((), [file.id]))
            self._keys[file.id] = found
        return found.value

    def parts(self, scene: str, files: Sequence[ColdFile]) -> SceneParts:
        """Each live row of these files, once. Which files share a bundle changes no answer."""
        folder = self._folder / "bundles" / str(scene_key(scene))
        live = {file.id: file for file in files}
        with self._lock:
            chosen, fresh = self._cover(folder, live)
            for group in _groups(fresh):
                path, bundle = folder / uuid.uuid4().hex, self._bundle_of(group)
                chosen[path] = _saved(path, bundle, BUNDLE_FORMAT, bundle.origin)
                self._bundles[folder][path] = chosen[path]
                self._after_save(path)
            parts = [self._part(path, opened, live) for path, opened in chosen.items()]
            return SceneParts(tuple(part for part in parts if part.count), tuple(chosen.values()))

    def forget_replaced(self, live: Mapping[str, ColdFile]) -> None:
        """Let go of all in memory that came from a file that is no longer live."""
        for held in self._bundles.copy().values():
            for path, opened in held.copy().items():
                if not all(source.id in live for source in opened.value.sources):
                    self._forget(path)
        self._keys = {id: keys for id, keys in self._keys.copy().items() if id in live}

    def _bundle_of(self, files: Sequence[ColdFile]) -> Bundle:
        contents = []
        for file in files:
            episodes = self._files.read(file)
            dead_rows = np.array(file.dead_rows, np.int64)
            contents.append((Source(file.id, self._files.sound_version(file), dead_rows), episodes))
        return Bundle.of(contents)

    def _read_keys(self, file: ColdFile) -> Postings:
        keys: list[int] = []
        rows: list[int] = []
        for row, (id, owner, decisions) in enumerate(self._files.names(file)):
            own = [id_key(id), *map(decision_key, decisions)]
            if owner:
                own.append(owner_key(owner))
            keys += own
            rows += [row] * len(own)
        return Postings.from_pairs(keys, rows)

    def _cover(
        self, folder: Path, live: Mapping[str, ColdFile]
    ) -> tuple[dict[Path, Opened[Bundle]], list[ColdFile]]:
        """The bundles to use, largest first, and the files that need a new one."""
        left, chosen = dict(live), {}
        cached = self._cached(folder)
        for path in sorted(cached, key=lambda path: (-len(cached[path].value), path)):
            if _serves(cached[path].value, left):
                chosen[path] = cached[path]
                for source in cached[path].value.sources:
                    del left[source.id]
        fresh = [file for file in left.values() if file.live_rows]
        # Small bundles are folded into a new one of their size, so that a scene never has many.
        for path in reversed(list(chosen)):
            bundle = chosen[path].value
            if len(bundle) <= min(sum(file.live_rows for file in fresh), BUNDLE_ROWS // 2):
                fresh += [live[each.id] for each in bundle.sources if live[each.id].live_rows]
                del chosen[path]
                array_files.remove(path)
        for path in cached.keys() - chosen.keys():
            self._forget(path)
        return chosen, fresh

    def _cached(self, folder: Path) -> dict[Path, Opened[Bundle]]:
        held = self._bundles.setdefault(folder, {})
        for path, opened in held.copy().items():
            if not opened.is_intact():
                self._forget(path)
        with suppress(OSError):
            for path in folder.iterdir():
                if path in held or path.suffix:
                    continue
                try:
                    held[path] = array_files.load(path, BUNDLE_FORMAT)
                except array_files.DAMAGED:
                    array_files.remove(path)
        return held.copy()

    def _forget(self, path: Path) -> None:
        self._bundles[path.parent].pop(path, None)
        self._parts.pop(path, None)

    def _part(self, path: Path, opened: Opened[Bundle], live: Mapping[str, ColdFile]) -> ColdPart:
        bundle = opened.value
        files = {source.id: live[source.id] for source in bundle.sources}
        dead_rows = hash(tuple(file.dead_rows for file in files.values()))
        known = self._parts.get(path)
        if known and known.dead_rows == dead_rows:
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

        part = bundle.part({id: file.dead_rows for id, file in files.items()}, confirm)
        if path in self._bundles[path.parent]:
            self._parts[path] = _KnownPart(dead_rows, part)
        return part


def _serves(bundle: Bundle, live: Mapping[str, ColdFile]) -> bool:
    """After a restore from backup, a row that was left out may be live again."""
    return all(
        source.id in live and live[source.id].dead.issuperset(source.dead_rows.tolist())
        for source in bundle.sources
    )


def _saved(path: Path, value: T, format: Format[T], origin: Origin) -> Opened[T]:
    """A home that cannot be written to only costs the next process the same work."""
    try:
        array_files.save(path, value, format, origin)
        return array_files.load(path, format)
    except array_files.DAMAGED:
        return Opened(value)


def _groups(files: Sequence[ColdFile]) -> Iterator[list[ColdFile]]:
    group: list[ColdFile] = []
    rows = size = 0
    for file in sorted(files, key=lambda file: (file.embedder, file.partition, file.id)):
        rows, size = rows + file.live_rows, size + file.size
        if group and (
            file.embedder != group[0].embedder or rows > BUNDLE_ROWS or size > _BUNDLE_BYTES
        ):
            yield group
            group, rows, size = [], file.live_rows, file.size
        group.append(file)
    if group:
        yield group
