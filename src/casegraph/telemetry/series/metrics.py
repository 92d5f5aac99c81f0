"""Raw series made fit to compare: counters as rates, and the replicas of a component as one."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.telemetry.series import rows
from casegraph.telemetry.series.counters import are_counters, rates
from casegraph.telemetry.series.kinds import Kind, kind_of
from casegraph.telemetry.series.names import SeriesName, parsed
from casegraph.telemetry.series.rows import Mask
from casegraph.telemetry.window import Series

_HISTOGRAM_PART = re.compile(r"(?P<stem>[^{]*)_(?P<part>sum|count)(?P<labels>\{.*)?")


class Metrics(NamedTuple):
    """Everything but `times` is by metric, in the order of their names."""

    names: list[SeriesName]
    kinds: list[Kind]
    is_rate: Mask
    times: Longs
    values: Floats


def metrics_of(series: Series) -> Metrics:
    names = [parsed(name) for name in series.names]
    values = series.values.copy()
    histograms = _histograms(names)
    # Whatever its shape, a histogram's count is a counter if its sum is.
    is_counter = are_counters([name.metric for name in names], values)
    for total, count in histograms.items():
        is_counter[count] |= is_counter[total]
    values[is_counter] = rates(values[is_counter], series.times)
    for total, count in histograms.items():
        values[total] = rows.ratio(values[total], values[count])
        is_counter[total] = False
        metric = _HISTOGRAM_PART.sub(r"\g<stem>_mean\g<labels>", names[total].metric)
        names[total] = names[total]._replace(metric=metric)

    replicas: dict[SeriesName, list[int]] = defaultdict(list)
    for row, name in enumerate(names):
        replicas[name].append(row)
    distinct = sorted(replicas, key=str)
    kinds = [kind_of(name.metric) for name in distinct]
    first_rows = [replicas[name][0] for name in distinct]
    joined = values[first_rows]
    for row, name in enumerate(distinct):
        if len(replicas[name]) > 1:
            joined[row] = _joined(values[replicas[name]], adds_up=kinds[row] == "traffic")
    return Metrics(distinct, kinds, is_counter[first_rows], series.times, joined)


def _histograms(names: list[SeriesName]) -> dict[int, int]:
    """The row of each `_sum`, and that of its `_count`. Replicas pair up in their order."""
    parts: dict[SeriesName, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, name in enumerate(names):
        match = _HISTOGRAM_PART.fullmatch(name.metric)
        if match:
            histogram = name._replace(metric=match["stem"] + (match["labels"] or ""))
            parts[histogram][match["part"]].append(row)
    pairs: dict[int, int] = {}
    for found in parts.values():
        if len(found["sum"]) == len(found["count"]):
            pairs.update(zip(found["sum"], found["count"], strict=True))
    return pairs


def _joined(replicas: Floats, *, adds_up: bool) -> Floats:
    """The mean of the replicas, or their sum. A missed scrape is no change in either."""
    columns = np.arange(replicas.shape[1])
    has_sample = ~np.isnan(replicas)
    filled = np.full(replicas.shape, np.nan)
    for row in np.flatnonzero(has_sample.any(axis=1)):
        known = columns[has_sample[row]]
        filled[row] = np.interp(columns, known, replicas[row, known], left=np.nan, right=np.nan)
    together = np.nansum(filled, axis=0) if adds_up else rows.mean(filled.T)
    return np.where(has_sample.any(axis=0), together, np.nan)
