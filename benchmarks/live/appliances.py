"""A history of any size, from real repair notes, and a cheap embedder for it."""

import re
import zlib
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
from case_sets import Case, read_cases

from casegraph import Memory

FOLDER = Path("histories", "appliances")
"""Within the data folder."""

_WIDTH = 384
"""That of the default model, so that vectors take as much room and time as real ones."""
_BUCKETS = 2048
"""Their vectors take 3 MB, which hardly counts in a process's memory."""


def history(data: Path, start: int, stop: int) -> Iterator[Case]:
    """The notes are read as they are needed, so they take none of the memory that is measured."""
    return islice(_endless_history(data), start, stop)


def questions(data: Path, most: int) -> list[Case]:
    return list(islice(read_cases(data / FOLDER / "new.jsonl"), most))


def open_memory(home: Path) -> Memory:
    return Memory(home, embedder=HashedWords())


def _endless_history(data: Path) -> Iterator[Case]:
    """After the last note they repeat, each with a new id and a word that sets its text apart."""
    file = data / FOLDER / "past.jsonl"
    yield from read_cases(file)
    for lap in count(2):
        for case in read_cases(file):
            yield case | {"id": f"{case['id']}-{lap}", "text": f"{case['text']} (visit {lap})"}


class HashedWords:
    """Embeds a text as the sum of a fixed random vector for each of its words."""

    fingerprint = f"hashed-words-{_WIDTH}"

    def __init__(self) -> None:
        self._vectors = np.random.default_rng(0).standard_normal((_BUCKETS, _WIDTH), np.float32)

    def __call__(self, texts: list[str]) -> list[np.ndarray]:
        return [self._embed(text) for text in texts]

    def _embed(self, text: str) -> np.ndarray:
        words = re.findall(r"\w+", text.lower())
        return self._vectors[[zlib.crc32(word.encode()) % _BUCKETS for word in words]].sum(axis=0)
