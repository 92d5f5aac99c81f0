"""Going through many episodes, a bounded number of bytes at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from casegraph.stores.store import (
    PAGE_EPISODES,
    Changes,
    EpisodeStore,
    OutOfMemoryError,
    TooLargeError,
)

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH_ITEMS = 1000
"""By judgement: enough that the round trip hardly counts."""
_GROWTH = 1 / 8
"""After each batch. It is slow, so that a run of large episodes is seldom refused again."""


def pages(store: EpisodeStore, tenant: str, after: int = 0) -> Iterator[Changes]:
    """Every change after that number, in one page or more. The last page's head covers them all."""
    while True:
        page = store.changes(tenant, after, PAGE_EPISODES)
        yield page
        if not page.more:
            return
        after = page.episodes[-1].seq


def in_batches(
    items: Sequence[Item], work: Callable[[Sequence[Item]], Result], most: int = _BATCH_ITEMS
) -> Iterator[Result]:
    """The results of `work` on consecutive batches of up to `most` items.

    A batch that the store finds too large, or has no memory for, is halved and tried again. So
    `work` must have changed nothing by the time that either error leaves it.
    """
    start, length = 0, most
    while start < len(items):
        batch = items[start : start + length]
        try:
            result = work(batch)
        except (TooLargeError, OutOfMemoryError):
            if len(batch) == 1:
                raise
            length = len(batch) // 2
            continue
        yield result
        start += len(batch)
        length = min(length + int(length * _GROWTH) + 1, most)
