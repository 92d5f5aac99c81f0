"""A row's cosine with the question: a bound from its coarse nibbles, and the exact one."""

from typing import Any

import numpy as np

from casegraph.index.kernels.arguments import AskedText, Texts
from casegraph.index.kernels.compiling import inlined
from casegraph.index.kernels.instructions import LINE, nibble_product
from casegraph.index.vector_columns import (
    CODE_OFFSET,
    LEVELS,
    LOW_NIBBLE,
    MIDDLE_LEVEL,
    NIBBLE_BITS,
)

_STRIDE = 3 * LINE
"""The nibbles of 384 dimensions, of which most models have a multiple."""


@inlined
def bytes_to_read(texts: Texts, asked: AskedText) -> Any:
    """Of a row's nibbles. It is 0 if the embedding does not count."""
    return texts.coarse.shape[1] if len(asked.codes) else 0


@inlined
def cosine_bound(texts: Texts, asked: AskedText, width: int, row: int) -> Any:
    """By Cauchy-Schwarz, an error moves a product with a unit vector by at most its length."""
    product = LEVELS * _product(texts.coarse, asked.codes, width, row)
    rough = (product + (MIDDLE_LEVEL - CODE_OFFSET) * asked.code_total) * asked.scale
    return max(rough * texts.scales[np.uint64(row)] + texts.errors[np.uint64(row)], 0.0)


@inlined
def exact_cosine(texts: Texts, asked: AskedText, row: int) -> Any:
    """As in `index.matching`."""
    width = bytes_to_read(texts, asked)
    product = LEVELS * _product(texts.coarse, asked.codes, width, row)
    product += _product(texts.fine, asked.codes, width, row)
    cosine = (product - CODE_OFFSET * asked.code_total) * texts.scales[row] * asked.scale
    return min(max(cosine, 0.0), 1.0)


@inlined
def _product(nibbles: Any, asked_codes: Any, width: int, row: int) -> Any:
    """The dot product of a row's nibbles, which are `width` bytes, with the question's codes."""
    total, at = 0, 0
    while at + _STRIDE <= width:
        total += nibble_product(nibbles, row * width + at, asked_codes, 2 * at, _STRIDE)
        at += _STRIDE
    while at + LINE <= width:
        total += nibble_product(nibbles, row * width + at, asked_codes, 2 * at, LINE)
        at += LINE
    in_whole_lines = at
    while at < width:
        byte = np.int64(nibbles[row, at])
        total += (byte & LOW_NIBBLE) * asked_codes[in_whole_lines + at]
        total += (byte >> NIBBLE_BITS) * asked_codes[in_whole_lines + at + LINE]
        at += 1
    return total
