"""Where cold files live: a local folder, or a prefix on S3. Paths are relative to it."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Protocol
from urllib.parse import urlsplit
from urllib.request import url2pathname

from casegraph.cold_storage.s3_folder import S3Folder
from casegraph.core.guarding import Guard
from casegraph.errors import ColdFileError, InvalidInputError, StoreUnavailableError
from casegraph.settings import Settings

_IN_USE_TRIES = 50
_IN_USE_PAUSE_SECONDS = 0.1
"""Five seconds in all, by judgement: readers and virus scanners hold a file only to read it."""
_CREATE_TRIES = 5
"""By judgement. Each fails only if another process deletes the folder at that very moment."""


class Folder(Protocol):
    is_remote: bool

    def locate(self, path: str) -> str:
        """The full name, for messages and for other tools."""

    def put(self, path: str, data: bytes) -> None:
        """Durably, and under its name only once it is whole."""

    def open(self, path: str) -> Any:
        """A binary file for random access, with a method `size`. Close it soon."""

    def version(self, path: str) -> tuple[int, int]:
        """Size and time of last change."""

    def list(self, folder: str) -> list[str]:
        """The files at any depth under it, in order."""

    def delete(self, path: str) -> None:
        """A file that is not there is no fault."""


class LocalFolder:
    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root = root

    def locate(self, path: str) -> str:
        return str(self._root / path)

    def put(self, path: str, data: bytes) -> None:
        unfinished = self._root / partial_path(path)
        self._root.mkdir(parents=True, exist_ok=True, mode=0o700)
        with _created(unfinished) as file:
            file.write(data)
            file.flush()
            _flush_to_disk(file.fileno())
        _once_closed(lambda: unfinished.replace(self._root / path))
        self._sync(path)

    def open(self, path: str) -> Any:
        import pyarrow

        return pyarrow.OSFile(self.locate(path))

    def version(self, path: str) -> tuple[int, int]:
        # Every recall of a cold episode comes here, and pathlib is slower.
        found = os.stat(f"{self._root}/{path}")  # noqa: PTH116
        return found.st_size, found.st_mtime_ns

    def list(self, folder: str) -> list[str]:
        walk = os.walk(self._root / folder, onerror=_raise_unless_gone)
        found = [Path(parent, name) for parent, _, names in walk for name in names]
        return sorted(file.relative_to(self._root).as_posix() for file in found)

    def delete(self, path: str) -> None:
        _once_closed(lambda: (self._root / path).unlink(missing_ok=True))
        # An empty folder's name would still tell of its scene.
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self._root / parent).rmdir()

    def _sync(self, path: str) -> None:
        """A new name is durable only once its folders are."""
        if os.name != "posix":
            return  # Windows cannot open a folder, and does not need to.
        for parent in Path(path).parents:
            descriptor = os.open(self._root / parent, os.O_RDONLY)
            try:
                _flush_to_disk(descriptor)
            finally:
                os.close(descriptor)


def partial_path(path: str) -> str:
    """Where a local file is written, until it is whole."""
    return str(PurePosixPath(path).with_suffix(".partial"))


def _flush_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves data in the drive's cache. Network drives can do no more than that.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _once_closed(change: Callable[[], object]) -> None:
    """Windows refuses to rename or delete a file while anyone has it open."""
    for _ in range(_IN_USE_TRIES):
        with suppress(PermissionError):
            change()
            return
        time.sleep(_IN_USE_PAUSE_SECONDS)
    change()


def _created(path: Path) -> BinaryIO:
    """Another process's `delete` may take the folder away while it is still empty."""
    for _ in range(_CREATE_TRIES):
        with suppress(FileNotFoundError):
            path.parent.mkdir(parents=True, exist_ok=True)
            return path.open("wb")
    return path.open("wb")


def _raise_unless_gone(error: OSError) -> None:
    """A folder that cannot be read must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error


def open_folder(settings: Settings, guard: Guard) -> Folder:
    url = settings.cold_url
    if url is None:
        return LocalFolder(settings.home / "cold")
    if url.startswith("s3://"):
        return S3Folder(url, settings, guard)
    if url.startswith("file://"):
        path = url2pathname(urlsplit(url).path)
    elif "://" in url:
        raise InvalidInputError("CASEGRAPH_COLD_URL is a folder, or s3://BUCKET/PREFIX.")
    else:
        path = url
    return LocalFolder(Path(path).expanduser().absolute())


def missing_file(folder: Folder, path: str) -> ColdFileError:
    return ColdFileError(
        f"The cold file {folder.locate(path)} is missing. "
        "Check CASEGRAPH_COLD_URL, restore the file from a backup, or `casegraph abandon` it."
    )


@contextmanager
def reaching(folder: Folder, path: str) -> Iterator[None]:
    """Names the file in whatever goes wrong with it."""
    try:
        yield
    except FileNotFoundError as error:
        raise missing_file(folder, path) from error
    except OSError as error:
        raise StoreUnavailableError(
            f"The cold store failed on {folder.locate(path)}: {error}"
        ) from error
