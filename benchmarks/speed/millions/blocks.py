"""The workload's cases as arrays, a block at a time. A test holds them equal to the plain ones."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numba
import numpy as np
import workload
from threadpoolctl import threadpool_limits

T = TypeVar("T")

SITES = [f"site-{each}" for each in range(workload.SITES)]
VERSIONS = [f"v2.{each}" for each in range(workload.VERSIONS)]
ALERTS = sorted(f"alert-{each}" for each in range(workload.ALERTS))
_PLACE_OF_ALERT = np.array([ALERTS.index(f"alert-{each}") for each in range(workload.ALERTS)])


class Lists(NamedTuple):
    """Row `n` has `items[starts[n] : starts[n + 1]]`."""

    items: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, is_held: np.ndarray) -> "Lists":
        return cls(matrix[is_held], np.append(0, is_held.sum(axis=1).cumsum()))


class Cases(NamedTuple):
    """Words, sites, versions and alerts are places in their lists of names."""

    numbers: np.ndarray
    cause: np.ndarray
    words: Lists
    measured: dict[str, np.ndarray]
    site: np.ndarray
    version: np.ndarray
    alerts: Lists

    def vectors(self) -> np.ndarray:
        total = _sums(workload.world().meanings, *self.words)
        total /= np.linalg.norm(total, axis=1, keepdims=True)
        return total


def for_each_block(work: Callable[[Cases], T], start: int, stop: int) -> list[T]:
    """On every core."""

    def on_block(first: int) -> T:
        return work(_cases(max(first, start), min(first + workload.BLOCK, stop)))

    workload.world()  # Once, and not once in each thread.
    firsts = range(start - start % workload.BLOCK, stop, workload.BLOCK)
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(on_block, firsts))


def _cases(start: int, stop: int) -> Cases:
    """They are all of one block."""
    block, first = divmod(start, workload.BLOCK)
    rows = slice(first, first + stop - start)
    drawn = workload.Block._make(column[rows] for column in workload.drawn_block(block))
    heat, shake, flow, errors = drawn.gauges.T
    alerts = np.sort(_PLACE_OF_ALERT[drawn.alerts])
    return Cases(
        numbers=np.arange(start, stop),
        cause=drawn.cause,
        words=Lists.of(drawn.words, np.arange(drawn.words.shape[1]) < drawn.length[:, None]),
        measured={
            "load": drawn.load,
            "temperature": np.round(60 + 8 * heat, 1),
            "vibration": np.round(2.0**shake, 3),
            "flow": np.round(300 + 40 * flow, 1),
            "errors": np.rint(20 * 2.0**errors).astype(np.int64),
        },
        site=drawn.site,
        version=drawn.version,
        alerts=Lists.of(alerts, np.diff(alerts, prepend=-1) > 0),
    )


@numba.njit(nogil=True)
def _sums(meanings: np.ndarray, words: np.ndarray, starts: np.ndarray) -> np.ndarray:
    total = np.zeros((len(starts) - 1, meanings.shape[1]), np.float32)
    for row in range(len(total)):
        own = total[row]
        for word in words[starts[row] : starts[row + 1]]:
            meaning = meanings[word]
            for dimension in range(len(own)):
                own[dimension] += meaning[dimension]
    return total
