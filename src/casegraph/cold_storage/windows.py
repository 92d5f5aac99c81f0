"""The raw windows of telemetry, in files beside the cold tier's. Each episode has its own folder.

A file is written before the transaction that names it, so a sweep could take it for an orphan.
A generation, counted in the hot store, prevents that. A writer puts the generation in the file's
name, and commits only if it is still the same. A sweep starts a new one before it looks at what
episodes name. So a file of an earlier generation that no episode names will never be named.
"""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from casegraph.cold_storage.folder import reaching
from casegraph.cold_storage.handover import Handover
from casegraph.cold_storage.manifest import tenant_folder
from casegraph.cold_storage.tier import ColdTier
from casegraph.core.keys import id_key
from casegraph.core.values import EPOCH, Clock
from casegraph.errors import ColdFileError, ConflictError, StoreUnavailableError
from casegraph.graph_model.signals import WindowRef
from casegraph.recording.draft import Draft
from casegraph.recording.windows import Fence, WindowFile
from casegraph.recording.writer import Writer
from casegraph.stores.store import Entry, Wanted
from casegraph.telemetry.window import Window

T = TypeVar("T")

GENERATION_KEY = "windows/generation"
WHOLE = "zip"
GONE = "gone"
"""An empty file, which says that the window has expired or was given up, and so is not lost."""

_WINDOW = r"/(?P<episode>[0-9a-f]{16})/(?P<id>[0-9a-f]{32})"
_PATH = re.compile(
    _WINDOW + r"-(?P<generation>\d+)-(?P<second>\d{1,11})-[0-9a-f]+\.(?P<suffix>zip|gone|partial)$"
)
_RANDOM_BYTES = 4
"""In a name, so that two writers of one window in one second never write one file."""


class Listed(NamedTuple):
    """One file. Of two copies of a window, the later sorts last."""

    episode_key: int
    id: str
    generation: int
    written: datetime
    suffix: str
    path: str


class Loaded(NamedTuple):
    window: Window
    data: bytes


