"""A Parquet file. A struct or map is spread into one column a key, such as `conditions.load`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from casegraph.case_files.sent_file import File
from casegraph.case_files.tables.cells import Unreadable, clean
from casegraph.case_files.tables.table import FileTable, Record, label_of
from casegraph.errors import InvalidInputError, did_you_mean

MAX_MAP_KEYS = 10_000
"""By judgement. With more, the keys are data such as ids, and every row would have them all."""

# These bound the memory that reading takes. All are by judgement.
_BATCH_CELLS = 200_000
_BATCH_MAPS = 1024
_BUFFER_BYTES = 2**16

_GIVEN_TWICE = Unreadable("is given twice in one map. Keep one.")
_BAD_VECTOR = "its vector is zero, or not all finite numbers. Make it null, to have it embedded."


def read_parquet(path: File, vectors: str | None = None) -> FileTable:
    """The column named `vectors` is none of the table's, and gives each record's vector."""
    with _parquet(path) as file:
        names = file.schema_arrow.names
        keys = [_keys(file, position) for position in range(len(names))]
        if vectors is not None:
            _check_vector_column(file.schema_arrow, vectors)
    labels = []
    for name, inner_keys in zip(names, keys, strict=True):
        if name == vectors:
            continue
        if inner_keys is None:
            labels.append(label_of(name))
        else:
            labels += [label_of(f"{name}.{key}") for key in inner_keys]
    batch_rows = max(1, _BATCH_CELLS // max(1, len(labels)))
    records = partial(_records, path, keys, batch_rows, vectors)
    if vectors is None:
        return FileTable(labels, records)
    return FileTable(labels, records, records_without_vectors=partial(records, skip_vectors=True))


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


def _check_vector_column(schema: Any, name: str) -> None:
    if schema.names.count(name) != 1:
        hint = did_you_mean(name, schema.names)
        raise InvalidInputError(f"--vectors {name!r} must match exactly one column.{hint}")
    kind = schema.field(name).type
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if not is_list or not pa.types.is_floating(kind.value_type):
        raise InvalidInputError(f"--vectors needs lists of floats, but {name!r} holds {kind}.")


def _vectors(array: Any, widths: set[int]) -> list[bytes | None]:
    """Each of length one. It is empty where a row has none, and None where it has a bad one.

    `widths` gathers those of the whole file.
    """
    lengths = array.value_lengths().fill_null(0).to_numpy()
    widths.update(np.unique(lengths[lengths > 0]).tolist())
    if len(widths) > 1:
        raise InvalidInputError(
            f"its vectors are of {min(widths)} and of {max(widths)} numbers, so they are not of "
            "one embedder. Leave out --vectors."
        )
    found: list[bytes | None] = [b""] * len(array)
    rows = np.flatnonzero(lengths).tolist()
    if not rows:
        return found
    numbers = array.flatten().to_numpy(zero_copy_only=False).reshape(len(rows), -1)
    with np.errstate(all="ignore"):
        numbers = numbers.astype("<f4", copy=False)
        norms = np.sqrt(np.einsum("ij,ij->i", numbers, numbers))
        units = numbers / norms[:, None]
    are_sound = (np.isfinite(norms) & (norms > 0)).tolist()
    for row, unit, is_sound in zip(rows, units, are_sound, strict=True):
        found[row] = unit.tobytes() if is_sound else None
    return found


def _records(
    path: File,
    keys: list[list[Any] | None],
    batch_size: int,
    vector_column: str | None,
    *,
    skip_vectors: bool = False,
) -> Iterator[Record]:
    number = 0
    widths: set[int] = set()
    with _parquet(path) as file:
        names = file.schema_arrow.names
        wanted = None
        # Columns are asked for by name, which works only where no name is another's too.
        if skip_vectors and _are_plain(names):
            keys = [inner for name, inner in zip(names, keys, strict=True) if name != vector_column]
            wanted = [name for name in names if name != vector_column]
        for batch in file.iter_batches(batch_size=batch_size, columns=wanted):
            columns = []
            vectors: list[bytes | None] = [b""] * len(batch)
            for name, array, inner in zip(batch.schema.names, batch.columns, keys, strict=True):
                if name == vector_column:
                    vectors = _vectors(array, widths)
                else:
                    columns += _spread(array, inner)
            for cells, vector in zip(zip(*columns, strict=True), vectors, strict=False):
                number += 1
                if vector is None:
                    yield Record("row", number, cells, _BAD_VECTOR)
                elif cells.count(None) < len(cells):
                    yield Record("row", number, cells, None, vector)


def _are_plain(names: list[str]) -> bool:
    """Distinct, and without the dot that would name a part of another column."""
    return len(set(names)) == len(names) and not any("." in name for name in names)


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
    if pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        return list(array.to_pylist())
    if pa.types.is_float32(array.type):
        # Through its shortest spelling, a float32's 0.65 stays 0.65 rather than 0.6499999761581421.
        array = array.cast(pa.string()).cast(pa.float64())
    if pa.types.is_float64(array.type) and not pc.any(pc.is_nan(array)).as_py():
        return list(array.to_pylist())
    if pa.types.is_timestamp(array.type) and array.type.unit == "ns":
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
