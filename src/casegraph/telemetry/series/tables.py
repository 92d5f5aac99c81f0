"""Samples from a table.

A wide table has a column for each series. In a long one, label columns say which series a row
belongs to, and there is one column of values or one for each metric.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from casegraph.core.postings import Floats, Longs
from casegraph.errors import InvalidInputError
from casegraph.telemetry.series.columns import (
    Labels,
    decimal_mark,
    is_text,
    labels_in,
    numbers_in,
    times_in,
)
from casegraph.telemetry.series.limits import check_cells, check_points, check_series
from casegraph.telemetry.series.names import (
    COMPONENT_LABELS,
    distinct_names,
    name_from_header,
    name_from_labels,
)
from casegraph.telemetry.series.samples import Samples

TIME_COLUMNS = ("timestamp", "datetime", "date_time", "time", "ts", "date", "epoch", "t")
_TIME_WITH_A_UNIT = re.compile(r"(time|timestamp|ts|epoch)_(s|sec|seconds|ms|us|ns|utc|unix)")
_VALUE_COLUMNS = ("value", "val", "reading", "metric_value")
_METRIC_COLUMNS = (
    *("metric", "metric_name", "name", "series", "kpi", "kpi_name"),
    *("sensor", "signal", "tag", "variable", "field", "measurement"),
)
_NUMERIC_LABELS = ("code", "status", "status_code", "le", "quantile", "port", "partition", "shard")
"""Where rows share their times, these say which series a row is of, and measure nothing."""
_UNUSED_COLUMN = re.compile(
    r"|index|index_level_\d|unnamed_\d+|units?|notes?|remarks?|comments?|description|quality"
)
"""Row numbers, as data frames write them, and what is said about a sample."""
_LEAST_ROWS_TO_A_LABEL = 2
"""On average. A column whose cells repeat less holds notes or ids."""


class _Column(NamedTuple):
    name: str
    key: str
    cells: pa.ChunkedArray


def samples_in_table(table: pa.Table, default_metric: str) -> Samples:
    check_cells(table.num_rows * table.num_columns)
    check_series(table.num_columns - 1)
    if not table.num_rows:
        raise InvalidInputError("the table has no rows. Export the window around the incident.")
    columns = _columns(table)
    time = _time_column(columns)
    others = [each for each in columns if each is not time]
    others = [each for each in others if not _UNUSED_COLUMN.fullmatch(each.key)]
    decimal = decimal_mark(each.cells for each in others)
    times = times_in(time.name, _with_its_date(time, others), decimal)
    others = [each for each in others if each.key != "date"]

    value = _first(others, _VALUE_COLUMNS)
    metric = _first(others, _METRIC_COLUMNS)
    has_one_value = value is not None and metric is not None and is_text(metric.cells)
    shares_times = len(np.unique(times)) * _LEAST_ROWS_TO_A_LABEL <= len(times)
    measures: list[tuple[str, Floats]] = []
    labels: dict[str, Labels] = {}
    for column in others:
        names_series = column.key in COMPONENT_LABELS or (has_one_value and column is metric)
        names_series |= shares_times and column.key in _NUMERIC_LABELS
        may_measure = column is value if has_one_value else not names_series
        numbers = numbers_in(column.name, column.cells, decimal) if may_measure else None
        if numbers is not None:
            measures.append((default_metric if column is value else column.name, numbers))
        elif names_series or shares_times or value is not None:
            found = labels_in(column.cells)
            if names_series or (len(found.texts) - 1) * _LEAST_ROWS_TO_A_LABEL <= len(times):
                labels["__name__" if has_one_value and column is metric else column.key] = found
    if not measures:
        raise InvalidInputError(
            "no column holds numbers. Give a column for each series, or the columns time, "
            "metric and value."
        )
    return _samples(times, measures, labels, default_metric)


def _samples(
    times: Longs, measures: list[tuple[str, Floats]], labels: dict[str, Labels], default: str
) -> Samples:
    check_points(len(times) * len(measures))
    groups = np.zeros(len(times), np.int64)
    for label in labels.values():
        _, groups = np.unique(groups * len(label.texts) + label.codes, return_inverse=True)
    _, examples = np.unique(groups, return_index=True)
    check_series(len(examples) * len(measures))
    label_sets = [
        {key: label.texts[label.codes[row]] for key, label in labels.items()} for row in examples
    ]
    headers = distinct_names([header for header, _ in measures])
    names = [_name(header, each, default) for header in headers for each in label_sets]
    rows = np.arange(len(measures))[:, None] * len(examples) + groups
    values = np.concatenate([numbers for _, numbers in measures])
    return Samples(names, rows.ravel(), np.tile(times, len(measures)), values)


def _name(header: str, labels: dict[str, str], default_metric: str) -> str:
    labels = dict(labels)
    metric = labels.pop("__name__", "") or header
    if not any(labels.values()):
        return name_from_header(metric, default_metric)
    if len(labels) == 1 and "." not in metric and labels.keys().isdisjoint(_NUMERIC_LABELS):
        # Whatever a lone label is called, such as device or entity, it says whose metric this is.
        ((key, owner),) = labels.items()
        return name_from_labels(metric, {key if key in COMPONENT_LABELS else "component": owner})
    return name_from_labels(metric, labels)


def _columns(table: pa.Table) -> list[_Column]:
    columns = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(cells.type):
            raise InvalidInputError(
                f"column {name!r} holds lists or objects. Give each label a column of its own."
            )
        columns.append(_Column(name.strip(), key_of(name), cells))
    return columns


def key_of(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()


def _first(columns: list[_Column], keys: tuple[str, ...]) -> _Column | None:
    named = [column for column in columns if column.key in keys]
    return min(named, key=lambda column: keys.index(column.key), default=None)


def _time_column(columns: list[_Column]) -> _Column:
    """The one that is named so, or else one that holds times, as a data frame's index does."""
    named = _first(columns, TIME_COLUMNS)
    typed = [column for column in columns if pa.types.is_timestamp(column.cells.type)]
    # Beside real times, a column `t` may well be a temperature.
    if named is not None and not (named.key == "t" and typed):
        return named
    candidates = typed or [each for each in columns if _TIME_WITH_A_UNIT.fullmatch(each.key)]
    if not candidates:
        listed = ", ".join(repr(column.name[:40]) for column in columns[:5])
        raise InvalidInputError(f"no column holds times: the first are {listed}. Name one 'time'.")
    return candidates[0]


def _with_its_date(time: _Column, others: list[_Column]) -> pa.ChunkedArray:
    """Loggers often write the date and the time of day in two columns."""
    date = _first(others, ("date",))
    first = str(time.cells[0].as_py())
    if date is None or not re.match(r"\s*\d\d?:\d\d", first):
        return time.cells
    return pc.binary_join_element_wise(date.cells.cast("string"), time.cells.cast("string"), " ")
