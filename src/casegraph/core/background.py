"""Hands heavy work to helper processes, so that it never competes for this interpreter.

A helper is a new Python that runs `casegraph.jobs.helper`. Nothing of the calling program is
imported there, so a script needs no `__main__` guard. It reads chores as lines of JSON, and it
finishes those that it was given even if the caller has exited, as a short command does.
"""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import SecretStr

from casegraph.settings import Settings

_MOST_QUEUED = 8
"""For one helper. They fit in a pipe, so no caller blocks; one that is left out is asked again."""
_MOST_HELPERS = 4
"""Each may need a gigabyte for a fit. One does all the work that nobody waits for."""
_PAUSE_AFTER_FAILURE_SECONDS = 60
"""So that a chore which cannot be done does not start a process for every question."""

log = logging.getLogger("casegraph.background")


class Chore(NamedTuple):
    kind: Literal["checkpoint", "compile", "fit statistics", "fit models"]
    scenes: tuple[str, ...] = ()


class Background:
    """One tenant's way to the helpers. Where a method returns False, the caller does the chore."""

    def __init__(self, settings: Settings, embedder: str) -> None:
        """`embedder` names the model with which a helper may embed, or is `none`."""
        can_start_python = bool(sys.executable) and not getattr(sys, "frozen", False)
        self._is_on = settings.background and can_start_python
        self._settings = settings.model_copy(update={"embedder": embedder})
        self._folder = _working_folder()

    def start(self, chore: Chore) -> bool:
        """Have it done soon, unless that has already been asked."""
        return self._is_on and _helpers.start(self._order(chore))

    def run(self, chore: Chore) -> bool:
        """Have it done, and wait. It is not done where the helper met an error."""
        return self._is_on and _helpers.run(self._order(chore))

    def _order(self, chore: Chore) -> "_Order":
        return _Order((self._settings.cache, chore), chore, self._settings, self._folder)


@dataclass
class _Order:
    key: Hashable
    chore: Chore
    settings: Settings
    folder: str | None
    """Against which relative paths in the settings were given."""
    finished: threading.Event = field(default_factory=threading.Event)
    succeeded: bool = False

    def line(self) -> bytes:
        """It goes through a pipe, as arguments and the environment are open to other programs."""
        settings: dict[str, Any] = self.settings.model_dump(mode="json")
        for name, value in self.settings:
            if isinstance(value, SecretStr):
                settings[name] = value.get_secret_value()
        order = {"chore": self.chore, "settings": settings, "folder": self.folder}
        return json.dumps(order).encode() + b"\n"


class _Helper:
    """One process. It answers each order with a line, in turn, and exits when it has been idle."""

    def __init__(self, changed: threading.Condition) -> None:
        self.orders: list[_Order] = []
        self.is_alive = True
        self._changed = changed
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "casegraph.jobs.helper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Whoever reads the caller's output must not have to wait for the helper to exit.
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": _import_path()},
            start_new_session=True,
        )
        threading.Thread(target=self._listen, name="casegraph-helper", daemon=True).start()

    def give(self, order: _Order) -> None:
        """If it has just exited, the listener finds that out and fails the order."""
        assert self._process.stdin
        self.orders.append(order)
        with suppress(OSError, ValueError):
            self._process.stdin.write(order.line())
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        # Unbuffered, because Python cannot exit while a daemon thread holds a buffer's lock.
        for line in self._process.stdout.raw:  # type: ignore[attr-defined]
            with self._changed:
                self._finish(self.orders.pop(0), json.loads(line)["error"])
        with self._changed:
            self.is_alive = False
            while self.orders:
                self._finish(self.orders.pop(0), "its process ended")
        with suppress(OSError), self._process:
            pass  # Leaving the block closes the pipes and reaps the process.

    def _finish(self, order: _Order, error: str | None) -> None:
        if error:
            log.info("The helper could not do the chore %r: %s.", order.chore.kind, error)
        order.succeeded = error is None
        order.finished.set()
        self._changed.notify_all()


class _Helpers:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked child must not talk to its parent's helpers."""
        self._changed = threading.Condition()
        self._helpers: list[_Helper] = []
        self._queue: _Helper | None = None
        self._started: dict[Hashable, tuple[_Order, float]] = {}

    def start(self, order: _Order) -> bool:
        with self._changed:
            self._forget_finished()
            if order.key in self._started:
                return True
            if self._queue is None or not self._queue.is_alive or not self._queue.orders:
                try:
                    self._queue = self._idle_helper() or self._new_helper()
                except OSError:
                    return False
            if len(self._queue.orders) < _MOST_QUEUED:
                self._queue.give(order)
                self._started[order.key] = order, time.monotonic()
            return True

    def run(self, order: _Order) -> bool:
        with self._changed:
            self._changed.wait_for(self._has_room)
            try:
                (self._idle_helper() or self._new_helper()).give(order)
            except OSError:
                return False
        order.finished.wait()
        return order.succeeded

    def _forget_finished(self) -> None:
        paused_since = time.monotonic() - _PAUSE_AFTER_FAILURE_SECONDS
        self._started = {
            key: (order, began)
            for key, (order, began) in self._started.items()
            if not order.finished.is_set() or (not order.succeeded and began > paused_since)
        }

    def _has_room(self) -> bool:
        return self._idle_helper() is not None or len(self._helpers) < _MOST_HELPERS

    def _idle_helper(self) -> _Helper | None:
        self._helpers = [helper for helper in self._helpers if helper.is_alive]
        return next((helper for helper in self._helpers if not helper.orders), None)

    def _new_helper(self) -> _Helper:
        self._helpers.append(_Helper(self._changed))
        return self._helpers[-1]


def _import_path() -> str:
    """The caller's, which a notebook may have added to. The working folder stays out of it."""
    return os.pathsep.join(each for each in sys.path if each and each != _working_folder())


def _working_folder() -> str | None:
    try:
        return os.getcwd()  # noqa: PTH109
    except OSError:
        return None


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.forget)
