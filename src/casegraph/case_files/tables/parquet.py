"""A Parquet file. A struct or map is spread into one column a key, such as `conditions.load`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from casegraph.case_files.sent_file import File
from casegraph.case_files.tables.cells import Unreadable, clean
from casegraph.case_files.tables.table import FileTable, Record, label_of
from casegraph.errors import InvalidInputError

MAX_MAP_KEYS = 10_000
"""By judgement. With more, the keys are data such as ids, and every row would have them all."""

# These bound the memory that reading takes. All are by judgement.
_BATCH_CELLS = 200_000
_BATCH_MAPS = 1024
_BUFFER_BYTES = 2**16

_GIVEN_TWICE = Unreadable("is given twice in one map. Keep one.")


def read_parquet(path: File) -> FileTable:
    with _parquet(path) as file:
        names = file.schema_arrow.names
        keys = [_keys(file, position) for position in range(len(names))]
    labels = []
    for name, inner_keys in zip(names, keys, strict=True):
        if inner_keys is None:
            labels.append(label_of(name))
        else:
            labels += [label_of(f"{name}.{key}") for key in inner_keys]
    batch_rows = max(1, _BATCH_CELLS // max(1, len(labels)))
    return FileTable(labels, partial(_records, path, keys, batch_rows))


@contextmanager
def _parquet(path: File) -> Iterator[Any]:
    with path.open("rb") as stream:
        try:
            yield pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InvalidInputError(
                f"this is not a readable Parquet file ({error}). "
                "Export it again, or pass the right --format."
            ) from error


def _keys(file: Any, position: int) -> list[Any] | None:
    """The keys of a struct or map column, and None for any other."""
    field = file.schema_arrow.field(position)
    if pa.types.is_struct(field.type):
        return [inner.name for inner in field.type]
    if not pa.types.is_map(field.type) or pa.types.is_nested(field.type.key_type):
        return None
    keys: dict[Any, None] = {}
    for batch in file.iter_batches(batch_size=_BATCH_MAPS, columns=[field.name]):
        keys.update((key, None) for key in batch.column(0).keys.unique().to_pylist())
        if len(keys) > MAX_MAP_KEYS:
            raise InvalidInputError(
                f"column {field.name!r} has over {MAX_MAP_KEYS:,} keys. Export JSON Lines instead."
            )
    return list(keys)


def _records(path: File, keys: list[list[Any] | None], batch_size: int) -> Iterator[Record]:
    number = 0
    with _parquet(path) as file:
        for batch in file.iter_batches(batch_size=batch_size):
            columns = []
            for array, inner_keys in zip(batch.columns, keys, strict=True):
                columns += _spread(array, inner_keys)
            for cells in zip(*columns, strict=True):
                number += 1
                if any(cell is not None for cell in cells):
                    yield Record("row", number, cells)


def _spread(array: Any, keys: list[Any] | None) -> list[list[Any]]:
    if keys is None:
        return [_cells(array)]
    if pa.types.is_struct(array.type):
        return [_cells(inner) for inner in array.flatten()]
    # Arrow keeps the entries of all rows end to end, and `offsets` says where each row's start.
    items = _cells(array.items)
    names = array.keys.to_pylist()
    offsets = array.offsets.to_pylist()
    columns: dict[Any, list[Any]] = {key: [None] * len(array) for key in keys}
    for row in range(len(array)):
        for entry in range(offsets[row], offsets[row + 1]):
            column = columns[names[entry]]
            column[row] = items[entry] if column[row] is None else _GIVEN_TWICE
    return list(columns.values())


def _cells(array: Any) -> list[Any]:
    if pa.types.is_float32(array.type):
        # Through its shortest spelling, a float32's 0.65 stays 0.65 rather than 0.6499999761581421.
        array = array.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(array.type) and array.type.unit == "ns":
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
    try:
        return [clean(value) for value in array.to_pylist()]
    except (ValueError, OverflowError):
        return [_cell(scalar) for scalar in array]


def _cell(scalar: Any) -> Any:
    try:
        return clean(scalar.as_py())
    except (ValueError, OverflowError):
        return Unreadable(f"holds a {scalar.type} value that is out of range or malformed.")
