"""One table of the settings, ready to be asked; and which of them serves a tenant's scene."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from casegraph.core.names import name_key, spelling_among
from casegraph.core.values import MAX_MAGNITUDE, Conditions
from casegraph.errors import InvalidInputError, NotFoundError, QueryError, StoreUnavailableError
from casegraph.prometheus_settings import PrometheusSettings
from casegraph.settings import Settings
from casegraph.telemetry.prometheus.client import MAX_REPLY_BYTES, Client, Reply, SlowQueryError
from casegraph.telemetry.prometheus.promql import Template

_CONDITIONS_OF_LABELS = {"alertname": "alerts", "alerts": "alerts_label"}
"""The labels that an episode of alerts keeps under another name."""
_CONDITIONS_OF_ALL_SERIES = ("series changed", "series changed most")
_ANY_SCENE = ""
"""No scene has this name."""


class Ranges(NamedTuple):
    results: list[dict[str, Any]]
    """As Prometheus gives them, each with a metric's name."""
    problems: dict[str, str]
    """By query, why it gave nothing."""


class Source:
    def __init__(self, table: PrometheusSettings, settings: Settings) -> None:
        self.table = table
        self.series = _templates(table.series, table.scope)
        self.checks = _templates(table.checks, table.scope)
        self._client = Client(table, settings)

    def end_of_window(self, alert: datetime) -> datetime:
        return alert + timedelta(seconds=self.table.after_seconds)

    def ranges(self, conditions: Conditions, alert: datetime, now: datetime) -> Ranges:
        """The window around the alert, as far as it has happened."""
        table, step = self.table, self.table.step_seconds
        # Every fetch has its samples at the same times, so that a later one replaces an earlier.
        start = math.ceil((alert.timestamp() - table.before_seconds) / step) * step
        end = min(self.end_of_window(alert), now).timestamp()
        if end < start:
            raise InvalidInputError(f"The window around {alert.isoformat()} has not begun yet.")
        found = Ranges([], {})
        room = MAX_REPLY_BYTES
        was_slow = False
        for name, template in self.series.items():
            try:
                reply = self._client.over(filled(template, conditions), start, end, room)
                found.results.extend(_named(reply, name))
            except QueryError as error:
                found.problems[name] = str(error)
                was_slow = was_slow or isinstance(error, SlowQueryError)
            else:
                room -= reply.size
        if was_slow and not found.results:
            raise StoreUnavailableError(
                f"Prometheus at {table.url} ran out of time. Try again, or raise timeout_seconds."
            )
        return found

    def number(self, query: str, time: datetime) -> float | None:
        """None if nothing was found."""
        match self._client.at(query, time.timestamp()):
            case Reply("vector", []):
                return None
            case Reply("vector", [{"value": [_, str(text)]}]) | Reply("scalar", [_, str(text)]):
                return _number(text)
            case Reply("vector", [_, _, *_] as several):
                raise QueryError(
                    f"It gave {len(several):,} series, and a check has one result. "
                    "Put max(), min(), sum() or count() around it."
                )
        raise QueryError("It gave no single number. Use a query that gives an instant vector.")

    def check_of(self, condition: str) -> Template | None:
        return self.checks.get(spelling_among(condition, self.checks))

    def series_behind(self, condition: str) -> dict[str, Template]:
        """The queries whose series this condition is read from, as "cart.error_rate change" is."""
        # They need Arrow, which is slow to import.
        from casegraph.telemetry.series.conditions import CHANGE
        from casegraph.telemetry.series.variation import VARIATIONS

        if condition in _CONDITIONS_OF_ALL_SERIES:
            return self.series
        endings = (CHANGE.format(""), *(f" {variation.name}" for variation in VARIATIONS))
        if not condition.endswith(endings):
            return {}
        metric, *_ = re.split(r"[{\s]", condition.rpartition(".")[-1])
        if metric in self.series:
            return {metric: self.series[metric]}
        return {name: each for name, each in self.series.items() if metric in each.metrics}

    def how_to_check(self, condition: str, known: Conditions) -> str | None:
        """The queries that answer a check, one a line."""
        check = self.check_of(condition)
        templates = [check] if check else self.series_behind(condition).values()
        return "\n".join(_shown(template, known) for template in templates) or None

    def describe(self, now: datetime) -> str:
        """Tries every query, with a label that selects nothing in each placeholder."""
        for name, template in (*self.series.items(), *self.checks.items()):
            try:
                self._client.at(template.filled(lambda _: ["casegraph-doctor"]), now.timestamp())
            except QueryError as error:
                raise QueryError(f"Query {name!r}: {error}") from None
        scenes = ", ".join(self.table.scenes) or "any scene"
        counts = f"{len(self.series)} for series, {len(self.checks)} for checks"
        return f"{self.table.url} for {scenes}; queries: {counts}"


