"""A table's vectors. Each byte's high four bits lie apart from its low four.

So a scan can bound every cosine from half of the bytes, and no vector is held twice.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from casegraph.core.byte_vectors import LARGEST_CODE, Codes, Vectors, codes_of, scales_of
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Floats, Rows

NIBBLE_BITS = 4
LOW_NIBBLE = 0x0F
LEVELS = 16
"""Of a nibble."""
CODE_OFFSET = 128
"""Added to a code, so that both of its nibbles are unsigned."""
MIDDLE_LEVEL = (LEVELS - 1) / 2
"""What a scan takes a low nibble to be, until it reads it."""
_HIGH_NIBBLE = 0xF0
_ROWS_AT_A_TIME = 512
"""So that a copy in floats stays in the processor's cache."""
_MOST_KEPT_IN_FLOATS = 12_000
"""Rows. NumPy searches a small scene for good, and would otherwise unpack it for each question."""
_WIDEST_IN_FLOAT32 = 2**24 // LARGEST_CODE**2
"""Up to this width, a float32 holds every sum of products of codes exactly."""
_MOST_ROWS_TO_GATHER = 1 / 4
"""For a larger share of a table, multiplying all its vectors is quicker than picking some out."""

Nibbles = NDArray[np.uint8]
"""By row. A byte's low bits are for the vector's first half, and its high bits for the second."""


@dataclass(frozen=True)
class VectorColumns:
    width: int
    coarse: Nibbles
    fine: Nibbles
    scales: NDArray[np.float32]
    """What a code of 1 is worth. It is 0 for a vector of zeros, which then has no error."""
    errors: NDArray[np.float32]
    """The length of what is lost without `fine`."""

    @classmethod
    def of(cls, vectors: Vectors) -> Self:
        count, width = vectors.shape
        half = (width + 1) // 2
        coarse, fine = np.empty((2, count, half), np.uint8)
        scales, errors = np.empty((2, count), np.float32)
        for rows in _blocks(count):
            codes = codes_of(vectors[rows])
            unsigned = np.full((len(codes), 2 * half), CODE_OFFSET, np.uint8)
            unsigned[:, :width] += codes.view(np.uint8)
            first, second = unsigned[:, :half], unsigned[:, half:]
            coarse[rows] = (first >> NIBBLE_BITS) | (second & _HIGH_NIBBLE)
            fine[rows] = (first & LOW_NIBBLE) | (second << NIBBLE_BITS)
            scales[rows] = scales_of(codes) * codes.any(axis=1)
            lost = (unsigned & LOW_NIBBLE) - np.float32(MIDDLE_LEVEL)
            errors[rows] = scales[rows] * np.sqrt(np.einsum("ij,ij->i", lost, lost))
        return cls(width, coarse, fine, scales, errors)

    def codes(self, rows: Rows | slice) -> Codes:
        coarse, fine = self.coarse[rows], self.fine[rows]
        # A product, because NumPy is slow to shift bytes to the left.
        first = coarse * np.uint8(LEVELS) | (fine & LOW_NIBBLE)
        second = (coarse & _HIGH_NIBBLE) | (fine >> NIBBLE_BITS)
        unsigned = np.concatenate([first, second], axis=1)
        codes: Codes = (unsigned - np.uint8(CODE_OFFSET)).view(np.int8)[:, : self.width]
        return codes

    def vectors(self, rows: Rows | slice) -> Vectors:
        return self.codes(rows) * self.scales[rows, None]

    def cosines(self, rows: Rows, codes: Codes, scale: float) -> Floats:
        """With another vector. The sums are of whole numbers, so no layout changes a bit of one."""
        factors: Floats = codes.astype(self._exact_type)
        if len(self.scales) > _MOST_KEPT_IN_FLOATS:
            products = np.empty(len(rows))
            for block in _blocks(len(rows)):
                products[block] = self.codes(rows[block]).astype(self._exact_type) @ factors
        elif len(rows) > _MOST_ROWS_TO_GATHER * len(self.scales):
            products = (self._in_floats @ factors)[rows]
        else:
            products = self._in_floats[rows] @ factors
        return products.astype(np.float64) * self.scales[rows] * scale

    @property
    def _exact_type(self) -> type:
        return np.float32 if self.width <= _WIDEST_IN_FLOAT32 else np.float64

    @lazy_property
    def _in_floats(self) -> Floats:
        return self.codes(slice(None)).astype(self._exact_type)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_A_TIME) for start in range(0, count, _ROWS_AT_A_TIME)]
