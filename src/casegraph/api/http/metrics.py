"""Prometheus metrics and OpenTelemetry spans.

Neither holds stored text, and a token sees only the process's metrics and its own tenant's.
"""

import time
from contextlib import AbstractContextManager

import anyio
from opentelemetry import propagate, trace
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casegraph.api.http.gate import MCP_PATH
from casegraph.api.http.tenant_metrics import BUCKETS, TenantMetrics
from casegraph.core.measuring import collecting
from casegraph.diagnosis.results import Diagnosis
from casegraph.memory import Memory

_UNMEASURED = ("/healthz", "/readyz", "/metrics")


class Metrics:
    """What this process has done."""

    def __init__(self) -> None:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._registry = registry
        self._tenants: dict[str, TenantMetrics] = {}
        self.latency = Histogram(
            "casegraph_request_seconds",
            "Time to answer.",
            labelnames=("operation", "status"),
            buckets=BUCKETS,
            registry=registry,
        )
        self.in_flight = Gauge(
            "casegraph_requests_in_flight", "Requests being answered.", registry=registry
        )
        self._diagnoses = Counter("casegraph_diagnoses", "Diagnoses given.", registry=registry)
        self._abstentions = Counter(
            "casegraph_abstentions", "Diagnoses that abstained.", registry=registry
        )

    def count(self, diagnosis: Diagnosis) -> None:
        self._diagnoses.inc()
        if diagnosis.abstained:
            self._abstentions.inc()

    def of(self, tenant: str) -> TenantMetrics:
        """Only the event loop calls this, so it needs no lock."""
        if tenant not in self._tenants:
            self._tenants[tenant] = TenantMetrics(tenant)
        return self._tenants[tenant]

    async def text(self, memory: Memory) -> bytes:
        tenant = self.of(memory.tenant)

        def render() -> bytes:
            return generate_latest(self._registry) + tenant.text(memory)

        return await anyio.to_thread.run_sync(render, limiter=tenant.threads)


class Measuring:
    """Middleware that times each request, and gives it a span."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _UNMEASURED:
            await self._app(scope, receive, send)
            return
        began = time.perf_counter()
        status = 500  # unless an answer is sent

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        with (
            _span(scope) as span,
            self._metrics.in_flight.track_inprogress(),
            collecting() as measurements,
        ):
            try:
                await self._app(scope, receive, send_noting_status)
            finally:
                if "caller" in scope:
                    self._metrics.of(scope["caller"].memory.tenant).add(measurements)
                operation = _operation(scope)
                self._metrics.latency.labels(operation, status).observe(time.perf_counter() - began)
                span.update_name(f"casegraph.{operation}")
                span.set_attribute("http.request.method", scope["method"])
                span.set_attribute("http.response.status_code", status)
                if status >= 500:
                    span.set_status(trace.StatusCode.ERROR)


def _span(scope: Scope) -> AbstractContextManager[trace.Span]:
    """Exceptions are left out of it, as their messages may quote stored text."""
    return trace.get_tracer("casegraph").start_as_current_span(
        "request",
        context=propagate.extract(Headers(scope=scope)),
        kind=trace.SpanKind.SERVER,
        record_exception=False,
        set_status_on_exception=False,
    )


def _operation(scope: Scope) -> str:
    """The name of the function that answered. It is known only after routing."""
    if scope["path"] == MCP_PATH:
        return "mcp"
    return getattr(scope.get("endpoint"), "__name__", "none")
