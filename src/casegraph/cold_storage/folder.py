"""Where cold files live: a local folder, or a prefix on S3. Paths are relative to it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Protocol
from urllib.parse import parse_qsl, urlsplit
from urllib.request import url2pathname

from casegraph.errors import ColdFileError, InvalidInputError, StoreUnavailableError
from casegraph.settings import Settings


class Folder(Protocol):
    is_remote: bool

    def locate(self, path: str) -> str:
        """The full name, for messages and for other tools."""

    def put(self, path: str, data: bytes) -> None:
        """Durably, and under its name only once it is whole."""

    def open(self, path: str) -> Any:
        """An Arrow file, for random access."""

    def version(self, path: str) -> tuple[int, int]:
        """Size and time of last change."""

    def list(self, folder: str) -> list[str]: ...

    def delete(self, path: str) -> None:
        """A file that is not there is no fault."""


class LocalFolder:
    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root = root

    def locate(self, path: str) -> str:
        return str(self._root / path)

    def put(self, path: str, data: bytes) -> None:
        target = self._root / path
        self._root.mkdir(parents=True, exist_ok=True, mode=0o700)
        with _created(target.with_suffix(".partial")) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(target)
        self._sync(path)

    def open(self, path: str) -> Any:
        import pyarrow

        return pyarrow.OSFile(self.locate(path))

    def version(self, path: str) -> tuple[int, int]:
        found = os.stat(f"{self._root}/{path}")  # noqa: PTH116  (every recall of a cold episode comes here)
        return found.st_size, found.st_mtime_ns

    def list(self, folder: str) -> list[str]:
        walk = os.walk(self._root / folder, onerror=_raise_unless_gone)
        found = [Path(parent, name) for parent, _, names in walk for name in names]
        return sorted(file.relative_to(self._root).as_posix() for file in found)

    def delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)
        # An empty folder's name would still tell of its scene.
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self._root / parent).rmdir()

    def _sync(self, path: str) -> None:
        """A new name is durable only once its folders are. Windows cannot open a folder, and does not need to."""
        for parent in Path(path).parents if os.name == "posix" else ():
            descriptor = os.open(self._root / parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _created(path: Path) -> BinaryIO:
    """Another process's `delete` may take the folder away while it is still empty."""
    for _ in range(5):
        with suppress(FileNotFoundError):
            path.parent.mkdir(parents=True, exist_ok=True)
            return path.open("wb")
    return path.open("wb")


def _raise_unless_gone(error: OSError) -> None:
    """A folder that cannot be read must not pass for an empty one."""
    if not isinstance(error, FileNotFoundError):
        raise error


class S3Folder:
    is_remote = True

    def __init__(self, url: str, settings: Settings) -> None:
        parts = urlsplit(url)
        self._root = f"{parts.netloc}/{parts.path.strip('/')}".rstrip("/")
        self._query, self._settings = dict(parse_qsl(parts.query)), settings
        if "@" in parts.netloc or not parts.netloc or self._query.keys() - {"endpoint_override", "scheme", "region"}:
            raise InvalidInputError(
                "CASEGRAPH_COLD_URL is s3://BUCKET/PREFIX. Give the rest as CASEGRAPH_COLD_ENDPOINT, _COLD_REGION, "
                "_COLD_ACCESS_KEY and _COLD_SECRET_KEY."
            )

    @cached_property
    def _s3(self) -> Any:
        from pyarrow import fs

        settings, secret = self._settings, self._settings.cold_secret_key
        endpoint = settings.cold_endpoint or os.environ.get("AWS_ENDPOINT_URL")
        # With a region and keys given, the SDK has nothing to ask a metadata service for.
        options = {
            "endpoint_override": endpoint,
            "region": settings.cold_region
            or os.environ.get("AWS_REGION")
            or os.environ.get("AWS_DEFAULT_REGION")
            or "us-east-1",
            "access_key": settings.cold_access_key or os.environ.get("AWS_ACCESS_KEY_ID"),
            "secret_key": secret.get_secret_value() if secret else os.environ.get("AWS_SECRET_ACCESS_KEY"),
            "session_token": None if secret else os.environ.get("AWS_SESSION_TOKEN"),
        }
        if options["access_key"]:
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        waits = {"connect_timeout": settings.write_timeout, "request_timeout": settings.write_timeout}
        return fs.S3FileSystem(**options | self._query, **waits, retry_strategy=fs.AwsStandardS3RetryStrategy(2))

    def locate(self, path: str) -> str:
        return f"s3://{self._root}/{path}"

    def put(self, path: str, data: bytes) -> None:
        with self._s3.open_output_stream(f"{self._root}/{path}", compression=None) as stream:
            stream.write(data)

    def open(self, path: str) -> Any:
        return self._s3.open_input_file(f"{self._root}/{path}")

    def version(self, path: str) -> tuple[int, int]:
        found = self._s3.get_file_info(f"{self._root}/{path}")
        if not found.is_file:
            raise FileNotFoundError(path)
        return found.size, found.mtime_ns

    def list(self, folder: str) -> list[str]:
        from pyarrow import fs

        found = self._s3.get_file_info(fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True, recursive=True))
        return sorted(each.path.removeprefix(f"{self._root}/") for each in found if each.is_file)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._s3.delete_file(f"{self._root}/{path}")


def open_folder(settings: Settings) -> Folder:
    url = settings.cold_url
    if url is None:
        return LocalFolder(settings.home / "cold")
    if url.startswith("s3://"):
        return S3Folder(url, settings)
    if "://" in url and not url.startswith("file://"):
        raise InvalidInputError("CASEGRAPH_COLD_URL is a folder, or s3://BUCKET/PREFIX.")
    return LocalFolder(Path(url2pathname(urlsplit(url).path) if "://" in url else url).expanduser().absolute())


@contextmanager
def reaching(folder: Folder, path: str) -> Iterator[None]:
    """Names the file in whatever goes wrong with it."""
    try:
        yield
    except FileNotFoundError as error:
        advice = "Check CASEGRAPH_COLD_URL, or restore the file from a backup."
        raise ColdFileError(f"The cold file {folder.locate(path)} is missing. {advice}") from error
    except OSError as error:
        raise StoreUnavailableError(f"The cold store failed on {folder.locate(path)}: {error}") from error
