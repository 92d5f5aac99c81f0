"""The workload as Parquet files with vectors, made a chunk at a time and never held whole."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import workload

VECTOR_COLUMN = "vector"


class Vectors:
    """The workload's, sliced like a matrix. Those of one range can be kept at hand."""

    def __init__(self) -> None:
        self._start = 0
        self._kept = np.zeros((0, workload.WIDTH), np.float32)

    def keep(self, start: int, stop: int) -> None:
        self._start = start
        self._kept = workload.vectors(start, stop)

    def __getitem__(self, numbers: int | slice) -> np.ndarray:
        if not isinstance(numbers, slice):
            return self[numbers : numbers + 1][0]
        first, end = numbers.start - self._start, numbers.stop - self._start
        if first >= 0 and end <= len(self._kept):
            return self._kept[first:end]
        return workload.vectors(numbers.start, numbers.stop)


def write_chunk(path: Path, start: int, stop: int, vectors: Vectors) -> None:
    tables = []
    for first in range(start, stop, workload.BLOCK):
        end = min(first + workload.BLOCK, stop)
        column = pa.FixedSizeListArray.from_arrays(vectors[first:end].ravel(), workload.WIDTH)
        cases = pa.Table.from_pylist(list(workload.cases(first, end)))
        tables.append(cases.append_column(VECTOR_COLUMN, column))
    pq.write_table(
        pa.concat_tables(tables),
        path,
        row_group_size=workload.BLOCK,
        compression="none",
        use_dictionary=False,
    )
