"""Reads and writes cold files, and holds each against the manifest."""

import hashlib
import math
import time
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from casegraph.cold_storage.folder import Folder, reaching
from casegraph.cold_storage.manifest import ColdFile
from casegraph.errors import ColdFileError, FormatVersionError
from casegraph.stores.store import StoredEpisode

T = TypeVar("T")
Version = tuple[int, ...]
"""A file's size and time of last change. Empty if they are not known."""

_REMOTE_RECHECK_SECONDS = 60
"""By judgement: a lost file is soon noticed, and few answers pay for a request to S3."""


class ColdRowNames(NamedTuple):
    """All by which a row can be looked up."""

    id: str
    owner: str | None
    later_decisions: list[str]


class Encoded(NamedTuple):
    """A file's bytes, and what its entry says of them."""

    data: bytes
    rows: int
    sha256: str
    embedder: str


def encoded(episodes: Sequence[StoredEpisode]) -> Encoded:
    """The bytes are decoded again, so a file that has their checksum is known to be readable."""
    from casegraph.cold_storage import parquet

    coded = parquet.with_codes(episodes)
    data = parquet.encode(coded)
    if parquet.decode_coded(data) != coded:
        raise ColdFileError("A new cold file did not read back as written, so it is not used.")
    embedder = next((each.embedder for each in episodes if each.vectors), "")
    return Encoded(data, len(episodes), hashlib.sha256(data).hexdigest(), embedder)


class _LastCheck(NamedTuple):
    version: Version
    at: float


class ColdFiles:
    """pyarrow is imported at first use, as a memory with a warm cache never needs it."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._sound: dict[str, _LastCheck] = {}

    def write(self, file: ColdFile, content: Encoded) -> ColdFile:
        """Write the pending file, read it back, and return its entry as it will be once live."""
        with reaching(self.folder, file.path):
            self.folder.put(file.path, content.data)
        written = file.changed(
            state="live",
            rows=content.rows,
            size=len(content.data),
            sha256=content.sha256,
            embedder=content.embedder,
        )
        self.checked_bytes(written)
        return written

    def exists(self, file: ColdFile) -> bool:
        with suppress(ColdFileError), reaching(self.folder, file.path):
            self.folder.version(file.path)
            return True
        return False

    def read(self, file: ColdFile) -> list[StoredEpisode]:
        """Every row, dead ones too."""
        from casegraph.cold_storage import parquet

        return parquet.decode(self.checked_bytes(file))

    def rows(self, file: ColdFile, rows: Sequence[int]) -> list[StoredEpisode]:
        from casegraph.cold_storage import parquet

        return self._partly(file, lambda source: parquet.decode(source, rows))

    def names(self, file: ColdFile) -> list[ColdRowNames]:
        from casegraph.cold_storage import parquet

        return [ColdRowNames(*row) for row in self._partly(file, parquet.decode_names)]

    def checked_bytes(self, file: ColdFile) -> bytes:
        with reaching(self.folder, file.path):
            version = self.folder.version(file.path)
            with self.folder.open(file.path) as source:
                data: bytes = source.read()
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise self._corrupt(file)
        self._sound[file.id] = _LastCheck(version, time.monotonic())
        return data

    def sound_version(self, file: ColdFile) -> Version:
        """The version at which this process last checked the file, if it remembers."""
        last = self._sound.get(file.id)
        return last.version if last else ()

    def forget_replaced(self, live: Container[str]) -> None:
        for id in self._sound.copy():
            if id not in live:
                self._sound.pop(id, None)

    def confirm(self, file: ColdFile, cached_at: Version) -> None:
        """A cache must not hide the loss of the file behind it. A changed one is checked again."""
        last = self._sound.get(file.id) or _LastCheck(cached_at, -math.inf)
        if self.folder.is_remote and time.monotonic() - last.at <= _REMOTE_RECHECK_SECONDS:
            return
        with reaching(self.folder, file.path):
            version = self.folder.version(file.path)
        if version == last.version:
            self._sound[file.id] = _LastCheck(version, time.monotonic())
        else:
            self.checked_bytes(file)

    def _partly(self, file: ColdFile, decode: Callable[[Any], T]) -> T:
        """A partial read rests on Parquet's page checksums. If it fails, a whole one tells why."""
        try:
            with self.folder.open(file.path) as source:
                if source.size() == file.size:
                    return decode(source)
        except (OSError, ValueError, LookupError, NotImplementedError, FormatVersionError):
            pass
        return decode(self.checked_bytes(file))

    def _corrupt(self, file: ColdFile) -> ColdFileError:
        name = self.folder.locate(file.path)
        return ColdFileError(
            f"The cold file {name} is corrupt: it does not match its checksum. "
            "Restore it from a backup, or `casegraph abandon` it."
        )