class _UnreadableError(Exception):
    """A window is missing or damaged. A `ValueError` could also be that of a bad setting."""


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
    def __init__(self, writer: Writer, tier: ColdTier, clock: Clock) -> None:
        self.folder = tier.files.folder
        self._writer = writer
        self._tier = tier
        self._clock = clock
        self._root = windows_folder(writer.tenant)
        self._handover = Handover(writer.store, writer.tenant, self.folder)

    def keep(self, files: Sequence[WindowFile], commit: Callable[[Fence], T]) -> T:
        if not files:
            return commit(_Fence(None))
        self._tier.require_right_folder()
        try:
            while True:
                with suppress(_SweptMeanwhileError):
                    return commit(self._put_all(files))
        finally:
            # What cannot be tidied now is the sweep's, and must not hide how the write went.
            with suppress(StoreUnavailableError):
                self._tidy_up(files)

    def load(self, episode_id: str, reference: WindowRef) -> Window | None:
        loaded = self.checked(episode_id, reference)
        return loaded.window if loaded else None

    def checked(self, episode_id: str, reference: WindowRef) -> Loaded | None:
        """None if it is gone. One that is missing or damaged is a `ColdFileError`."""
        try:
            return self._checked(id_key(episode_id), reference.id)
        except _UnreadableError as error:
            raise self.fault(episode_id, reference, str(error)) from error

    def has_file(self, episode_id: str, reference: WindowRef) -> bool:
        """Whether this folder has the window, in any state, or the mark that it is gone."""
        return bool(self._copies(id_key(episode_id), reference.id))

    def fault(self, episode_id: str, reference: WindowRef, problem: str) -> ColdFileError:
        name = self.folder.locate(f"{self._folder_of(id_key(episode_id))}/{reference.id}")
        return ColdFileError(
            f"The telemetry {name} of episode {episode_id!r} {problem}. Check "
            "CASEGRAPH_COLD_URL, restore it from a backup, or `casegraph abandon` it."
        )

    def listing(self, episode_key: int | None = None) -> list[Listed]:
        """The files of one episode, or of the tenant, in order."""
        prefix = self._root if episode_key is None else self._folder_of(episode_key)
        with reaching(self.folder, prefix):
            matches = {path: _PATH.search(path) for path in self.folder.list(prefix)}
        return sorted(_listed(path, match) for path, match in matches.items() if match)

    def delete(self, files: Sequence[Listed]) -> int:
        if files:
            self._handover.require_own_folder()
        for file in files:
            with reaching(self.folder, file.path):
                self.folder.delete(file.path)
        return len(files)

    def give_up(self, episode_key: int, id: str) -> None:
        """The mark comes first, so that the window never looks lost."""
        self._handover.require_own_folder()
        copies = self._copies(episode_key, id)
        if not any(each.suffix == GONE for each in copies):
            self._put(episode_key, id, self._generation(), None)
        self.delete([each for each in copies if each.suffix == WHOLE])

    def abandon(self, name: str) -> bool:
        """Give up the window that an error named. False if this is no name of a window."""
        match = re.search(re.escape(self._root) + _WINDOW, name)
        if match is None:
            return False
        episode_key = int(match["episode"], 16)
        with suppress(_UnreadableError):
            if self._checked(episode_key, match["id"]):
                raise ConflictError(f"{name} is sound, so it is kept.")
        self.give_up(episode_key, match["id"])
        return True

    def start_generation(self, after: int) -> None:
        """From now on, no writer can commit a file of generation `after`, or of an earlier one."""

        def change(draft: Draft) -> None:
            if _generation_in(draft.snapshot.entries) <= after:
                draft.set(GENERATION_KEY, str(after + 1))

        self._writer.write(Wanted(entries=[GENERATION_KEY]), change)

    def _put_all(self, files: Sequence[WindowFile]) -> Fence:
        generation = self._generation()
        for file in self._not_erased(files):
            try:
                self._put(id_key(file.episode_id), file.id, generation, file.data)
            except ColdFileError:
                # A sweep or an erasure may take a file away while it is being written.
                if self._generation() == generation and self._not_erased([file]):
                    raise
                raise _SweptMeanwhileError from None
        return _Fence(generation)

    def _generation(self) -> int:
        wanted = Wanted(entries=[GENERATION_KEY])
        return _generation_in(self._writer.store.read(self._writer.tenant, wanted).entries)

    def _not_erased(self, files: Sequence[WindowFile]) -> list[WindowFile]:
        erased = self._tier.current().erased([id_key(file.episode_id) for file in files])
        return [file for file, is_erased in zip(files, erased, strict=True) if not is_erased]

    def _tidy_up(self, files: Sequence[WindowFile]) -> None:
        """A retry leaves a second copy, and an erasure may have looked before a file was there."""
        living = {file.episode_id for file in self._not_erased(files)}
        for episode_id in {file.episode_id for file in files}:
            listed = self.listing(id_key(episode_id))
            self.delete(spare_copies(listed) if episode_id in living else listed)

    def _checked(self, episode_key: int, id: str) -> Loaded | None:
        """Raises `_UnreadableError` with what is wrong."""
        from casegraph.telemetry.window_file import decode

        data = self._contents(episode_key, id)
        try:
            return None if data is None else Loaded(decode(data, id), data)
        except ValueError as error:
            raise _UnreadableError(f"is damaged: {error}") from error

    def _contents(self, episode_key: int, id: str) -> bytes | None:
        """A copy may be replaced between the listing and the read, so it looks until none is."""
        seen = None
        while True:
            copies = self._copies(episode_key, id)
            whole = [each.path for each in copies if each.suffix == WHOLE]
            if not whole and any(each.suffix == GONE for each in copies):
                return None
            if copies == seen:
                raise _UnreadableError("is missing")
            seen = copies
            if whole:
                with suppress(ColdFileError):
                    return self._read(whole[-1])

    def _read(self, path: str) -> bytes:
        with reaching(self.folder, path), self.folder.open(path) as file:
            return bytes(file.read())

    def _copies(self, episode_key: int, id: str) -> list[Listed]:
        return [each for each in self.listing(episode_key) if each.id == id]

    def _put(self, episode_key: int, id: str, generation: int, data: bytes | None) -> None:
        second = max(int(self._clock().timestamp()), 0)
        name = f"{id}-{generation}-{second}-{secrets.token_hex(_RANDOM_BYTES)}"
        path = f"{self._folder_of(episode_key)}/{name}.{GONE if data is None else WHOLE}"
        with reaching(self.folder, path):
            self.folder.put(path, data or b"")

    def _folder_of(self, episode_key: int) -> str:
        return f"{self._root}/{episode_key:016x}"


def windows_folder(tenant: str) -> str:
    return f"telemetry/{tenant_folder(tenant)}"


def spare_copies(listed: Sequence[Listed]) -> list[Listed]:
    """All but the latest copy of each window. Whoever asks, that one is never among them."""
    finished = [each for each in listed if each.suffix in (WHOLE, GONE)]
    latest = {(each.episode_key, each.id, each.suffix): each for each in finished}
    return [each for each in finished if each != latest[each.episode_key, each.id, each.suffix]]


def _listed(path: str, match: re.Match[str]) -> Listed:
    return Listed(
        episode_key=int(match["episode"], 16),
        id=match["id"],
        generation=int(match["generation"]),
        written=EPOCH + timedelta(seconds=int(match["second"])),
        suffix=match["suffix"],
        path=path,
    )


def _generation_in(entries: Mapping[str, Entry]) -> int:
    return int(entries[GENERATION_KEY].body) if GENERATION_KEY in entries else 0
