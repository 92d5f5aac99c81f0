"""What the kernels are given, and what they give back."""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from casegraph.index.kernels.compiling import array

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
_Int64s = Annotated[_Array, array(types.int64)]
_Float32s = Annotated[_Array, array(types.float32)]
_Float64s = Annotated[_Array, array(types.float64)]
_Float = Annotated[float, types.float64]
_Bitmaps = Annotated[_Array, array(types.uint32, 2)]


class Episodes(NamedTuple):
    of_row: _Int32s
    first_row: _Int32s
    cause: _Int32s
    """A code, which is -1 for none. So arrays by cause are indexed by the code plus one."""
    row_time: _Int64s


class Texts(NamedTuple):
    """By row."""

    vectors: Annotated[_Array, array(types.float32, 2)]
    codes: Annotated[_Array, array(types.uint8, 2)]
    """The vectors, in four bits for each number."""
    errors: _Float32s
    """The length of what those lose."""
    gram_counts: _Int32s


class Grams(NamedTuple):
    """Their postings, and the bitmaps of the common ones."""

    keys: _Int64s
    starts: _Int64s
    rows: _Int32s
    bitmap_of: _Int32s
    bitmaps: _Bitmaps


class Cells(NamedTuple):
    """A table's conditions. A cell is one condition of one row."""

    column_starts: _Int64s
    rows: _Int32s
    numbers: _Float64s
    term_counts: _Int32s
    term_keys: _Int64s
    term_starts: _Int64s
    term_rows: _Int32s
    """These three are the terms' postings."""


class Buckets(NamedTuple):
    of_cell: Annotated[_Array, array(types.uint8)]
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
    vector: _Float32s
    """Empty if the embedding does not count."""
    codes: Annotated[_Array, array(types.int8)]
    """The vector in eight bits for each number, laid out for `nibble_product`."""
    code_total: _Float
    step: _Float
    """What 1 is worth in a product of these codes with a row's."""
    error: _Float
    """The length of what the codes lose."""


class KeywordSums(NamedTuple):
    bounds: Annotated[_Array, array(types.uint32)]
    """By row, the total weight of the asked grams that it holds, with some rounded up."""
    bitmaps: _Bitmaps
    bitmap_starts: _Int64s
    excess: _Int64s
    """For each common gram that was asked: where its bitmap starts, and what rounding added."""


class Candidates(NamedTuple):
    """By row."""

    passing: Annotated[_Array, array(types.boolean)]
    condition_bounds: _Float32s
