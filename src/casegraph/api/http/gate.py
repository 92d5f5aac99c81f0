"""What every request passes first: its origin and token, then limits on rate, size and nesting."""

import math
import re
import time
from collections.abc import Callable

import anyio
import numpy as np
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casegraph.api.caller import Caller
from casegraph.api.http.problems import problem
from casegraph.errors import CasegraphError
from casegraph.recording.recorder import ACTOR
from casegraph.settings import Settings

OPEN_PATHS = ("/healthz", "/readyz", "/openapi.json")
MCP_PATH = "/mcp"
MAX_NESTING = 64
_LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class Gate:
    def __init__(
        self, app: ASGIApp, caller_of: Callable[[str], Caller | None], settings: Settings
    ) -> None:
        self._app, self._caller_of = app, caller_of
        self._rate, self._most = settings.requests_per_second, settings.max_body_bytes
        self._allowances: dict[str, tuple[float, float]] = {}
        listed = settings.mcp_origins.lower().replace(",", " ").split()
        self._origins = {origin.removesuffix("/") for origin in listed}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS:
            return await self._app(scope, receive, send)
        refusal = self._foreign_origin(scope) or await self._admitted(scope)
        body = refusal or await self._body(scope, receive)
        if isinstance(body, Response):
            return await body(scope, receive, send)
        if body is None:
            return None
        # No cookie can authorise a request, so there is no harm in taking `curl -d` for JSON.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _foreign_origin(self, scope: Scope) -> Response | None:
        """MCP requires this check, against a page that points its own name at this server.

        Such a page's origin matches the Host header, so that header proves nothing.
        """
        if scope["path"].removesuffix("/") != MCP_PATH:
            return None
        origins = {origin.lower() for origin in Headers(scope=scope).getlist("origin")}
        if all(map(_LOOPBACK_ORIGIN.fullmatch, origins - self._origins)):
            return None
        advice = "This Origin may not call MCP. To allow it, add it to the setting mcp_origins."
        return problem(403, "ForbiddenError", advice)

    async def _admitted(self, scope: Scope) -> Response | None:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        try:
            given = scheme.lower() == "bearer" and token.strip()
            caller = await anyio.to_thread.run_sync(self._caller_of, given) if given else None
        except CasegraphError:
            return problem(
                503, "StoreUnavailableError", "Tokens cannot be checked now.", {"Retry-After": "5"}
            )
        if caller is None:
            advice = "Send `Authorization: Bearer TOKEN`, with a token from `casegraph tokens add`."
            return problem(401, "Unauthorized", advice, {"WWW-Authenticate": "Bearer"})
        now, burst = time.monotonic(), max(2 * self._rate, 1)
        left, since = self._allowances.get(caller.grant.id, (burst, now))
        left = min(burst, left + (now - since) * self._rate)
        if left < 1:
            wait = {"Retry-After": str(math.ceil((1 - left) / self._rate))}
            return problem(
                429, "TooManyRequests", f"A token may make {self._rate:g} requests a second.", wait
            )
        self._allowances[caller.grant.id] = left - 1, now
        scope["caller"] = caller
        ACTOR.set(caller.grant.name)
        return None

    async def _body(self, scope: Scope, receive: Receive) -> bytes | Response | None:
        """None if the client has gone."""
        chunks, size, more = [], 0, int(Headers(scope=scope).get("content-length", 0)) <= self._most
        while more:
            message = await receive()
            if message["type"] != "http.request":
                return None
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            more = message.get("more_body", False) and size <= self._most
        if not chunks or size > self._most:
            return problem(
                413,
                "ContentTooLarge",
                f"A request may hold {self._most:,} bytes. Send it in parts.",
            )
        body = b"".join(chunks)
        if _nesting(body) > MAX_NESTING:
            return problem(
                422, "InvalidInputError", f"The JSON is nested more than {MAX_NESTING} deep."
            )
        return body


def _nesting(body: bytes) -> int:
    if body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return 0
    brackets = np.frombuffer(_STRING.sub(b"", body).translate(None, _NOT_BRACKETS), np.uint8)
    return int(
        np.cumsum(
            np.where(np.isin(brackets, list(b"[{")), np.int8(1), np.int8(-1)), dtype=np.int32
        ).max(initial=0)
    )
