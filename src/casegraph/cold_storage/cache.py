"""The local cache of what is derived from cold files. It may be deleted at any time."""

import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from casegraph.cold_storage.bundles import Bundle, Source, build_bundle
from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.manifest import ColdFile
from casegraph.errors import ColdFileError
from casegraph.recall import array_files
from casegraph.recall.postings import Postings
from casegraph.recall.scene_index import Part
from casegraph.recall.terms import decision_key, id_key, owner_key, scene_key

BUNDLE_ROWS = 32_768


class ColdCache:
    """`is_live` asks the store about a file, and `after_save` lets a save that raced an erasure be undone."""

    def __init__(
        self, folder: Path, files: ColdFiles, is_live: Callable[[str], bool], after_save: Callable[[], None]
    ) -> None:
        self._folder = folder
        self._files = files
        self._is_live = is_live
        self._after_save = after_save
        self._lock = threading.RLock()
        self._keys: dict[str, Postings] = {}
        self._bundles: dict[str, Bundle] = {}
        self._parts: dict[str, tuple[int, Part]] = {}

    def keys(self, file: ColdFile) -> Postings:
        """The file's rows, dead ones too, by the keys of their ids, owners and decisions."""
        if (found := self._keys.get(file.id)) is None:
            path = self._folder / "keys" / f"{file.id}-{_stamp()}"
            try:
                built: Postings = array_files.load(path)
            except array_files.DAMAGED:
                pairs = [
                    (key, row)
                    for row, (id, owner, decisions) in enumerate(self._files.names(file))
                    for key in (id_key(id), *map(decision_key, decisions), *([owner_key(owner)] if owner else []))
                ]
                keys, rows = zip(*pairs, strict=True)
                # Hashes tell nothing that a tombstone does not, so this save need not look out for an erasure.
                built = Postings.from_pairs(keys, rows)
                with suppress(OSError):
                    array_files.save(path, built)
            found = self._keys[file.id] = built
        return found

    def parts(self, scene: str, files: Sequence[ColdFile]) -> tuple[Part, ...]:
        """Parts that hold each live row of these files once. Which files share a bundle changes no answer."""
        with self._lock:
            left, chosen, prefix = {file.id: file for file in files}, {}, f"{scene_key(scene)}-{_stamp()}-"
            live = dict(left)
            for name, bundle in sorted(self._cached(prefix), key=lambda each: (-len(each[1].source_of), each[0])):
                if bundle.serves(left):
                    chosen[name] = bundle
                    for source in bundle.sources:
                        del left[source.id]
            fresh = [file for file in left.values() if file.live_rows]
            # Small bundles are folded into a new one of their size, so that a scene never has many.
            for name, bundle in reversed([*chosen.items()]):
                if len(bundle.source_of) <= min(sum(file.live_rows for file in fresh), BUNDLE_ROWS // 2):
                    fresh += [live[source.id] for source in chosen.pop(name).sources if live[source.id].live_rows]
                    self._drop(name)
            for group in _groups(fresh):
                name = prefix + uuid.uuid4().hex
                chosen[name] = self._saved(name, build_bundle(group, self._files))
            return tuple(part for name, bundle in chosen.items() if (part := self._part(name, bundle, live)).count)

    def purge(self, live: Mapping[str, ColdFile], *, drafts: bool) -> None:
        """Drop all that came from a file that is no longer live; with `drafts`, unfinished saves too."""
        for name, bundle in list(self._cached("")):
            if not all(source.id in live for source in bundle.sources):
                self._drop(name)
        for path in (self._folder / "keys").glob("*-*"):
            if path.name.partition("-")[0] not in live or not path.name.endswith(_stamp()):
                path.unlink(missing_ok=True)
        self._keys = {id: keys for id, keys in list(self._keys.items()) if id in live}
        for path in (self._folder / "bundles").glob("tmp*") if drafts else ():
            shutil.rmtree(path, ignore_errors=True)

    def _cached(self, prefix: str) -> Iterator[tuple[str, Bundle]]:
        for path in (self._folder / "bundles").glob(f"{prefix}*"):
            if path.name not in self._bundles and not path.name.startswith("tmp"):
                try:
                    if f"-{_stamp()}-" not in path.name:
                        raise ValueError("another version of casegraph made it")
                    self._bundles[path.name] = array_files.load(path)
                except array_files.DAMAGED:
                    self._drop(path.name)
        return ((name, bundle) for name, bundle in list(self._bundles.items()) if name.startswith(prefix))

    def _saved(self, name: str, bundle: Bundle) -> Bundle:
        with suppress(*array_files.DAMAGED):
            array_files.save(self._folder / "bundles" / name, bundle)
            bundle = array_files.load(self._folder / "bundles" / name)
        self._bundles[name] = bundle
        self._after_save()
        return bundle

    def _drop(self, name: str) -> None:
        self._bundles.pop(name, None)
        self._parts.pop(name, None)
        (self._folder / "bundles" / name).unlink(missing_ok=True)

    def _part(self, name: str, bundle: Bundle, live: Mapping[str, ColdFile]) -> Part:
        files = {source.id: live[source.id] for source in bundle.sources}
        state, held = hash(tuple(file.dead_rows for file in files.values())), self._parts.get(name)
        if held and held[0] == state:
            return held[1]

        def confirm(source: Source) -> None:
            try:
                self._files.confirm(files[source.id], source.version)
            except ColdFileError:
                # A file that was replaced after this reader began is no loss: the bundle holds what it held.
                if self._is_live(source.id):
                    raise

        part = Part(held[1].segment if held else bundle.segment(confirm), bundle.alive(live))
        if name in self._bundles:
            self._parts[name] = state, part
        return part


def _groups(files: Sequence[ColdFile]) -> Iterator[list[ColdFile]]:
    group: list[ColdFile] = []
    rows = size = 0
    for file in sorted(files, key=lambda file: (file.embedder, file.partition, file.id)):
        rows, size = rows + file.live_rows, size + file.size
        if group and (file.embedder != group[0].embedder or rows > BUNDLE_ROWS or size > 1 << 28):
            yield group
            group, rows, size = [], file.live_rows, file.size
        group.append(file)
    if group:
        yield group


def _stamp() -> str:
    return array_files.source_stamp("recall/*.py", "recall/compiled/sketching.py", "cold_storage/bundles.py")
