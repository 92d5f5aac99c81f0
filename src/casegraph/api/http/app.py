"""The application. It keeps nothing that another replica would need."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import anyio
from fastapi import APIRouter, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send
from threadpoolctl import threadpool_limits

from casegraph.api.console.app import Console
from casegraph.api.console.entrance import Entrance
from casegraph.api.http import (
    curating,
    episodes,
    facts,
    fetching,
    labelling,
    llm,
    moving,
    quality,
    tasks,
    upkeep,
)
from casegraph.api.http.callers import Callers
from casegraph.api.http.gate import MCP_PATH, METRICS_PATH, OPEN_PATHS, Gate
from casegraph.api.http.metrics import Measuring, Metrics
from casegraph.api.http.problems import answer_error
from casegraph.api.http.rate_limit import RateLimit, RateTable
from casegraph.api.http.routing import Who
from casegraph.api.mcp import mcp_server
from casegraph.errors import CasegraphError
from casegraph.memory import Memory

ROUTE_MODULES = (
    episodes,
    curating,
    fetching,
    labelling,
    facts,
    llm,
    tasks,
    upkeep,
    moving,
    quality,
)
"""All that have routes under /v1. The reference is written from them too."""
_READINESS_THREADS = 8
"""By judgement: enough for a kubelet and a few load balancers that all ask at once."""
_API_ROOTS = {path.removeprefix("/") for path in ("/v1", METRICS_PATH, MCP_PATH, *OPEN_PATHS)}


class _BesideTheConsole:
    """The API reads no cookie and the console no bearer header, as no request reaches both."""

    def __init__(self, app: ASGIApp, console: ASGIApp) -> None:
        self._api = app
        self._console = console

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        root, _, _ = scope.get("path", "").removeprefix("/").partition("/")
        is_page = scope["type"] == "http" and root not in _API_ROOTS
        await (self._console if is_page else self._api)(scope, receive, send)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI cannot see the gate, so the need for a token is added here."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        for path in schema["paths"].keys() & set(OPEN_PATHS):
            schema["paths"][path]["get"]["security"] = []
        return schema


def create_app(
    memory: Memory,
    *,
    rates: RateTable | None = None,
    scrape: Callable[[Memory], bytes] | None = None,
) -> FastAPI:
    """Serves every tenant of the memory's stores. The caller closes the memory.

    One of several workers is given the `rates` that they share, and a `scrape` of them all.
    """
    metrics = Metrics()
    callers = Callers(memory, metrics)
    mcp = mcp_server(lambda context: context.request_context.request.scope["caller"])

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        callers.start()
        # Requests already share the cores, and between products BLAS's own threads spin on them.
        with threadpool_limits(1, user_api="blas"):
            async with mcp.session_manager.run():
                yield
        callers.close()

    app = _App(
        title="casegraph",
        version=version("casegraph"),
        lifespan=lifespan,
        # These pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # FastAPI's own telemetry would carry ids and rejected values.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.metrics = metrics
    app.state.callers = callers
    for module in ROUTE_MODULES:
        app.include_router(module.route.router)
    app.include_router(_health_routes(memory, metrics, scrape or metrics.text))
    # Without a session there is nothing to stream, so GET is refused, as the protocol allows.
    app.add_route(MCP_PATH, _mcp_endpoint(mcp, memory), methods=["POST"], include_in_schema=False)
    for kind in (CasegraphError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, answer_error)
    # A token has one rate, whether it comes as a header or through a session.
    rate_limit = RateLimit(rates or RateTable(), memory.settings.requests_per_second)
    console = Console(Entrance.shared(memory, callers, rate_limit))
    app.add_middleware(Gate, callers=callers, settings=memory.settings, rate_limit=rate_limit)
    app.add_middleware(_BesideTheConsole, console=console)
    app.add_middleware(Measuring, metrics=metrics)
    return app


def _mcp_endpoint(mcp: MCPServer[Any], memory: Memory) -> Any:
    mcp_app = mcp.streamable_http_app(
        json_response=True,
        stateless_http=True,
        max_request_body_size=memory.settings.max_body_bytes,
        # The gate checks Origin. Host is left unchecked, as a proxy may give the server any name.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    (route,) = mcp_app.routes
    return route.app  # type: ignore[attr-defined]


def _health_routes(
    memory: Memory, metrics: Metrics, scrape: Callable[[Memory], bytes]
) -> APIRouter:
    router = APIRouter(tags=["health"])
    # Threads of its own, so that readiness waits for the hot store and for no request.
    readiness_threads = anyio.CapacityLimiter(_READINESS_THREADS)

    def hot_store_answers() -> bool:
        try:
            memory.parts.store.head(memory.tenant)
        except CasegraphError:
            return False
        return True

    @router.get("/healthz")
    async def healthz() -> dict[str, bool]:
        """The process is alive. It needs no token."""
        return {"ok": True}

    @router.get("/readyz")
    async def readyz() -> JSONResponse:
        """503 unless the hot store answers. It needs no token."""
        is_ready = await anyio.to_thread.run_sync(hot_store_answers, limiter=readiness_threads)
        status = HTTPStatus.OK if is_ready else HTTPStatus.SERVICE_UNAVAILABLE
        return JSONResponse({"ok": is_ready, "breakers": memory.breakers()}, status)

    @router.get(METRICS_PATH, response_class=Response)
    async def prometheus(who: Who) -> Response:
        """This process's metrics, and the tenant's. Role: reader."""
        threads = metrics.of(who.memory.tenant).threads
        text = await anyio.to_thread.run_sync(scrape, who.memory, limiter=threads)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return router
