"""Cuts a stream into batches, by size as well as by count, as one item may hold a whole log."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def sized_batches(
    items: Iterable[T], size_of: Callable[[T], int], *, most_items: int, most_size: int
) -> Iterator[list[T]]:
    """A batch ends with the item that reaches either limit. The last may be empty."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) >= most_items or size >= most_size:
            yield batch
            batch = []
            size = 0
    yield batch
