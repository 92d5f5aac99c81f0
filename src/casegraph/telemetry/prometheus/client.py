"""Asks one Prometheus. `http.client` follows no redirect and reads no proxy setting."""

import base64
import json
import ssl
import time
from contextlib import closing
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from pydantic import SecretStr

from casegraph.core.guarding import Guard
from casegraph.errors import QueryError, StoreUnavailableError
from casegraph.prometheus_settings import PrometheusSettings
from casegraph.settings import Settings

MAX_REPLY_BYTES = 32_000_000
"""Of all the replies of one fetch. It is room for about 4,000 series of 260 points."""
_CHUNK_BYTES = 1 << 16
_SHARE_FOR_EVALUATION = 0.8
"""Of the timeout. Prometheus so gives up first, and a slow query is not taken for an outage."""
_LONGEST_REASON = 300
"""Characters of Prometheus's own error that are repeated."""
_ERRORS_OF_A_QUERY = ("bad_data", "execution")
"""Prometheus's values of `errorType` for which it would answer another query."""


class SlowQueryError(QueryError):
    """Prometheus gave up on it. The query may be too heavy, or the server too busy."""


class Reply(NamedTuple):
    kind: str
    """Prometheus's `resultType`."""
    result: list[Any]
    size: int
    """In bytes."""


class Client:
    def __init__(self, table: PrometheusSettings, settings: Settings) -> None:
        self._table = table
        self._name = f"Prometheus at {table.url}"
        timed = settings.model_copy(update={"read_timeout": table.timeout_seconds})
        self._guard = Guard(self._name, timed)

    def at(self, query: str, seconds: float) -> Reply:
        return self._ask("query", {"query": query, "time": f"{seconds:.3f}"}, MAX_REPLY_BYTES)

    def over(self, query: str, start: float, end: float, most_bytes: int) -> Reply:
        form = {
            "query": query,
            "start": f"{start:.3f}",
            "end": f"{end:.3f}",
            "step": f"{self._table.step_seconds:.3f}",
        }
        return self._ask("query_range", form, most_bytes)

    def _ask(self, endpoint: str, form: dict[str, str], most_bytes: int) -> Reply:
        """Raises `QueryError` if this query is at fault, and otherwise `StoreUnavailableError`."""
        seconds = self._table.timeout_seconds * _SHARE_FOR_EVALUATION
        body = urlencode({**form, "timeout": f"{seconds:.3f}"})
        return self._guard.call(partial(self._post, endpoint, body, most_bytes), "read")

    def _post(self, endpoint: str, body: str, most_bytes: int) -> Reply:
        path = f"{urlsplit(self._table.url).path}/api/v1/{endpoint}"
        deadline = time.monotonic() + self._table.timeout_seconds
        try:
            with closing(self._connection()) as connection:
                connection.request("POST", path, body, self._headers())
                with connection.getresponse() as response:
                    return self._reply(response.status, _read(response, most_bytes, deadline))
        except (OSError, HTTPException) as error:
            raise StoreUnavailableError(f"{self._name} cannot be asked: {error}.") from None
        except ValueError:
            # Its message would quote the header.
            raise StoreUnavailableError(
                f"{self._name} cannot be asked: a credential or a header is not one line of text."
            ) from None

    def _connection(self) -> HTTPConnection:
        table = self._table
        host, port = table.host_and_port
        if urlsplit(table.url).scheme == "http":
            return HTTPConnection(host, port, timeout=table.timeout_seconds)
        try:
            context = ssl.create_default_context(cafile=table.ca_file)
        except OSError as error:
            raise OSError(f"ca_file {table.ca_file} cannot be used: {error.strerror}") from None
        return HTTPSConnection(host, port, timeout=table.timeout_seconds, context=context)

    def _headers(self) -> dict[str, str]:
        table = self._table
        headers = {name: value.get_secret_value() for name, value in table.headers.items()}
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        if table.user is not None:
            pair = f"{table.user}:{_secret(table.password, table.password_file)}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        elif table.token or table.token_file:
            headers["Authorization"] = f"Bearer {_secret(table.token, table.token_file)}"
        return headers

    def _reply(self, status: int, body: bytes) -> Reply:
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            answer = None
        match answer:
            case {"status": "success", "data": {"resultType": str(kind), "result": list(result)}}:
                return Reply(kind, result, len(body))
            case {"errorType": "timeout"}:
                raise SlowQueryError("It took too long. Narrow it, or raise timeout_seconds.")
            case {"errorType": kind, "error": str(reason)} if kind in _ERRORS_OF_A_QUERY:
                raise QueryError(f"Prometheus refused it: {reason[:_LONGEST_REASON]}.")
        raise StoreUnavailableError(f"{self._name} answered {status}, {_meaning(status)}")


def _read(response: HTTPResponse, most_bytes: int, deadline: float) -> bytes:
    """The deadline ends this thread too, where a reply trickles in after its caller has left."""
    body = bytearray()
    for chunk in iter(partial(response.read1, _CHUNK_BYTES), b""):
        body += chunk
        if len(body) > most_bytes:
            raise QueryError(
                f"Its reply passes the {MAX_REPLY_BYTES // 10**6} MB that one fetch may bring. "
                "Aggregate it, as with `sum by (service)`, or raise step_seconds."
            )
        if time.monotonic() > deadline:
            raise TimeoutError("timed out")
    return bytes(body)


def _secret(given: SecretStr | None, file: Path | None) -> str:
    """A file is read for each request, as its secret may be rotated."""
    if file is not None:
        return file.read_text(encoding="utf-8").strip()
    return given.get_secret_value() if given else ""


def _meaning(status: int) -> str:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return "so it refuses the credentials. Check them in the settings."
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        return "a redirect, which is never followed. Put the final address in the settings."
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
        return "so it is in trouble or busy. Try again later."
    return "but not as Prometheus's API does. Give the address that comes before /api/v1."
