"""Cold files under a prefix on S3."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from casegraph.cold_storage.s3_errors import explained
from casegraph.core.environment import temporary_environment
from casegraph.core.guarding import Guard, Pace
from casegraph.errors import InvalidInputError, StoreUnavailableError
from casegraph.settings import Settings

T = TypeVar("T")
_SMALL_READ_BYTES = 2**20
"""Even a link of 5 Mbit/s brings this much within the default deadline of a read."""
_ATTEMPTS = 2
"""Of each request. By judgement: one retry mends a dropped connection, and more hide an outage."""
_DEFAULT_REGION = "us-east-1"
_URL_OPTIONS = {"endpoint_override", "scheme", "region"}
"""Those of Arrow's options that the URL may carry. None of them is a secret."""


class S3Folder:
    is_remote = True

    def __init__(self, url: str, settings: Settings, guard: Guard) -> None:
        parts = urlsplit(url)
        self._guard = guard
        self._settings = settings
        self._bucket = parts.netloc
        self._root = f"{parts.netloc}/{parts.path.strip('/')}".rstrip("/")
        self._url_options = dict(parse_qsl(parts.query))
        if not self._bucket or "@" in self._bucket or self._url_options.keys() - _URL_OPTIONS:
            raise InvalidInputError(
                "CASEGRAPH_COLD_URL is s3://BUCKET/PREFIX. Give the rest as "
                "CASEGRAPH_COLD_ENDPOINT, _COLD_REGION, _COLD_ACCESS_KEY and _COLD_SECRET_KEY."
            )

    @cached_property
    def _s3(self) -> Any:
        from pyarrow import fs

        settings = self._settings
        options = _client_options(settings) | self._url_options
        if bool(options["access_key"]) != bool(options["secret_key"]):
            raise InvalidInputError(
                "S3 has only one of its two keys. "
                "Set both CASEGRAPH_COLD_ACCESS_KEY and CASEGRAPH_COLD_SECRET_KEY, or neither."
            )
        connect = partial(
            fs.S3FileSystem,
            **options,
            connect_timeout=settings.bulk_timeout,
            request_timeout=settings.bulk_timeout,
            retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
        )
        if not options["access_key"]:
            return connect()
        # Before Arrow 21, making a client asks a metadata service for a region, even if given one.
        with temporary_environment(AWS_EC2_METADATA_DISABLED="true"):
            return connect()

    def locate(self, path: str) -> str:
        return f"s3://{self._root}/{path}"

    def put(self, path: str, data: bytes) -> None:
        def write() -> None:
            # Some servers would make the bucket, and so hide a mistake in its name.
            self._require_bucket()
            with self._s3.open_output_stream(f"{self._root}/{path}", compression=None) as stream:
                stream.write(data)

        self._call(path, write, "bulk")

    def open(self, path: str) -> Any:
        file = self._call(path, lambda: self._s3.open_input_file(f"{self._root}/{path}"), "read")

        def fetch(start: int, count: int) -> bytes:
            pace: Pace = "read" if count <= _SMALL_READ_BYTES else "bulk"
            # A server may answer other requests while it stalls on contents, so the ping reads too.
            first_byte = partial(file.read_at, 1, 0)
            data: bytes = self._call(path, lambda: file.read_at(count, start), pace, first_byte)
            return data

        return _RemoteFile(file.size(), fetch)

    def version(self, path: str) -> tuple[int, int]:
        def look() -> tuple[int, int]:
            found = self._s3.get_file_info(f"{self._root}/{path}")
            if not found.is_file:
                raise FileNotFoundError(path)
            return found.size, found.mtime_ns

        return self._call(path, look, "read")

    def list(self, folder: str) -> list[str]:
        from pyarrow import fs

        selector = fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True, recursive=True)

        def look() -> Any:
            found = self._s3.get_file_info(selector)
            if not found:
                self._require_bucket()
            return found

        found = self._call(folder, look, "bulk")
        return sorted(each.path.removeprefix(f"{self._root}/") for each in found if each.is_file)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call(path, lambda: self._s3.delete_file(f"{self._root}/{path}"), "write")

    def _require_bucket(self) -> None:
        """A missing bucket must pass neither for an empty one nor for the loss of a file."""
        from pyarrow import fs

        # Keys that are confined to a prefix may not ask about the bucket.
        with suppress(OSError):
            if self._s3.get_file_info(self._bucket).type == fs.FileType.NotFound:
                raise StoreUnavailableError(
                    f"The bucket s3://{self._bucket} does not exist. "
                    "Create it, or check CASEGRAPH_COLD_URL and CASEGRAPH_COLD_ENDPOINT."
                )

    def _call(
        self,
        path: str,
        work: Callable[[], T],
        pace: Pace,
        ping: Callable[[], object] | None = None,
    ) -> T:
        def run() -> T:
            try:
                return work()
            except FileNotFoundError:
                self._require_bucket()
                raise
            except OSError as error:
                raise StoreUnavailableError(
                    f"The cold store failed on {self.locate(path)}: {explained(error)}"
                ) from error

        s3 = self._s3  # Made here, so that making the client does not count against the deadline.
        if pace != "bulk":
            return self._guard.call(run, pace)
        return self._guard.call(run, pace, ping or partial(s3.get_file_info, f"{self._root}/ping"))


def _client_options(settings: Settings) -> dict[str, str | None]:
    """From the settings, or else from AWS's own environment variables."""
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    options = {
        "endpoint_override": settings.cold_endpoint or os.environ.get("AWS_ENDPOINT_URL"),
        "region": settings.cold_region or region or _DEFAULT_REGION,
        "access_key": settings.cold_access_key or os.environ.get("AWS_ACCESS_KEY_ID"),
    }
    if settings.cold_secret_key:
        # A session token in the environment belongs to another key.
        options["secret_key"] = settings.cold_secret_key.get_secret_value()
        options["session_token"] = None
    else:
        options["secret_key"] = os.environ.get("AWS_SECRET_ACCESS_KEY")
        options["session_token"] = os.environ.get("AWS_SESSION_TOKEN")
    # Arrow takes a blank key for a key, and would then not look for an IAM role.
    return {name: value or None for name, value in options.items()}


class _RemoteFile(io.RawIOBase):
    """An object whose every read goes through `fetch`. Arrow's own file would have no deadline."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._fetch = fetch
        self._position = 0

    def size(self) -> int:
        return self._size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        remaining = self._size - self._position
        count = remaining if size < 0 else min(size, remaining)
        data = self._fetch(self._position, count) if count > 0 else b""
        self._position += len(data)
        return data
