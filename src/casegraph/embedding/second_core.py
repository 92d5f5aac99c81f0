"""Runs a model on two cores for as long as that proves quicker than one.

Two threads hand work to each other by spinning. That pays on a quiet machine and costs on a busy
one, and only timing them can tell which this is. The result is the same either way, to the bit.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from statistics import median
from time import perf_counter
from typing import Generic, TypeVar

T = TypeVar("T")
Run = Callable[[Sequence[int]], T]

SAMPLES = 8
"""Runs by which a way is judged. So a process that embeds no more never loads the second."""
RUNS_A_TRIAL = 512
"""Then both ways are timed afresh. By judgement: the slower takes under 2% of the runs."""

_wait_for_other_work: ContextVar[Callable[[], object]] = ContextVar(
    "wait_for_other_work", default=lambda: None
)


@contextmanager
def alongside(wait_for_other_work: Callable[[], object]) -> Iterator[None]:
    """Within this, a run is timed until that work is done too, as a second thread may delay it."""
    token = _wait_for_other_work.set(wait_for_other_work)
    try:
        yield
    finally:
        _wait_for_other_work.reset(token)


class SecondCore(Generic[T]):
    """Called with a text's tokens. Safe to share between threads."""

    def __init__(
        self,
        on_one: Run[T],
        load_on_two: Callable[[], Run[T]],
        clock: Callable[[], float] = perf_counter,
    ) -> None:
        self._on_one = on_one
        self._load_on_two = load_on_two
        self._on_two: Run[T] | None = None
        self._clock = clock
        self._lock = threading.Lock()
        self._runs = 0
        # The latest seconds a token.
        self._pace_on_one: deque[float] = deque(maxlen=SAMPLES)
        self._pace_on_two: deque[float] = deque(maxlen=SAMPLES)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._end_second_thread,
                after_in_parent=self._lock.release,
                after_in_child=self._lock.release,
            )

    def __call__(self, tokens: Sequence[int]) -> T:
        if not self._lock.acquire(blocking=False):
            return self._on_one(tokens)
        try:
            run, pace = self._next_way()
            began = self._clock()
            result = run(tokens)
        finally:
            self._lock.release()
        _wait_for_other_work.get()()
        pace.append((self._clock() - began) / len(tokens))
        return result

    def _next_way(self) -> tuple[Run[T], deque[float]]:
        if self._runs % RUNS_A_TRIAL == 0:
            self._pace_on_one.clear()
            self._pace_on_two.clear()
        self._runs += 1
        if not self._is_turn_of_two():
            return self._on_one, self._pace_on_one
        self._on_two = self._on_two or self._load_on_two()
        return self._on_two, self._pace_on_two

    def _is_turn_of_two(self) -> bool:
        if len(self._pace_on_one) < SAMPLES:
            return False
        if len(self._pace_on_two) < SAMPLES:
            return True
        return median(self._pace_on_two) < median(self._pace_on_one)

    def _end_second_thread(self) -> None:
        """A thread does not survive a fork, so the child would wait for it forever at its exit."""
        self._lock.acquire()
        self._on_two = None
