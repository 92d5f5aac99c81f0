"""Vectors at eight bits a number, which is how the index and the cold files hold them.

A vector's codes are its numbers, stretched until the largest is 127 and then rounded. An
embedder's vectors have unit length, so the scale follows from the codes. Rounding a rounded
vector changes nothing, and so every tier holds the same one. It moves a cosine by about 0.0005.
"""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Codes = NDArray[np.int8]
"""Both have a vector along their last axis."""

LARGEST_CODE = 127


def codes_of(vectors: Vectors) -> Codes:
    largest = np.abs(vectors).max(axis=-1, keepdims=True, initial=0)
    stretched = vectors * (np.float32(LARGEST_CODE) / np.where(largest > 0, largest, 1))
    codes: Codes = np.rint(stretched, out=stretched).astype(np.int8)
    return codes


def scales_of(codes: Codes) -> NDArray[np.float64]:
    """What a code of 1 is worth in each vector. The sum is of integers, so no order matters."""
    squares = np.einsum("...i,...i", codes, codes, dtype=np.int32)
    scales: NDArray[np.float64] = 1 / np.sqrt(np.maximum(squares, 1))
    return scales


def vectors_of(codes: Codes) -> Vectors:
    """Of unit length, or zero."""
    return codes * scales_of(codes).astype(np.float32)[..., None]


def rounded(vectors: Vectors) -> Vectors:
    return vectors_of(codes_of(vectors))


def packed(stored: bytes, width: int) -> bytes:
    """Stored vectors of this width, end to end, in a quarter of the bytes."""
    if not stored:
        return b""
    return codes_of(np.frombuffer(stored, "<f4").reshape(-1, width)).tobytes()


def unpacked(codes: bytes, width: int) -> bytes:
    """Stored vectors again, which pack to the same codes."""
    if not codes:
        return b""
    vectors = vectors_of(np.frombuffer(codes, np.int8).reshape(-1, width))
    return vectors.astype("<f4", copy=False).tobytes()
