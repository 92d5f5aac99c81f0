"""Memories that last for one measurement, and an embedder that sees each text once."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from casegraph.embedding.embedders import Embedder
from casegraph.memory import Memory
from casegraph.settings import Settings


def remembering(embedder: Embedder, vectors: dict[str, NDArray[Any]]) -> Embedder:
    """The same embedder, which keeps what it computes in `vectors`."""
    if embedder.function is None:
        return embedder

    def embed(texts: list[str]) -> NDArray[Any]:
        missing = [text for text in texts if text not in vectors]
        vectors.update(zip(missing, embedder.embed(missing), strict=True))
        return np.array([vectors[text] for text in texts])

    return replace(embedder, function=embed)


@contextmanager
def scratch_memory(settings: Settings, embedder: Embedder) -> Iterator[Memory]:
    with (
        tempfile.TemporaryDirectory(prefix="casegraph-") as folder,
        Memory(settings=settings.scratch(folder), embedder=embedder) as memory,
    ):
        yield memory
