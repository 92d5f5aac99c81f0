"""A tenant's metrics that are read from its stores, and so are the same on every replica.

No label names a scene, a cause or an episode: those are stored text, and have no bound.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from casegraph.api.http.sampling import Read, Sample
from casegraph.facts.models import State
from casegraph.jobs.runner import Runner
from casegraph.learning.ages import model_ages
from casegraph.memory import Memory
from casegraph.notifications.status import routes_of, status_of

_LARGE = 10_000
"""Episodes or facts. By judgement: past this, what reads them all is too dear for every scrape."""
_MANY_TASKS = 100
"""Likewise for tasks, each of which is a trip to the store."""
_KEPT_WHEN_LARGE_SECONDS = 300
"""By judgement: these figures move slowly, and no alert on them acts sooner."""
_ACCURACY_DAYS = 30
"""As for `confirmed_diagnoses`, so that first and last diagnoses can be compared."""


def gauge(memory: Memory, name: str, about: str, label: str, values: Mapping[str, float]) -> Metric:
    metric = GaugeMetricFamily(f"casegraph_{name}", about, labels=["tenant", label])
    for key, value in values.items():
        metric.add_metric([memory.tenant, key], value)
    return metric


def _counter(
    memory: Memory, name: str, about: str, label: str, values: Mapping[str, float]
) -> Metric:
    metric = CounterMetricFamily(f"casegraph_{name}", about, labels=["tenant", label])
    for key, value in values.items():
        metric.add_metric([memory.tenant, key], value)
    return metric


def _keep_seconds(size: int, large: int = _LARGE) -> float:
    return _KEPT_WHEN_LARGE_SECONDS if size > large else 0


def _episodes(memory: Memory) -> Sample:
    scenes = memory.parts.index.view().scenes
    sizes = {
        "hot": sum(scene.count("hot") for scene in scenes),
        "cold": sum(scene.count("cold") for scene in scenes),
    }
    return Sample([gauge(memory, "episodes", "Episodes in each tier.", "tier", sizes)])


def _accuracy(memory: Memory) -> Sample:
    view = memory.parts.index.view()
    last = memory.parts.scorecard.tally(view)
    first = memory.quality(days=_ACCURACY_DAYS, misses=1)
    metrics = [
        gauge(
            memory,
            "confirmed_diagnoses",
            "Episodes diagnosed in the last 30 days and confirmed since, "
            "by whether the last diagnosis was right.",
            "result",
            {"right": last[True], "wrong": last[False]},
        ),
        gauge(
            memory,
            "first_diagnoses",
            "Confirmed episodes that began in the last 30 days, by how the first diagnosis did.",
            "result",
            {
                "right": first.right.count,
                "wrong": first.right.total - first.right.count,
                "abstained": first.abstained,
            },
        ),
    ]
    return Sample(metrics, _keep_seconds(sum(scene.count() for scene in view.scenes)))


def _models(memory: Memory) -> Sample:
    view = memory.parts.index.view()
    ages = model_ages(view)
    counts = {state: each.scenes for state, each in ages.items()}
    oldest = {state: each.oldest for state, each in ages.items() if each.oldest}
    metrics = [
        gauge(memory, "models", "Scenes, by the state of their model.", "state", counts),
        gauge(
            memory,
            "oldest_model_timestamp_seconds",
            "When the oldest model in each state was fitted.",
            "state",
            oldest,
        ),
    ]
    return Sample(metrics, _keep_seconds(sum(scene.count() for scene in view.scenes)))


def _counts(memory: Memory) -> Sample:
    fired = {rule.id: rule.fired for rule in memory.rules.list()}
    lost = {"access": memory.lost_log_entries()}
    metrics = [
        _counter(memory, "rule_firings_total", "Times fired.", "rule", fired),
        _counter(memory, "lost_entries_total", "Entries not written.", "log", lost),
    ]
    return Sample(metrics)


def _jobs(memory: Memory) -> Sample:
    jobs = Runner(memory).statuses()
    succeeded = {job.name: bool(job.ok) for job in jobs if job.finished}
    ended = {job.name: job.finished.timestamp() for job in jobs if job.finished}
    due = {job.name: job.next_run.timestamp() for job in jobs if job.next_run}
    metrics = [
        gauge(memory, "job_ok", "1 if its last run succeeded.", "name", succeeded),
        gauge(memory, "job_finished_timestamp_seconds", "When its last run ended.", "name", ended),
        gauge(memory, "job_due_timestamp_seconds", "When its next run is due.", "name", due),
    ]
    return Sample(metrics)


def _notifications(memory: Memory) -> Sample:
    waiting, oldest = {}, {}
    for route in routes_of(memory.settings):
        messages = status_of(route, memory.parts.outboxes).waiting
        waiting[route.name] = len(messages)
        times = [message.since for message in messages if message.since]
        if times:
            oldest[route.name] = min(times).timestamp()
    metrics = [
        gauge(memory, "notifications_waiting", "Messages in the outbox.", "route", waiting),
        gauge(
            memory,
            "oldest_notification_timestamp_seconds",
            "Since when the oldest message has waited.",
            "route",
            oldest,
        ),
    ]
    return Sample(metrics)


def _facts(memory: Memory) -> Sample:
    sql = memory.parts.sql
    stored = sql.facts.count_by_state() if sql.in_use else {}
    counts = {state: stored.get(state, 0) for state in get_args(State)}
    metric = gauge(memory, "fact_versions", "Versions of facts and documents.", "state", counts)
    return Sample([metric], _keep_seconds(sum(stored.values())))


def _tasks(memory: Memory) -> Sample:
    count = len(memory.parts.tasks.live())
    metric = GaugeMetricFamily("casegraph_tasks", "Tasks that have not expired.", labels=["tenant"])
    metric.add_metric([memory.tenant], count)
    return Sample([metric], _keep_seconds(count, _MANY_TASKS))


def _probe_graph(memory: Memory) -> Sample:
    memory.parts.store.head(memory.tenant)
    return Sample()


def _probe_cold(memory: Memory) -> Sample:
    with suppress(FileNotFoundError):
        memory.parts.connections.folder.version("ping")
    return Sample()


def _probe_facts(memory: Memory) -> Sample:
    if memory.parts.sql.in_use:
        memory.parts.sql.facts.head()
    return Sample()


def _probe_working(memory: Memory) -> Sample:
    memory.parts.tasks.store().load("probe", "probe")
    return Sample()


GAUGES: dict[str, Read] = {
    "episodes": _episodes,
    "accuracy": _accuracy,
    "models": _models,
    "counts": _counts,
    "jobs": _jobs,
    "notifications": _notifications,
    "facts": _facts,
    "tasks": _tasks,
}
"""Each is read by itself, so an outage takes away only those that need that store."""

PROBES: dict[str, Read] = {
    "graph": _probe_graph,
    "cold": _probe_cold,
    "facts": _probe_facts,
    "working": _probe_working,
}
"""By the name of the store's breaker, which they also close once an idle store is back."""
