"""Adds the workers' metrics up, so that a server looks like one process to Prometheus."""

import operator
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from prometheus_client.core import Metric
from prometheus_client.samples import Sample

_Combine = Callable[[float, float], float]

_CUMULATIVE_TYPES = ("counter", "histogram")
_NOT_SUMMED: dict[str, _Combine] = {
    "casegraph_breaker_open": max,
    "process_start_time_seconds": min,
}


class Counts(NamedTuple):
    """What one process has counted."""

    taken_at: float
    """On the monotonic clock."""
    of_process: list[Metric]
    of_tenant: list[Metric]


class _Noted(NamedTuple):
    taken_at: float
    metrics: list[Metric]


class Totals:
    """No counter ever falls: a worker that is silent or dead counts for what it last said."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: dict[str | None, dict[Hashable, _Noted]] = defaultdict(dict)
        """By tenant, or None for the process's own metrics, and then by worker."""
        self._of_the_dead: dict[str | None, list[Metric]] = defaultdict(list)
        self._living: set[Hashable] = set()

    def enrol(self, worker: Hashable) -> None:
        with self._lock:
            self._living.add(worker)

    def note(self, worker: Hashable, tenant: str, counts: Counts) -> None:
        """Scrapes may overlap, so the counts may be older than those already noted."""
        with self._lock:
            if worker not in self._living:
                return
            for owner, metrics in ((None, counts.of_process), (tenant, counts.of_tenant)):
                noted = self._latest[owner].get(worker)
                if noted is None or noted.taken_at <= counts.taken_at:
                    self._latest[owner][worker] = _Noted(counts.taken_at, metrics)

    def retire(self, worker: Hashable) -> None:
        """Its counters stay, and its gauges go."""
        with self._lock:
            self._living.discard(worker)
            for owner, by_worker in self._latest.items():
                if worker in by_worker:
                    last = by_worker.pop(worker).metrics
                    kept = [metric for metric in last if metric.type in _CUMULATIVE_TYPES]
                    self._of_the_dead[owner] = _added([*self._of_the_dead[owner], *kept])

    def of(self, tenant: str) -> list[Metric]:
        metrics = []
        with self._lock:
            for owner in (None, tenant):
                metrics += self._of_the_dead[owner]
                for noted in self._latest[owner].values():
                    metrics += noted.metrics
        return _added(metrics)


def _added(metrics: Iterable[Metric]) -> list[Metric]:
    by_name = defaultdict(list)
    for metric in metrics:
        by_name[metric.name].append(metric)
    return [_sum_of(alike) for alike in by_name.values()]


def _sum_of(alike: list[Metric]) -> Metric:
    samples: dict[Hashable, Sample] = {}
    for metric in alike:
        for sample in metric.samples:
            series = (sample.name, frozenset(sample.labels.items()))
            value = sample.value
            if series in samples:
                value = _combining(sample.name)(samples[series].value, value)
            samples[series] = sample._replace(value=value)
    first = alike[0]
    total = Metric(first.name, first.documentation, first.type, first.unit)
    total.samples = list(samples.values())
    return total


def _combining(name: str) -> _Combine:
    return min if name.endswith("_created") else _NOT_SUMMED.get(name, operator.add)
