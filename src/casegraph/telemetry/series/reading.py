"""From any source of metrics to series on one time axis."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from casegraph.errors import InvalidInputError
from casegraph.telemetry.series.files import contents_of, parsed_file
from casegraph.telemetry.series.limits import check_points
from casegraph.telemetry.series.names import with_origin
from casegraph.telemetry.series.range_query import is_answer, samples_in_answer
from casegraph.telemetry.series.samples import aligned, concatenated, samples_of
from casegraph.telemetry.series.tables import samples_in_table
from casegraph.telemetry.window import Series

_UNNAMED = "value"


def read_series(source: Any) -> Series:
    """From a path, a file's bytes, a table, a data frame or parsed JSON, or a list of those."""
    return _read(source, _UNNAMED)


def joined_series(earlier: Series, later: Series) -> Series:
    """Where both have a sample, that of `later` is kept."""
    return _joined([earlier, later])


def _read(source: Any, default_metric: str) -> Series:
    if isinstance(source, Series):
        return source
    if isinstance(source, Path):
        try:
            return _read(contents_of(source), default_metric)
        except InvalidInputError as error:
            raise InvalidInputError(f"{source.name}: {error}") from error
    if isinstance(source, bytes):
        return _read(parsed_file(source), default_metric)
    if is_answer(source):
        return aligned(samples_in_answer(source, default_metric))
    if isinstance(source, Mapping) and source and all(map(is_answer, source.values())):
        return _read_all([(answer, str(name)) for name, answer in source.items()])
    if isinstance(source, list | tuple):
        if all(is_answer(item) and "metric" in item for item in source):
            return _read({"resultType": "matrix", "result": list(source)}, default_metric)
        if not all(map(_is_row, source)):
            return _read_all([(item, default_metric) for item in source])
    return aligned(samples_in_table(_table(source), default_metric))


def _read_all(sources: list[tuple[Any, str]]) -> Series:
    """Parts of one series are joined. Series that only share a name are kept apart."""
    parts = []
    points = 0
    for source, default_metric in sources:
        parts.append(_read(source, default_metric))
        points += parts[-1].values.size
        check_points(points)
    clashing = _clashing_names(parts)
    named = []
    for number, ((source, _), part) in enumerate(zip(sources, parts, strict=True), 1):
        origin = source.name.partition(".")[0] if isinstance(source, Path) else ""
        names = [
            with_origin(name, origin, number) if name in clashing else name for name in part.names
        ]
        named.append(part._replace(names=names))
    return _joined(named)


def _clashing_names(parts: list[Series]) -> set[str]:
    """Those under which two parts cover mostly the same time, with other values."""
    clashing = set()
    latest: dict[str, tuple[Series, int]] = {}
    for part in parts:
        for row, name in enumerate(part.names):
            if name in latest:
                other, other_row = latest[name]
                known = ~np.isnan(other.values[other_row])
                if known.any():
                    times = other.times[known]
                    values = other.values[other_row, known]
                    expected = np.interp(part.times, times, values, left=np.nan, right=np.nan)
                    differs = np.abs(part.values[row] - expected) > 0
                    if differs.sum() > len(part.times) / 2:
                        clashing.add(name)
            latest[name] = (part, row)
    return clashing


def _joined(parts: list[Series]) -> Series:
    return aligned(concatenated([samples_of(part) for part in parts]))


def _is_row(item: Any) -> bool:
    if not isinstance(item, Mapping):
        return False
    return not any(isinstance(cell, Mapping | list) for cell in item.values())


def _table(source: Any) -> pa.Table:
    try:
        if isinstance(source, list | tuple):
            keys = dict.fromkeys(key for row in source for key in row)
            check_points(len(keys) * len(source))
            return pa.table({key: [row.get(key) for row in source] for key in keys})
        return pa.table(source)
    except InvalidInputError:
        raise
    except (pa.ArrowException, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InvalidInputError(
            f"this {type(source).__name__} is not a table ({str(error)[:200]}). Give CSV, Parquet, "
            "an Arrow table, a data frame, or Prometheus's answer to a range query."
        ) from error
