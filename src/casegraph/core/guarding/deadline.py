"""Runs a call on another thread, so that its caller can stop waiting.

No driver can time out on a frozen server.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

T = TypeVar("T")
_MOST_IDLE = 16
"""Threads that are kept for later calls. By judgement, as many as a busy server has requests."""
_idle: list["_Inbox"] = []
_running = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class AbandonedError(Exception):
    """Nobody waits for this transaction any longer, so it must roll back."""


class Attempt(Generic[T]):
    """A call, which starts at once."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._call = call
        self.caller = calling_thread()
        self._context = copy_context()
        self._done = threading.Event()
        self._lock = threading.Lock()
        self._error: BaseException | None = None
        self._abandoned = False
        self._committing = False
        try:
            inbox = _inbox_of_a_free_thread()
        except RuntimeError:
            # No thread can start while Python exits.
            self.run()
            self.announce()
        else:
            inbox.put(self)

    def wait(self, seconds: float) -> bool:
        return self._done.wait(seconds)

    def result(self) -> T:
        if self._error:
            raise self._error
        return self._value

    def abandon(self) -> bool:
        """Returns whether a commit may already be on its way. If not, none will follow."""
        with self._lock:
            self._abandoned = True
            return self._committing

    def commit(self) -> None:
        with self._lock:
            if self._abandoned:
                raise AbandonedError
            self._committing = True

    def run(self) -> None:
        _running.attempt = self
        try:
            self._value = self._context.run(self._call)
        except BaseException as error:
            self._error = error
        _running.attempt = None

    def announce(self) -> None:
        self._done.set()


_Inbox = SimpleQueue[Attempt[Any]]


def calling_thread() -> int:
    """The id of this thread or, within an attempt, of the one that it works for."""
    attempt: Attempt[Any] | None = getattr(_running, "attempt", None)
    return attempt.caller if attempt else threading.get_ident()


def about_to_commit() -> None:
    """A store calls this last in a write. It raises if the caller was told the write failed."""
    attempt = getattr(_running, "attempt", None)
    if attempt is not None:
        attempt.commit()


def _inbox_of_a_free_thread() -> _Inbox:
    with suppress(IndexError):
        return _idle.pop()
    inbox: _Inbox = SimpleQueue()
    # A daemon, unlike an executor's threads, so that a frozen server cannot keep the process alive.
    threading.Thread(target=_serve, args=(inbox,), name="casegraph-store", daemon=True).start()
    return inbox


def _serve(inbox: _Inbox) -> None:
    stays = True
    while stays:
        attempt = inbox.get()
        attempt.run()
        # The thread is free before its caller hears, so that the caller's next call finds it.
        stays = len(_idle) < _MOST_IDLE
        if stays:
            _idle.append(inbox)
        attempt.announce()
        del attempt  # An idle thread must not keep the result alive.
