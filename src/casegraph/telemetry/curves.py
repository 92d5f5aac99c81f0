"""The numbers over time behind a signal, for plotting."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.postings import Floats, Longs
from casegraph.graph_model.signals import Signal
from casegraph.telemetry.logs.levels import TROUBLE
from casegraph.telemetry.series.metrics import Metrics, metrics_of
from casegraph.telemetry.window import Window

_INTERVALS = 40
"""Into which log lines and spans are counted. Chosen by eye."""
_MICROSECONDS_A_MILLISECOND = 1000


class Curve(NamedTuple):
    name: str
    times: Longs
    """In microseconds, rising."""
    values: Floats
    """NaN where there is no sample."""


class Curves:
    def __init__(self, window: Window) -> None:
        self._window = window

    def behind(self, signal: Signal) -> Curve | None:
        """None if the window no longer has it."""
        if signal.source == "series":
            return self._metric(signal.name)
        if signal.source == "logs":
            return self._log_lines(signal.component or "")
        return self._spans(signal.place)

    @cached_property
    def _metrics(self) -> Metrics | None:
        """As signals are read in them: a counter is its rate, and replicas are one."""
        return metrics_of(self._window.series) if self._window.series else None

    def _metric(self, name: str) -> Curve | None:
        metrics = self._metrics
        names = [str(each) for each in metrics.names] if metrics else []
        if metrics is None or name not in names:
            return None
        row = names.index(name)
        label = f"{name}, a second" if metrics.is_rate[row] else name
        return Curve(label, metrics.times, metrics.values[row])

    def _log_lines(self, source: str) -> Curve | None:
        """Its warnings and errors if it has any, and else all its lines."""
        logs = _timed(self._window.logs, ["source", "level"])
        if logs is None:
            return None
        lines = logs.filter(pc.field("source") == source)
        trouble = lines.filter(pc.field("level").isin(TROUBLE))
        if not lines:
            return None
        edges = _edges(logs)
        counts, _ = np.histogram((trouble or lines)["time"].to_numpy(), edges)
        what = "warnings and errors logged" if trouble else "lines logged"
        return Curve(f"{source} {what}".strip(), edges[1:], counts.astype(float))

    def _spans(self, service: str) -> Curve | None:
        traces = _timed(self._window.traces, ["service", "duration_us"])
        if traces is None:
            return None
        spans = traces.filter(pc.field("service") == service)
        if not spans:
            return None
        edges, times = _edges(traces), spans["time"].to_numpy()
        counts, _ = np.histogram(times, edges)
        totals, _ = np.histogram(times, edges, weights=spans["duration_us"].to_numpy())
        means = totals / np.where(counts, counts, np.nan) / _MICROSECONDS_A_MILLISECOND
        return Curve(f"{service} mean span, ms", edges[1:], means)


def _timed(table: pa.Table | None, columns: list[str]) -> pa.Table | None:
    """The rows that have a time, in microseconds, and these columns. None if there are none."""
    if table is None:
        return None
    timed = table.select(columns).append_column("time", table["time"].cast(pa.int64()))
    return timed.drop_null() or None


def _edges(table: pa.Table) -> Longs:
    """Where rows come at a steady pace, each interval takes as many beats, so flat stays flat."""
    moments = np.unique(table["time"].to_numpy())
    beat = int(np.median(np.diff(moments))) if len(moments) > 1 else 1
    span = int(moments[-1] - moments[0])
    length = beat * max(1, span // (beat * _INTERVALS))
    return np.arange(moments[0] - length, moments[-1] + length, length) + 1