@dataclass(frozen=True)
class TenantSources:
    """All that a tenant's memory is given, so it has no way to another tenant's."""

    tenant: str
    by_scene: Mapping[str, Source]

    def all(self) -> list[Source]:
        return list(dict.fromkeys(self.by_scene.values()))

    def find(self, scene: str) -> Source | None:
        return self.by_scene.get(name_key(scene)) or self.by_scene.get(_ANY_SCENE)

    def of(self, scene: str) -> Source:
        source = self.find(scene)
        if source is None:
            raise NotFoundError(
                f"No Prometheus is set for scene {scene!r} of tenant {self.tenant!r}. "
                "Add a [[prometheus]] table with that `tenant` to casegraph.toml."
            )
        return source


class Sources:
    """A process's. Making them reads every query, and contacts nothing."""

    def __init__(self, settings: Settings) -> None:
        self._by_tenant: dict[str, dict[str, Source]] = {}
        for table in settings.prometheus:
            source = Source(table, settings)
            by_scene = self._by_tenant.setdefault(table.tenant, {})
            for scene in table.scenes or [_ANY_SCENE]:
                if by_scene.setdefault(name_key(scene), source) is not source:
                    which = f"scene {scene!r}" if scene else "every scene"
                    raise InvalidInputError(
                        f"Setting prometheus: two tables serve {which} of tenant "
                        f"{table.tenant!r}. Join them, or give them different `scenes`."
                    )

    def of(self, tenant: str) -> TenantSources:
        return TenantSources(tenant, self._by_tenant.get(tenant, {}))


def filled(template: Template, conditions: Conditions) -> str:
    return template.filled(partial(_label_values, conditions))


def _shown(template: Template, conditions: Conditions) -> str:
    """Where a label is missing, it keeps its placeholders."""
    try:
        return filled(template, conditions)
    except QueryError:
        return template.text


def _label_values(conditions: Conditions, label: str) -> Sequence[str]:
    name = spelling_among(_CONDITIONS_OF_LABELS.get(label, label), conditions)
    held: Any = conditions.get(name, [])
    return [_as_label(each) for each in (held if isinstance(held, list) else [held])]


def _as_label(value: str | float | bool) -> str:
    """`--set shard=3` is stored as a number, and Prometheus has it as "3"."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _templates(queries: Mapping[str, str], scope: Mapping[str, str]) -> dict[str, Template]:
    templates = {}
    for name, query in queries.items():
        try:
            templates[name] = Template(query, scope)
        except InvalidInputError as error:
            raise InvalidInputError(f"Setting prometheus, query {name!r}: {error}") from None
    return templates


def _named(reply: Reply, name: str) -> list[dict[str, Any]]:
    """A function such as `rate` drops the metric's name. The query's own then stands for it."""
    try:
        return [
            {"metric": {"__name__": name, **each["metric"]}, "values": each["values"]}
            for each in reply.result
        ]
    except (KeyError, TypeError):
        raise QueryError("It gave no plain numbers. Use histogram_quantile() or so.") from None


def _number(text: str) -> float | None:
    """NaN is what a ratio of no requests gives."""
    number = float(text)
    if abs(number) > MAX_MAGNITUDE:
        raise QueryError(f"It gave {text}, which cannot be recorded. Bound it with clamp().")
    return None if math.isnan(number) else number
