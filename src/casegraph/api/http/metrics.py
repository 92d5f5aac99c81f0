"""Prometheus metrics and OpenTelemetry spans.

Neither holds stored text, and a token sees only its tenant's gauges.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress

from opentelemetry import propagate, trace
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casegraph.api.http.gate import MCP_PATH
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import StoreError
from casegraph.jobs.runner import Runner
from casegraph.memory import Memory

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
"""Seconds, from a warm recall to a scene's first fit. By judgement."""
_UNMEASURED = ("/healthz", "/readyz", "/metrics")


class Metrics:
    """What this process has done."""

    def __init__(self) -> None:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._registry = registry
        self.latency = Histogram(
            "casegraph_request_seconds",
            "Time to answer.",
            labelnames=("operation", "status"),
            buckets=_BUCKETS,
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

    def text(self, memory: Memory) -> bytes:
        return generate_latest(self._registry) + generate_latest(_TenantMetrics(memory))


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

        with _span(scope) as span, self._metrics.in_flight.track_inprogress():
            try:
                await self._app(scope, receive, send_noting_status)
            finally:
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


class _TenantMetrics(Collector):
    """Most are read from the stores, so every replica gives the same values."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def collect(self) -> Iterator[Metric]:
        yield self._breakers()
        yield self._lost_entries()
        # During an outage the metrics that need no store are wanted most.
        with suppress(StoreError):
            yield from self._episodes()
            yield self._rule_firings()
            yield from self._jobs()

    def _breakers(self) -> Metric:
        metric = GaugeMetricFamily(
            "casegraph_breaker_open", "1 unless the breaker is closed.", labels=["store"]
        )
        for store, state in self._memory.breakers().items():
            metric.add_metric([store], state != "closed")
        return metric

    def _lost_entries(self) -> Metric:
        lost = {"access": self._memory.lost_log_entries()}
        return self._counter("lost_entries_total", "Entries not written.", "log", lost)

    def _episodes(self) -> Iterator[Metric]:
        view = self._memory.parts.index.view()
        sizes = {
            "hot": sum(scene.count("hot") for scene in view.scenes),
            "cold": sum(scene.count("cold") for scene in view.scenes),
        }
        yield self._gauge("episodes", "Episodes in each tier.", "tier", sizes)

        tally = self._memory.parts.scorecard.tally(view)
        yield self._gauge(
            "confirmed_diagnoses",
            "Episodes diagnosed in the last 30 days and confirmed since, "
            "by whether the last diagnosis was right.",
            "result",
            {"right": tally[True], "wrong": tally[False]},
        )

    def _rule_firings(self) -> Metric:
        fired = {rule.id: rule.fired for rule in self._memory.rules.list()}
        return self._counter("rule_firings_total", "Times fired.", "rule", fired)

    def _jobs(self) -> Iterator[Metric]:
        jobs = Runner(self._memory).statuses()
        succeeded = {job.name: bool(job.ok) for job in jobs if job.finished}
        yield self._gauge("job_ok", "1 if its last run succeeded.", "name", succeeded)
        ended = {job.name: job.finished.timestamp() for job in jobs if job.finished}
        yield self._gauge(
            "job_finished_timestamp_seconds", "When its last run ended.", "name", ended
        )

    def _gauge(self, name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
        return self._filled(
            GaugeMetricFamily(f"casegraph_{name}", about, labels=["tenant", label]), values
        )

    def _counter(self, name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
        return self._filled(
            CounterMetricFamily(f"casegraph_{name}", about, labels=["tenant", label]), values
        )

    def _filled(
        self, metric: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]
    ) -> Metric:
        for key, value in values.items():
            metric.add_metric([self._memory.tenant, key], value)
        return metric
