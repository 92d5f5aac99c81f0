"""Shares a long job among the cores, as calls of pure functions in other processes.

Like a helper, a worker is a new Python that imports nothing of the calling program. It reaches no
store and writes no file, and it exits when its pipe closes, so a crash leaves nothing to mend.
Whatever a worker fails at, the caller does itself, and so every error is raised there.
"""

import gc
import logging
import os
import pickle
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any, TypeVar

from casegraph.core.background import can_start_python, import_path

Item = TypeVar("Item")
Task = TypeVar("Task")
Result = TypeVar("Result")

SECONDS_ALONE = 0.5
"""A job gets workers once its tasks have taken this long, which is about what starting one does."""
_MOST_WORKERS = 4
"""By judgement: each may need a gigabyte, and the caller's own share keeps more from helping."""
_PIPE_BYTES = 2**20
"""The most that Linux allows. A thread waits for the interpreter's lock after every read."""

log = logging.getLogger("casegraph.workers")


class _Worker:
    """Only its parent writes to it and reads from it, so pickle is safe."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "casegraph.core.workers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_BYTES,
            env=os.environ | {"PYTHONPATH": import_path(), "OPENBLAS_NUM_THREADS": "1"},
        )

    def call(self, function: Callable[[Any], Any], task: Any) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(pickle.dumps((function, task), pickle.HIGHEST_PROTOCOL))
        self._process.stdin.flush()
        return pickle.loads(pickle.load(self._process.stdout))

    def kill(self) -> None:
        self._process.kill()

    def reap(self) -> None:
        with suppress(OSError), self._process:
            pass  # Leaving the block closes the pipes and waits.


class _Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._seconds_alone = 0.0
        self._has_failed = False
        self._workers: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._threads = ThreadPoolExecutor(size, "casegraph-worker")

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        remaining = iter(tasks)
        first_two = list(islice(remaining, 2))
        has_several = len(first_two) > 1
        sent: deque[tuple[Task, Future[Result]]] = deque()
        for task in chain(first_two, remaining):
            if sent or (has_several and self._has_workers()):
                sent.append((task, self._threads.submit(self._call, function, task)))
            else:
                began = time.thread_time()
                result = function(task)
                self._seconds_alone += time.thread_time() - began
                yield result
            # Enough that no worker waits for the caller, and few enough to hold in memory.
            if len(sent) > self._size:
                yield self._result(function, *sent.popleft())
        while sent:
            yield self._result(function, *sent.popleft())

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.reap()

    def _has_workers(self) -> bool:
        if self._has_failed or self._seconds_alone < SECONDS_ALONE:
            return False
        try:
            while len(self._workers) < self._size:
                self._workers.append(_Worker())
                self._idle.put(self._workers[-1])
        except OSError:
            self._has_failed = True
        return not self._has_failed

    def _call(self, function: Callable[[Task], Result], task: Task) -> Result:
        worker = self._idle.get()
        try:
            result: Result = worker.call(function, task)
        except BaseException:
            # Its pipe may hold half a reply, which must not pass for the next.
            worker.kill()
            raise
        finally:
            self._idle.put(worker)
        return result

    def _result(
        self, function: Callable[[Task], Result], task: Task, sent: Future[Result]
    ) -> Result:
        if sent.exception() is None:
            return sent.result()
        log.info("A worker failed (%r), so the caller does its work.", sent.exception())
        self._has_failed = True
        return function(task)


_pool: ContextVar[_Pool | None] = ContextVar("workers", default=None)


@contextmanager
def using_workers(allowed: bool) -> Iterator[None]:
    """Within the block, `mapped` may use other processes. They end with it."""
    size = min(_cores(), _MOST_WORKERS)
    if not allowed or size < 2 or not can_start_python():
        yield
        return
    pool = _Pool(size)
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        pool.close()


def mapped(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """As `map`, but it may take a few tasks ahead. `function` is a pure one of some module."""
    pool = _pool.get()
    return pool.map(function, tasks) if pool else map(function, tasks)


def mapped_beside(
    function: Callable[[Task], Result], items: Iterable[Item], task_of: Callable[[Item], Task]
) -> Iterator[tuple[Item, Result]]:
    """Each item, which stays in this process, with the result of its task."""
    # `tee` would keep dozens of items after both sides had passed them.
    waiting: deque[Item] = deque()

    def tasks() -> Iterator[Task]:
        for item in items:
            waiting.append(item)
            yield task_of(item)

    for result in mapped(function, tasks()):
        yield waiting.popleft(), result


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _serve() -> None:
    """Any error ends the process, and so does the end of its input."""
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr
    # A task makes many objects and hardly a cycle, so collecting between tasks is enough.
    gc.disable()
    while True:
        function, task = pickle.load(sys.stdin.buffer)
        reply = pickle.dumps(function(task), pickle.HIGHEST_PROTOCOL)
        # As one run of bytes, which the caller's thread reads with few waits for its lock.
        pickle.dump(reply, replies)
        replies.flush()
        del task, reply
        gc.collect(generation=0)


if __name__ == "__main__":
    _serve()
