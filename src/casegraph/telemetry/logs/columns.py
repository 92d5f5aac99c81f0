"""Small steps over whole columns, for which Arrow or NumPy has no single call."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from casegraph.core.postings import Longs

Flags = NDArray[np.bool_]


def flags(booleans: pa.Array) -> Flags:
    """A null is false."""
    return np.asarray(booleans.fill_null(False).to_numpy(zero_copy_only=False))


def holding(texts: pa.Array, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(texts, pattern))


def lengths(texts: pa.Array) -> Longs:
    """In bytes. A null has none."""
    return np.asarray(pc.binary_length(texts).fill_null(0).to_numpy(), np.int64)


def extracted(texts: pa.Array, pattern: str) -> pa.Array:
    """What the pattern's one group holds in each text, or null."""
    [group] = pc.extract_regex(texts, pattern).flatten()
    return group


def mapped(texts: pa.Array, function: Callable[[str], Any], to: pa.DataType) -> pa.Array:
    """Calls the function once for each distinct text."""
    encoded = texts.dictionary_encode()
    results = [function(text) for text in encoded.dictionary.to_pylist()]
    return pa.array(results, to).take(encoded.indices)


def replaced(column: pa.Array, where: Flags, values: pa.Array) -> pa.Array:
    """The column with one of the values in each row that is flagged."""
    if not where.any():
        return column
    rows = np.where(where, len(column) + np.cumsum(where) - 1, np.arange(len(column)))
    return pa.concat_arrays([column, values]).take(rows)


def joined(texts: pa.Array, begins: Flags, separator: str) -> pa.Array:
    """Each run of texts as one. `begins` flags the first of each run."""
    offsets = np.append(np.flatnonzero(begins), len(texts)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), separator)


def previous(values: NDArray[Any]) -> NDArray[Any]:
    """The value in the row above. The first row has zero."""
    above = np.zeros_like(values)
    above[1:] = values[:-1]
    return above


def latest(where: Flags) -> Longs:
    """For each row, the nearest flagged row at or above it, or else row 0."""
    return np.maximum.accumulate(np.where(where, np.arange(len(where)), 0))


def first_rows(codes: NDArray[Any], count: int) -> Longs:
    """Where each of the codes from 0 to `count` first occurs."""
    rows = np.full(count, len(codes))
    np.minimum.at(rows, codes, np.arange(len(codes)))
    return rows


def with_column(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)
