"""Prometheus metrics and OpenTelemetry spans. Neither holds stored text, and a token sees only its tenant's gauges."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from opentelemetry import propagate, trace
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import StoreError
from casegraph.jobs.runner import Runner
from casegraph.memory import Memory

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_UNMEASURED = ("/healthz", "/readyz", "/metrics")


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        about, labels = "Time to answer.", ("operation", "status")
        self.latency = Histogram("casegraph_request_seconds", about, labels, registry=registry, buckets=_BUCKETS)
        self.in_flight = Gauge("casegraph_requests_in_flight", "Requests being answered.", registry=registry)
        self._diagnoses = Counter("casegraph_diagnoses", "Diagnoses given.", registry=registry)
        self._abstentions = Counter("casegraph_abstentions", "Diagnoses that abstained.", registry=registry)

    def count(self, diagnosis: Diagnosis) -> None:
        self._diagnoses.inc()
        self._abstentions.inc(diagnosis.abstained)

    def text(self, memory: Memory) -> bytes:
        return generate_latest(self._registry) + generate_latest(_TenantMetrics(memory))


class Measuring:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _UNMEASURED:
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        parent, tracer = propagate.extract(Headers(scope=scope)), trace.get_tracer("casegraph")
        quiet = {"record_exception": False, "set_status_on_exception": False}
        with tracer.start_as_current_span("request", parent, trace.SpanKind.SERVER, **quiet) as span:  # type: ignore[arg-type]
            try:
                with self._metrics.in_flight.track_inprogress():
                    return await self._app(scope, receive, noting)
            finally:
                operation = "mcp" if scope["path"] == "/mcp" else getattr(scope.get("endpoint"), "__name__", "none")
                self._metrics.latency.labels(operation, status).observe(time.perf_counter() - began)
                span.update_name(f"casegraph.{operation}")
                span.set_attributes({"http.request.method": scope["method"], "http.response.status_code": status})
                if status >= 500:
                    span.set_status(trace.StatusCode.ERROR)


class _TenantMetrics(Collector):
    """These are read from the stores, so every replica gives the same values."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def collect(self) -> Iterable[Metric]:
        breakers = GaugeMetricFamily("casegraph_breaker_open", "1 unless the breaker is closed.", labels=["store"])
        for store, state in self._memory.breakers().items():
            breakers.add_metric([store], state != "closed")
        yield breakers
        with suppress(StoreError):
            yield from self._stored()

    def _stored(self) -> Iterator[Metric]:
        memory, view = self._memory, self._memory._index.view()

        def family(name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            metric = kind(f"casegraph_{name}", about, labels=["tenant", label])
            for key, value in values.items():
                metric.add_metric([memory.tenant, key], value)
            return metric

        parts = [part for scene in view.scenes for part in scene.parts]
        sizes = {tier: sum(part.count for part in parts if part.segment.tier == tier) for tier in ("hot", "cold")}
        yield family("episodes", "Episodes in each tier.", "tier", sizes)
        tally = memory._scorecard.tally(view)
        about = "Episodes diagnosed in the last 30 days and confirmed since, by whether the last diagnosis was right."
        yield family("confirmed_diagnoses", about, "result", {"right": tally[True], "wrong": tally[False]})
        yield family(
            "rule_firings_total", "Times fired.", "rule", {rule.id: rule.fired for rule in memory.rules.list()}
        )
        jobs = [job for job in Runner(memory).statuses() if job.finished]
        yield family("job_ok", "1 if its last run succeeded.", "name", {job.name: bool(job.ok) for job in jobs})
        finished = {job.name: job.finished.timestamp() for job in jobs if job.finished}
        yield family("job_finished_timestamp_seconds", "When its last run ended.", "name", finished)
        yield family("lost_entries_total", "Entries not written.", "log", {"access": memory.lost_log_entries()})
