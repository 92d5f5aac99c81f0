"""The raw windows of telemetry, in files beside the cold tier's. Each episode has its own folder.

A file is written before the transaction that names it, so a sweep could take it for an orphan.
A generation, counted in the hot store, prevents that. A writer puts the generation in the file's
name, and commits only if it is still the same. A sweep starts a new one before it looks at what
episodes name. So a file of an earlier generation that no episode names will never be named.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from casegraph.cold_storage.folder import Folder, reaching
from casegraph.cold_storage.manifest import tenant_folder
from casegraph.core.keys import id_key
from casegraph.errors import ColdFileError
from casegraph.graph_model.signals import WindowRef
from casegraph.recording.draft import Draft
from casegraph.recording.windows import Fence, WindowFile
from casegraph.recording.writer import Writer
from casegraph.stores.store import Entry, Wanted
from casegraph.telemetry.window import Window

T = TypeVar("T")

GENERATION_KEY = "windows/generation"
WHOLE = "zip"
EXPIRED = "expired"
"""An empty file, which says that retention took the window, and so that it is not lost."""

_PATH = re.compile(r"/([0-9a-f]{16})/([0-9a-f]{32})-([0-9]+)\.(zip|expired|partial)$")


class Listed(NamedTuple):
    path: str
    episode_key: int
    id: str
    generation: int
    suffix: str


class _SweptMeanwhileError(Exception):
    """A sweep began after the files were written, and may delete them."""


@dataclass(frozen=True)
class _Fence:
    generation: int | None
    """None where no file was written."""

    @property
    def entries(self) -> Sequence[str]:
        return () if self.generation is None else (GENERATION_KEY,)

    def check(self, draft: Draft) -> None:
        if self.generation not in (None, _generation_in(draft.snapshot.entries)):
            raise _SweptMeanwhileError


class WindowFiles:
    def __init__(self, folder: Folder, writer: Writer) -> None:
        self.folder = folder
        self._writer = writer
        self._root = f"telemetry/{tenant_folder(writer.tenant)}"

    def keep(self, files: Sequence[WindowFile], commit: Callable[[Fence], T]) -> T:
        if not files:
            return commit(_Fence(None))
        while True:
            generation = self.generation()
            for file in files:
                self._put(id_key(file.episode_id), file.id, generation, file.data)
            try:
                return commit(_Fence(generation))
            except _SweptMeanwhileError:
                continue

    def load(self, episode_id: str, reference: WindowRef) -> Window | None:
        from casegraph.telemetry.window_file import decode

        data = self.contents(episode_id, reference)
        try:
            return None if data is None else decode(data, reference)
        except ValueError as error:
            raise self._unreadable(episode_id, reference, f"is damaged ({error})") from error

    def contents(self, episode_id: str, reference: WindowRef) -> bytes | None:
        """None if it has expired."""
        copies = [each for each in self.listing(id_key(episode_id)) if each.id == reference.id]
        whole = [each for each in copies if each.suffix == WHOLE]
        if whole:
            path = max(whole, key=lambda each: each.generation).path
            with reaching(self.folder, path), self.folder.open(path) as file:
                data: bytes = file.read()
            return data
        if any(each.suffix == EXPIRED for each in copies):
            return None
        raise self._unreadable(episode_id, reference, "is missing")

    def listing(self, episode_key: int | None = None) -> list[Listed]:
        """The files of one episode, or of the tenant."""
        prefix = self._root if episode_key is None else self._folder_of(episode_key)
        with reaching(self.folder, prefix):
            matches = {path: _PATH.search(path) for path in self.folder.list(prefix)}
        return [_listed(path, match) for path, match in matches.items() if match]

    def delete(self, file: Listed) -> None:
        with reaching(self.folder, file.path):
            self.folder.delete(file.path)

    def generation(self) -> int:
        wanted = Wanted(entries=[GENERATION_KEY])
        return _generation_in(self._writer.store.read(self._writer.tenant, wanted).entries)

    def _put(self, episode_key: int, id: str, generation: int, data: bytes | None) -> None:
        suffix = EXPIRED if data is None else WHOLE
        path = f"{self._folder_of(episode_key)}/{id}-{generation}.{suffix}"
        with reaching(self.folder, path):
            self.folder.put(path, data or b"")

    def _folder_of(self, episode_key: int) -> str:
        return f"{self._root}/{episode_key:016x}"

    def _unreadable(self, episode_id: str, reference: WindowRef, problem: str) -> ColdFileError:
        name = self.folder.locate(f"{self._folder_of(id_key(episode_id))}/{reference.id}-*")
        return ColdFileError(
            f"The telemetry {name} of episode {episode_id!r} {problem}. "
            "Check CASEGRAPH_COLD_URL, or restore the file from a backup."
        )


def _listed(path: str, match: re.Match[str]) -> Listed:
    episode_key, id, generation, suffix = match.groups()
    return Listed(path, int(episode_key, 16), id, int(generation), suffix)


def _generation_in(entries: Mapping[str, Entry]) -> int:
    return int(entries[GENERATION_KEY].body) if GENERATION_KEY in entries else 0
