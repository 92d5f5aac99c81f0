"""Logs and traces summed up as series, in which the onset can be found as it is in metrics."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.columns import labels_in
from casegraph.telemetry.window import Series, Window

_MOST_INTERVALS = 120
_LEAST_INTERVALS = 12
_EVENTS_TO_AN_INTERVAL = 10
"""On average. All three are by judgement."""
_MOST_SOURCES = 500
"""The busiest. Past these, sources are ids and not components."""
_TROUBLE = ("warning", "error", "fatal")


def event_rates(window: Window) -> Series | None:
    """For each source, its lines and its troubles; for each service, its failures and latency."""
    logs = _timed(window.logs)
    traces = _timed(window.traces)
    tables = [table for table in (logs, traces) if table is not None]
    if not tables:
        return None
    times = np.concatenate([_times(table) for table in tables])
    count = np.clip(len(times) // _EVENTS_TO_AN_INTERVAL, _LEAST_INTERVALS, _MOST_INTERVALS)
    step = (times.max() - times.min()) // count + 1
    starts = times.min() + step * np.arange(count)

    measures: dict[str, Floats] = {}
    if logs is not None:
        is_trouble = pc.is_in(logs["level"], pa.array(_TROUBLE)).to_numpy()
        lines, troubles = _sums(logs, "source", starts, [np.ones(len(logs)), is_trouble])
        # The root of a count varies alike at every rate.
        measures["log traffic"] = np.sqrt(lines)
        measures["log errors"] = np.sqrt(troubles)
    if traces is not None:
        failed = traces["error"].cast(pa.float64()).fill_null(0).to_numpy()
        durations = traces["duration_us"].cast(pa.float64(), safe=False).fill_null(0).to_numpy()
        weights = [np.ones(len(traces)), failed, np.log1p(np.maximum(durations, 0))]
        spans, failures, log_durations = _sums(traces, "service", starts, weights)
        measures["span errors"] = np.sqrt(failures)
        measures["span latency"] = np.exp(rows.ratio(log_durations, spans))
    names = [f"{row}.{name}" for name, values in measures.items() for row in range(len(values))]
    return Series(names, starts, np.concatenate(list(measures.values())))


def _timed(table: pa.Table | None) -> pa.Table | None:
    if table is None or table["time"].null_count == len(table):
        return None
    return table.filter(table["time"].is_valid()) if table["time"].null_count else table


def _times(table: pa.Table) -> Longs:
    times: Longs = table["time"].cast(pa.int64()).to_numpy()
    return times


def _sums(table: pa.Table, by: str, starts: Longs, weights: list[Floats]) -> list[Floats]:
    """Of each of `weights`, by source and interval. Outside the table's own time it is unknown."""
    codes = labels_in(table[by]).codes
    events = np.bincount(codes)
    busiest = np.argsort(-events, kind="stable")[:_MOST_SOURCES]
    places = np.full(len(events), len(busiest) - 1)
    places[busiest] = np.arange(len(busiest))
    intervals = np.searchsorted(starts, _times(table), side="right") - 1
    cells = places[codes] * len(starts) + intervals
    sums = []
    for each in weights:
        by_cell = np.bincount(cells, each, len(busiest) * len(starts))
        total = by_cell.astype(np.float64).reshape(-1, len(starts))
        total[:, : intervals.min()] = np.nan
        total[:, intervals.max() + 1 :] = np.nan
        sums.append(total)
    return sums
