"""What only a tenant's own tokens are shown: its use of this replica, and its stores' gauges."""

from collections.abc import Iterable
from typing import NamedTuple

from anyio import CapacityLimiter
from prometheus_client import Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from casegraph.api.http.gauges import GAUGES, PROBES, gauge
from casegraph.api.http.sampling import Sampler
from casegraph.core.measuring import LOOKUPS, OPERATIONS, Measurements
from casegraph.memory import Memory
from casegraph.settings import Settings

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
"""Seconds, from a warm recall to a scene's first fit. By judgement."""
_SCRAPE_THREADS = 4
"""By judgement: a pair of Prometheus servers, and room to spare."""
_ABOUT_STORE_UP = "1 if it answers this replica."
_GRACE_SECONDS = 1
"""A scrape waits this much longer than a read may take, and so sees that read time out."""


class _Collected(NamedTuple):
    """A collector, as `generate_latest` wants one."""

    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def exposition(metrics: Iterable[Metric]) -> bytes:
    return generate_latest(_Collected(metrics))


def hot_store_down() -> bytes:
    """A whole scrape, for a token that cannot be checked. It says nothing of any tenant."""
    metric = GaugeMetricFamily("casegraph_store_up", _ABOUT_STORE_UP, labels=["store"])
    metric.add_metric(["graph"], 0)
    return exposition([metric])


def seconds_for_gauges(settings: Settings) -> float:
    return settings.read_timeout + _GRACE_SECONDS


class TenantMetrics:
    def __init__(self, tenant: str) -> None:
        self._tenant = tenant
        self.threads = CapacityLimiter(_SCRAPE_THREADS)
        """For scrapes alone, as an outage may leave requests on all the tenant's others."""
        self._sampler = Sampler(
            {f"gauges/{name}": read for name, read in GAUGES.items()}
            | {f"probe/{store}": read for store, read in PROBES.items()}
        )
        self._latency = Histogram(
            "casegraph_memory_seconds",
            "Time that an operation of a memory took.",
            labelnames=("tenant", "memory", "operation"),
            buckets=BUCKETS,
            registry=None,
        )
        self._failures = Counter(
            "casegraph_memory_failures",
            "Operations that a store failed, also where the answer was only degraded.",
            labelnames=("tenant", "memory"),
            registry=None,
        )
        self._lookups = Counter(
            "casegraph_lookups",
            "Lookups, by whether they found an answer.",
            labelnames=("tenant", "memory", "lookup", "result"),
            registry=None,
        )
        self._start_at_zero()

    def add(self, measurements: Measurements) -> None:
        tenant = self._tenant
        for timing in measurements.timings:
            self._latency.labels(tenant, timing.memory, timing.operation).observe(timing.seconds)
            if timing.store_failed:
                self._failures.labels(tenant, timing.memory).inc()
        for each in measurements.lookups:
            result = "hit" if each.is_hit else "miss"
            self._lookups.labels(tenant, each.memory, each.lookup, result).inc()

    def counts(self) -> list[Metric]:
        counted = (self._latency, self._failures, self._lookups)
        return [metric for each in counted for metric in each.collect()]

    def gauges(self, memory: Memory) -> list[Metric]:
        """Those that are read from the stores."""
        samples = self._sampler.samples(memory, seconds_for_gauges(memory.settings))
        was_read = {name: samples[f"gauges/{name}"] is not None for name in GAUGES}
        answered = {store: samples[f"probe/{store}"] is not None for store in PROBES}
        return [
            *(metric for sample in samples.values() if sample for metric in sample.metrics),
            gauge(memory, "gauges_ok", "1 if the group could be read.", "group", was_read),
            gauge(memory, "store_up", _ABOUT_STORE_UP, "store", answered),
        ]

    def _start_at_zero(self) -> None:
        """Prometheus's `rate` cannot see the event with which a series appears."""
        for memory, operations in OPERATIONS.items():
            self._failures.labels(self._tenant, memory)
            for operation in operations:
                self._latency.labels(self._tenant, memory, operation)
            for lookup in LOOKUPS[memory]:
                self._lookups.labels(self._tenant, memory, lookup, "hit")
                self._lookups.labels(self._tenant, memory, lookup, "miss")
