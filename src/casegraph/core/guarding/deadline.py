"""Runs a call on another thread, so that its caller can stop waiting. No driver can time out on a frozen server."""

import os
import threading
from collections.abc import Callable
from contextvars import copy_context
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")
_MOST_IDLE = 16
_idle: list["SimpleQueue[Callable[[], Callable[[], None]]]"] = []
_running = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class AbandonedError(Exception):
    """Nobody waits for this transaction any longer, so it must roll back."""


class Attempt(Generic[T]):
    def __init__(self, call: Callable[[], T]) -> None:
        self._call, self._context = call, copy_context()
        self._done, self._lock = threading.Event(), threading.Lock()
        self._error: BaseException | None = None
        self._abandoned = self._committing = False
        try:
            inbox = _idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            try:
                # A daemon, unlike an executor's threads, so that a frozen server cannot keep the process alive.
                threading.Thread(
                    target=_serve, args=(inbox,), name="casegraph-store", daemon=True
                ).start()
            except RuntimeError:
                # No thread can start while Python exits.
                self._run()()
                return
        inbox.put(self._run)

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

    def _run(self) -> Callable[[], None]:
        _running.attempt = self
        try:
            self._value = self._context.run(self._call)
        except BaseException as error:
            self._error = error
        _running.attempt = None
        return self._done.set


def about_to_commit() -> None:
    """A store calls this last in a write. It raises if the caller has been told that the write failed."""
    if attempt := getattr(_running, "attempt", None):
        attempt.commit()


def _serve(inbox: "SimpleQueue[Callable[[], Callable[[], None]]]") -> None:
    stays = True
    while stays:
        announce = inbox.get()()
        if stays := len(_idle) < _MOST_IDLE:
            _idle.append(inbox)
        announce()
