"""What a request to the API passes first: its origin and token, then the limits."""

import re
from http import HTTPStatus
from typing import TYPE_CHECKING

import anyio
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from casegraph.api.caller import Caller
from casegraph.api.http.limits import MAX_NESTING, is_nested_too_deep, read_body, replaying
from casegraph.api.http.problems import RETRY_SOON, RefusedError, problem
from casegraph.api.http.rate_limit import RateLimit
from casegraph.api.http.tenant_metrics import hot_store_down
from casegraph.errors import CasegraphError, StoreUnavailableError
from casegraph.recording.actor import ACTOR
from casegraph.settings import Settings

if TYPE_CHECKING:
    from casegraph.api.http.callers import Callers

OPEN_PATHS = ("/healthz", "/readyz", "/openapi.json")
MCP_PATH = "/mcp"
METRICS_PATH = "/metrics"
_LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
TOKEN_THREADS = 40
"""AnyIO's default for a process. They only look tokens up, so no tenant's work can hold one."""


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        callers: "Callers",
        settings: Settings,
        rate_limit: RateLimit,
    ) -> None:
        self._app = app
        self._callers = callers
        self._token_threads = anyio.CapacityLimiter(TOKEN_THREADS)
        self._rate_limit = rate_limit
        self._max_body_bytes = settings.max_body_bytes
        listed = settings.mcp_origins.lower().replace(",", " ").split()
        self._mcp_origins = {origin.removesuffix("/") for origin in listed}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN_PATHS:
            await self._app(scope, receive, send)
            return
        try:
            self._check_origin(scope)
            caller = await self._authenticate(scope)
            self._rate_limit.check(caller.grant.id)
            body = await self._read_body(Request(scope, receive))
        except CasegraphError as error:
            await _with_the_token_unchecked(scope["path"], error)(scope, receive, send)
            return
        except RefusedError as refusal:
            answer = problem(refusal.status, refusal.error, str(refusal), refusal.headers)
            await answer(scope, receive, send)
            return
        except ClientDisconnect:
            return
        scope["caller"] = caller
        ACTOR.set(caller.grant.name)
        # No cookie can authorise a request, so there is no harm in taking `curl -d` for JSON.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        await self._app(scope, replaying(body, receive), send)

    def _check_origin(self, scope: Scope) -> None:
        """MCP requires this check, against a page that points its own name at this server.

        Such a page's origin matches the Host header, so that header proves nothing.
        """
        if scope["path"].removesuffix("/") != MCP_PATH:
            return
        origins = {origin.lower() for origin in Headers(scope=scope).getlist("origin")}
        unlisted = origins - self._mcp_origins
        if not all(_LOOPBACK_ORIGIN.fullmatch(origin) for origin in unlisted):
            raise RefusedError(
                HTTPStatus.FORBIDDEN,
                "ForbiddenError",
                "This Origin may not call MCP. To allow it, add it to the setting mcp_origins.",
            )

    async def _authenticate(self, scope: Scope) -> Caller:
        token = _bearer_token(scope)
        caller = await self._look_up(token) if token else None
        if caller is None:
            raise RefusedError(
                HTTPStatus.UNAUTHORIZED,
                "Unauthorized",
                "Send `Authorization: Bearer TOKEN`, with a token from `casegraph tokens add`.",
                {"WWW-Authenticate": "Bearer"},
            )
        return caller

    async def _look_up(self, token: str) -> Caller | None:
        return self._callers.at_hand(token) or await anyio.to_thread.run_sync(
            self._callers.of, token, limiter=self._token_threads
        )

    async def _read_body(self, request: Request) -> bytes:
        body = await read_body(request, self._max_body_bytes)
        if is_nested_too_deep(body):
            raise RefusedError(
                HTTPStatus.UNPROCESSABLE_ENTITY,
                "InvalidInputError",
                f"The JSON is nested more than {MAX_NESTING} deep.",
            )
        return body


def _with_the_token_unchecked(path: str, error: CasegraphError) -> Response:
    """A scrape learns what `/readyz` tells anybody, so that its alert lasts out the outage."""
    if path == METRICS_PATH and isinstance(error, StoreUnavailableError):
        return Response(hot_store_down(), media_type=CONTENT_TYPE_LATEST)
    return problem(
        HTTPStatus.SERVICE_UNAVAILABLE,
        "StoreUnavailableError",
        "Tokens cannot be checked now.",
        RETRY_SOON,
    )


def _bearer_token(scope: Scope) -> str:
    """Empty if there is none."""
    scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
