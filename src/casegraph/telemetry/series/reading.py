"""From any source of metrics to series on one time axis."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from casegraph.telemetry.window import Series


def read_series(source: Any) -> Series:
    if isinstance(source, Path):
        source = source.read_bytes()
    if isinstance(source, bytes):
        read = pq.read_table if source.startswith(b"PAR1") else pyarrow.csv.read_csv
        source = read(pa.BufferReader(source))
    table = pa.table(source).sort_by("time")
    times = table["time"].cast(pa.timestamp("us", "UTC")).cast(pa.int64()).to_numpy()
    table = table.drop_columns("time")
    values = [column.cast(pa.float64()).to_numpy() for column in table.columns]
    return Series(table.column_names, times, np.array(values))


def joined_series(earlier: Series, later: Series) -> Series:
    names = list(dict.fromkeys(earlier.names + later.names))
    rows = {name: row for row, name in enumerate(names)}
    times = np.union1d(earlier.times, later.times)
    values = np.full((len(names), len(times)), np.nan)
    for part in (earlier, later):
        cells = np.ix_([rows[name] for name in part.names], np.searchsorted(times, part.times))
        values[cells] = np.where(np.isnan(part.values), values[cells], part.values)
    return Series(names, times, values)
