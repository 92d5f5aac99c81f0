"""Prometheus metrics and OpenTelemetry spans.

Neither holds stored text, and a token sees only the process's metrics and its own tenant's.
"""

import threading
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager

from opentelemetry import propagate, trace
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casegraph.api.http.gate import MCP_PATH, METRICS_PATH
from casegraph.api.http.tenant_metrics import BUCKETS, TenantMetrics, exposition
from casegraph.api.http.totals import Counts
from casegraph.core.measuring import collecting
from casegraph.diagnosis.results import Diagnosis
from casegraph.memory import Memory

_UNMEASURED = ("/healthz", "/readyz", METRICS_PATH)


class Metrics:
    """What this process has done."""

    def __init__(self) -> None:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._registry = registry
        self._tenants: dict[str, TenantMetrics] = {}
        self._counting = threading.Lock()
        """So that counts with a later time are never smaller."""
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
        if tenant not in self._tenants:
            # If another thread was quicker, its own is kept.
            self._tenants.setdefault(tenant, TenantMetrics(tenant))
        return self._tenants[tenant]

    def counts(self, tenant: str, breakers: Mapping[str, str]) -> Counts:
        """It reads no store."""
        with self._counting:
            of_process = [*self._registry.collect(), _breaker_gauge(breakers)]
            return Counts(time.monotonic(), of_process, self.of(tenant).counts())

    def text(self, memory: Memory) -> bytes:
        """A scrape of this process alone."""
        gauges = self.of(memory.tenant).gauges(memory)
        counts = self.counts(memory.tenant, memory.breakers())
        return exposition([*counts.of_process, *counts.of_tenant, *gauges])


def _breaker_gauge(breakers: Mapping[str, str]) -> Metric:
    metric = GaugeMetricFamily(
        "casegraph_breaker_open", "1 unless the breaker is closed.", labels=["store"]
    )
    for store, state in breakers.items():
        metric.add_metric([store], state != "closed")
    return metric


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
