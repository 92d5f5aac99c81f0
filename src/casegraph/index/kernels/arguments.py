"""What the kernels are given, and what they give back."""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from casegraph.index.kernels.compiling import array
from casegraph.index.table import SPAN

CONDITION = np.dtype(
    [
        ("weight", np.float64),
        ("unknown", np.float64),
        ("number", np.float64),
        ("centre", np.float64),
        ("spread", np.float64),
        ("first_term", np.int64),
        ("end_term", np.int64),
    ]
)
"""A `QueryCondition`. Its number is NaN if it has none, and its terms are a span of the query's."""

FOUND = np.dtype(
    [
        ("group", np.int64),
        ("row", np.int64),
        ("score", np.float64),
        ("conditions", np.float64),
        ("text", np.float64),
        ("embedding", np.float64),
        ("keywords", np.float64),
        ("recency", np.float64),
    ]
)
"""An episode's best row: its group, and then the last fields of `Scored`."""

ABSENT = -1
"""For a key, a column, a bitmap or a group that is not there."""

_Array = NDArray[Any]
_Int32s = Annotated[_Array, array(types.int32)]
_Uint32s = Annotated[_Array, array(types.uint32)]
_Int64s = Annotated[_Array, array(types.int64)]
_Float32s = Annotated[_Array, array(types.float32)]
_Float64s = Annotated[_Array, array(types.float64)]
_Float = Annotated[float, types.float64]
_Flags = Annotated[_Array, array(types.boolean)]
_Nibbles = Annotated[_Array, array(types.uint8, 2)]
_Bitmaps = Annotated[_Array, array(types.uint32, 2)]


class Episodes(NamedTuple):
    of_row: _Int32s
    first_row: _Int32s
    cause: _Int32s
    """A code, which is -1 for none. So arrays by cause are indexed by the code plus one."""
    row_time: _Int64s


class Texts(NamedTuple):
    """By row: the `VectorColumns`, and how many grams it holds."""

    coarse: _Nibbles
    fine: _Nibbles
    scales: _Float32s
    errors: _Float32s
    gram_counts: _Int32s


class Grams(NamedTuple):
    """The `PackedGrams`."""

    keys: _Uint32s
    starts: _Uint32s
    steps: Annotated[_Array, array(types.uint8)]
    common: _Int32s
    bitmaps: _Bitmaps


class Cells(NamedTuple):
    """A table's conditions. A cell is one condition of one row."""

    spans: Annotated[_Array, array(numba.from_dtype(SPAN))]
    rows: _Int32s
    numbers: _Float64s
    term_counts: _Int32s
    term_keys: _Int64s
    term_starts: _Int64s
    term_rows: _Int32s
    """These three are the terms' postings."""


class Buckets(NamedTuple):
    of_number: Annotated[_Array, array(types.uint8)]
    edges: Annotated[_Array, array(types.float64, 2)]
    """By column."""


class AskedConditions(NamedTuple):
    each: Annotated[_Array, array(numba.from_dtype(CONDITION))]
    term_keys: _Int64s
    term_weights: _Float64s


class AskedText(NamedTuple):
    share: _Float
    """Of the whole score."""
    embedding_share: _Float
    """Of the text's match."""
    gram_count: _Float
    gram_weight: _Float
    """The total, in `GRAM_WEIGHT_UNITS`."""
    codes: Annotated[_Array, array(types.int8)]
    """The vector's, laid out for `nibble_product`. Empty if the embedding does not count."""
    code_total: _Float
    scale: _Float
    """What a code of 1 is worth."""
    gram_keys: _Int64s
    gram_weights: _Uint32s


class KeywordSums(NamedTuple):
    bounds: _Uint32s
    """By row, the total weight of the asked grams that it holds, with some rounded up."""
    bitmaps: _Bitmaps
    bitmap_starts: _Int64s
    excess: _Int64s
    """For each common gram that was asked: where its bitmap starts, and what rounding added."""


class Candidates(NamedTuple):
    """By row."""

    passing: _Flags
    condition_bounds: _Float32s


class Rows(NamedTuple):
    """Of a part, under a filter."""

    passing: _Flags
    needed: Annotated[_Array, array(types.uint8)]
    """A bit for each row whose text may count. It is empty if no row passes."""


class Bounds(NamedTuple):
    """What one scan of a part leaves for the query's next. All are empty before the first."""

    keywords: _Uint32s
    bitmap_starts: _Int64s
    excess: _Int64s
    """These three are of its `KeywordSums`."""
    conditions: _Float32s
