"""Cold files under a prefix on S3."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from casegraph.errors import InvalidInputError, StoreUnavailableError
from casegraph.guarding import Guard, Pace
from casegraph.settings import Settings

T = TypeVar("T")


class S3Folder:
    is_remote = True

    def __init__(self, url: str, settings: Settings, guard: Guard) -> None:
        self._guard = guard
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
        waits = {"connect_timeout": settings.bulk_timeout, "request_timeout": settings.bulk_timeout}
        return fs.S3FileSystem(**options | self._query, **waits, retry_strategy=fs.AwsStandardS3RetryStrategy(2))

    def locate(self, path: str) -> str:
        return f"s3://{self._root}/{path}"

    def put(self, path: str, data: bytes) -> None:
        def write() -> None:
            with self._s3.open_output_stream(f"{self._root}/{path}", compression=None) as stream:
                stream.write(data)

        self._call(path, write, "bulk")

    def open(self, path: str) -> Any:
        return self._call(path, lambda: self._s3.open_input_file(f"{self._root}/{path}"), "read")

    def version(self, path: str) -> tuple[int, int]:
        found = self._call(path, lambda: self._s3.get_file_info(f"{self._root}/{path}"), "read")
        if not found.is_file:
            raise FileNotFoundError(path)
        return found.size, found.mtime_ns

    def list(self, folder: str) -> list[str]:
        from pyarrow import fs

        selector = fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True, recursive=True)
        found = self._call(folder, lambda: self._s3.get_file_info(selector), "bulk")
        return sorted(each.path.removeprefix(f"{self._root}/") for each in found if each.is_file)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call(path, lambda: self._s3.delete_file(f"{self._root}/{path}"), "write")

    def _call(self, path: str, work: Callable[[], T], pace: Pace) -> T:
        def run() -> T:
            try:
                return work()
            except FileNotFoundError:
                raise
            except OSError as error:
                raise StoreUnavailableError(f"The cold store failed on {self.locate(path)}: {error}") from error

        s3 = self._s3
        return self._guard.call(run, pace, partial(s3.get_file_info, f"{self._root}/ping") if pace == "bulk" else None)
