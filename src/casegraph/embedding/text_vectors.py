"""How an episode's vectors are stored: each text's own, followed by one for each of its passages.

They are little-endian 32-bit floats. An episode from before passages has only each text's own.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from casegraph.core.passages import passages_of, passages_to_embed

_EMBED_BATCH = 500
"""By judgement: it bounds the memory that one call of the embedder takes."""


def embedded(
    texts: Sequence[str], embed: Callable[[list[str]], NDArray[np.float32]]
) -> dict[str, bytes]:
    """The stored form of each text's vectors."""
    parts = {text: [text, *passages_to_embed(text)] for text in texts}
    distinct = list(dict.fromkeys(part for each in parts.values() for part in each))
    vectors: dict[str, bytes] = {}
    for start in range(0, len(distinct), _EMBED_BATCH):
        batch = distinct[start : start + _EMBED_BATCH]
        rows = embed(batch).astype("<f4", copy=False)
        vectors.update(zip(batch, (row.tobytes() for row in rows), strict=True))
    return {text: b"".join([vectors[part] for part in each]) for text, each in parts.items()}


def vector_counts(texts: Sequence[str]) -> tuple[int, int]:
    """How many vectors an episode with these texts may have: without passages, and with."""
    return len(texts), len(texts) + sum(len(passages_of(text)) for text in texts)
