"""Cuts a long text into overlapping passages, so that any part of it can be matched.

Each passage has a stored vector, so the cuts are part of the format: the constants cannot change.
"""

import math
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

_PIECE = re.compile(r"[A-Za-z]{1,10}|[0-9]{1,3}|\S")
"""About one token of an embedding model, counted without the model."""
_LONGEST_WHOLE = 200
"""Pieces. The default model reads 256 tokens, and a rare word takes several."""
_STRIDE = 72
_OVERLAP = 24
"""Pieces. A passage is a few sentences, and a sentence of usual length is whole in one of them."""
MAX_PASSAGES = 128
"""Of one text, which bounds its cost. Beyond some 9,000 pieces, the passages grow instead."""
_FLOAT_BYTES = 4


def passages_of(text: str) -> list[str]:
    """None for a text that is short enough to be matched whole."""
    if len(text) <= _LONGEST_WHOLE:
        return []
    starts = [piece.start() for piece in _PIECE.finditer(text)]
    if len(starts) <= _LONGEST_WHOLE:
        return []
    count = min(math.ceil((len(starts) - _OVERLAP) / _STRIDE), MAX_PASSAGES)
    stride = math.ceil((len(starts) - _OVERLAP) / count)
    passages = []
    for first in range(0, len(starts) - _OVERLAP, stride):
        after = first + stride + _OVERLAP
        passages.append(text[starts[first] : starts[after] if after < len(starts) else None])
    return passages


def vectors_by_text(texts: Sequence[str], vectors: bytes, fingerprint: str) -> list[bytes]:
    """An episode's stored vectors, as each text's own followed by those of its passages.

    If it was stored before there were passages, a text's own vector stands for each of them.
    """
    if not texts:
        return []
    counts = [1 + len(passages_of(text)) for text in texts]
    size = len(vectors) // len(texts)
    # A fingerprint ends in the vectors' width and a token.
    is_one_each = fingerprint.rpartition("/")[0].endswith(f"/{size // _FLOAT_BYTES}")
    if is_one_each:
        return [vectors[at * size : (at + 1) * size] * count for at, count in enumerate(counts)]
    size = len(vectors) // sum(counts)
    return [vectors[start * size : end * size] for start, end in pairwise([0, *accumulate(counts)])]
