"""The application. It keeps nothing that another replica would need."""

import threading
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from casegraph.api.caller import Caller
from casegraph.api.http import episodes, facts, tasks, upkeep
from casegraph.api.http.gate import MCP_PATH, OPEN_PATHS, Gate
from casegraph.api.http.metrics import Measuring, Metrics
from casegraph.api.http.problems import problem, problem_of
from casegraph.api.http.routing import Who
from casegraph.api.mcp import mcp_server
from casegraph.api.tokens import Tokens
from casegraph.errors import CasegraphError
from casegraph.memory import Memory

MAX_OPEN_TENANTS = 64
"""Each holds an index in memory. Past this many, the one that has waited longest is let go."""


class Callers:
    """From a token to its tenant's memory. Nothing else in a request has a say in that."""

    def __init__(self, memory: Memory, metrics: Metrics) -> None:
        self._root = memory
        self._metrics = metrics
        self._tokens = Tokens(memory._store)
        self._lock = threading.Lock()
        self._others: OrderedDict[str, Memory] = OrderedDict()

    def of(self, token: str) -> Caller | None:
        grant = self._tokens.grant_of(token)
        if grant is None:
            return None
        return Caller(self._memory_of(grant.tenant), grant, self._metrics.count)

    def close(self) -> None:
        for memory in self._others.values():
            memory.close()

    def _memory_of(self, tenant: str) -> Memory:
        if tenant == self._root.tenant:
            return self._root
        idlest = None
        with self._lock:
            memory = self._others.pop(tenant, None) or self._root.for_tenant(tenant)
            self._others[tenant] = memory
            if len(self._others) > MAX_OPEN_TENANTS:
                _, idlest = self._others.popitem(last=False)
        if idlest is not None:
            # It owns no connection, so closing only flushes it, and a request may still use it.
            idlest.close()
        return memory


def create_app(memory: Memory) -> FastAPI:
    """Serves every tenant of the memory's stores. The caller closes the memory."""
    metrics = Metrics()
    callers = Callers(memory, metrics)
    mcp = mcp_server(lambda context: context.request_context.request.scope["caller"])
    # The gate checks Origin. Host is left unchecked, as a proxy may give the server any name.
    mcp_app = mcp.streamable_http_app(
        json_response=True,
        stateless_http=True,
        max_request_body_size=memory.settings.max_body_bytes,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with mcp.session_manager.run():
            yield
        callers.close()

    app = FastAPI(
        title="casegraph",
        version=version("casegraph"),
        lifespan=lifespan,
        # Its pages load scripts from other hosts, and its telemetry would carry ids and rejected values.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for module in (episodes, facts, tasks, upkeep):
        app.include_router(module.route.router)
    # Without a session there is nothing to stream, so GET is refused as the protocol allows.
    endpoint = mcp_app.routes[0].app  # type: ignore[attr-defined]
    app.add_route(MCP_PATH, endpoint, methods=["POST"], include_in_schema=False)

    @app.get("/healthz", tags=["health"])
    async def healthz() -> dict[str, bool]:
        """The process is alive. It needs no token."""
        return {"ok": True}

    @app.get("/readyz", tags=["health"])
    def readyz() -> JSONResponse:
        """503 unless the hot store answers. It needs no token."""
        try:
            memory._store.head(memory.tenant)
        except CasegraphError:
            return JSONResponse({"ok": False, "breakers": memory.breakers()}, 503)
        return JSONResponse({"ok": True, "breakers": memory.breakers()})

    @app.get("/metrics", tags=["health"], response_class=Response)
    def prometheus(who: Who) -> Response:
        """This process's metrics, and the tenant's. Role: reader."""
        return Response(metrics.text(who.memory), media_type=CONTENT_TYPE_LATEST)

    for kind in (CasegraphError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _answer)
    app.add_middleware(Gate, caller_of=callers.of, settings=memory.settings)
    app.add_middleware(Measuring, metrics=metrics)
    app.openapi = lambda generate=app.openapi: _secured(generate())  # type: ignore[method-assign,misc]
    return app


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        name = HTTPStatus(error.status_code).phrase.replace(" ", "")
        advice = (
            "Send JSON in UTF-8." if error.status_code == 400 else "/openapi.json lists the routes."
        )
        return problem(error.status_code, name, f"{error.detail}. {advice}", error.headers)
    if isinstance(error, RequestValidationError):
        # The rejected values are left out, as one may be a secret.
        faults = [
            (".".join(map(str, each["loc"][1:])) or "body", each["msg"])
            for each in error.errors()[:5]
        ]
        malformed = error.errors()[0]["type"] == "json_invalid"
        detail = "; ".join(f"{field}: {message}" for field, message in faults)
        return (
            problem(400, "BadRequest", "The body is not JSON.")
            if malformed
            else problem(422, "InvalidInputError", detail)
        )
    return problem_of(error)


def _secured(schema: dict[str, Any]) -> dict[str, Any]:
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    for path in schema["paths"].keys() & set(OPEN_PATHS):
        schema["paths"][path]["get"]["security"] = []
    return schema
