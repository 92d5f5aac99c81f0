"""The local cache of what is derived from cold files. It may be deleted at any time."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from casegraph.cold_storage.files import ColdFiles
from casegraph.cold_storage.key_directory import KeyDirectory
from casegraph.cold_storage.manifest import ColdFile
from casegraph.cold_storage.scene_bundles import SceneBundles, SceneParts, saved_if_possible
from casegraph.core.cache_files import array_files
from casegraph.core.cache_files.array_files import Format, Opened, Origin
from casegraph.core.keys import decision_key, id_key, owner_key, scene_key
from casegraph.core.postings import Postings

_KEYS_FORMAT = Format(1, Postings)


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
        self._keys: dict[str, Opened[Postings]] = {}
        self.directory = KeyDirectory(lambda file: self.keys(file).keys)
        self._scenes: dict[int, SceneBundles] = {}
        """By the scene's key, so that the name of an erased scene is not kept."""

    def keys(self, file: ColdFile) -> Postings:
        """The file's rows, dead ones too, by the keys of their ids, owners and decisions."""
        found = self._keys.get(file.id)
        if found is None or not found.is_intact():
            found = self._keys[file.id] = self._load_keys(file)
        return found.value

    def parts(self, scene: str, files: Sequence[ColdFile]) -> SceneParts:
        """Each live row of the scene's files, once. It waits for no other scene's indexing."""
        key = scene_key(scene)
        if key not in self._scenes:
            folder = self._folder / "bundles" / str(key)
            bundles = SceneBundles(folder, self._files, self._is_live, self._after_save)
            # This is atomic, so threads that arrive together get the same lock.
            self._scenes.setdefault(key, bundles)
        return self._scenes[key].parts(files)

    def forget_replaced(self, live: Mapping[str, ColdFile]) -> None:
        """Let go of all in memory that came from a file that is no longer live."""
        for bundles in self._scenes.copy().values():
            bundles.forget_replaced(live)
        self.directory.forget_replaced(live)
        self._keys = {id: keys for id, keys in self._keys.copy().items() if id in live}

    def _load_keys(self, file: ColdFile) -> Opened[Postings]:
        path = self._folder / "keys" / file.id
        try:
            return array_files.load(path, _KEYS_FORMAT)
        except array_files.DAMAGED:
            # Hashes tell nothing that a tombstone does not, so the origin names no episode.
            origin = Origin((), [file.id])
            return saved_if_possible(path, self._read_keys(file), _KEYS_FORMAT, origin)

    def _read_keys(self, file: ColdFile) -> Postings:
        keys: list[int] = []
        rows: list[int] = []
        for row, names in enumerate(self._files.names(file)):
            own = [id_key(names.id), *map(decision_key, names.later_decisions)]
            if names.owner:
                own.append(owner_key(names.owner))
            keys += own
            rows += [row] * len(own)
        return Postings.from_pairs(keys, rows)
