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
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import SecretStr

from casegraph.core.cache_files.array_files import make_folder
from casegraph.settings import Settings

REPLY = b"reply "
"""Begins the line that answers an order. Any other line only shows that the helper is alive."""
HEARTBEAT_SECONDS = 1.0
_MOST_MISSED_HEARTBEATS = 60
"""By judgement: a helper may be slow to start on a busy machine, but not for a minute."""
_MOST_QUEUED = 8
"""For one helper. They fit in a pipe, so no caller blocks; one that is left out is asked again."""
_MOST_HELPERS = 4
"""Each may need a gigabyte for a fit. One does all the work that nobody waits for."""
_PAUSE_AFTER_FAILURE_SECONDS = 60
"""So that a chore which cannot be done does not start a process for every question."""
_MOST_FAILURES = 2
"""In a row, before the caller takes over. One may be chance, as when an idle helper just left."""
_TAKE_OVER_SECONDS = 600
"""By judgement. Then a helper gets another try, in case the fault has passed."""

log = logging.getLogger("casegraph.background")


class Chore(NamedTuple):
    kind: Literal["checkpoint", "compile", "fit statistics", "fit models"]
    scenes: tuple[str, ...] = ()


class Reply(NamedTuple):
    error: str | None = None
    is_helpers_fault: bool = False
    """Whether the caller might do better. It would not where a store is down."""


class Background:
    """One tenant's way to the helpers. Where a method returns False, the caller does the chore."""

    def __init__(self, settings: Settings, embedder: str) -> None:
        """`embedder` names the model with which a helper may embed, or is `none`."""
        self._is_on = settings.background and can_start_python()
        self._settings = settings.model_copy(update={"embedder": embedder})

    def start(self, chore: Chore) -> bool:
        """Have it done soon, unless that has already been asked."""
        return self._is_on and _helpers.start(self._order(chore))

    def run(self, chore: Chore) -> bool:
        """Have it done, and wait. It is not done where the helper met an error."""
        return self._is_on and _helpers.run(self._order(chore))

    def announce_close(self) -> None:
        """The home may be deleted next, which fails if a helper adds a file meanwhile."""
        _helpers.announce_close(self._settings.home)

    def _order(self, chore: Chore) -> "_Order":
        if chore.kind != "compile":
            # A helper never makes the home, and with Neo4j nothing else may have yet.
            with suppress(OSError):
                make_folder(self._settings.home)
        return _Order(chore, self._settings)


@dataclass
class _Order:
    chore: Chore
    settings: Settings
    finished: threading.Event = field(default_factory=threading.Event)
    reply: Reply = field(default_factory=Reply)

    @property
    def key(self) -> Hashable:
        return self.settings.cache, self.chore

    @property
    def kind_of_work(self) -> Hashable:
        return self.settings.cache, self.chore.kind

    def line(self) -> bytes:
        """It goes through a pipe, as arguments and the environment are open to other programs."""
        settings: dict[str, Any] = self.settings.model_dump(mode="json")
        for name, value in self.settings:
            if isinstance(value, SecretStr):
                settings[name] = value.get_secret_value()
        order = {"chore": self.chore, "settings": settings, "folder": self.settings.given_in}
        return json.dumps(order, default=str).encode() + b"\n"


class _Failures:
    """Which work helpers keep failing at, by tenant and kind of chore."""

    def __init__(self) -> None:
        self._in_a_row: Counter[Hashable] = Counter()
        self._taken_over_until: dict[Hashable, float] = {}
        self._has_warned = False

    def is_taken_over(self, order: _Order) -> bool:
        until = self._taken_over_until.get(order.kind_of_work)
        return until is not None and time.monotonic() < until

    def note(self, order: _Order, reply: Reply) -> None:
        work = order.kind_of_work
        if not reply.is_helpers_fault:
            self._in_a_row.pop(work, None)
            return
        self._in_a_row[work] += 1
        if self._in_a_row[work] < _MOST_FAILURES:
            return
        self._taken_over_until[work] = time.monotonic() + _TAKE_OVER_SECONDS
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "The helper process keeps failing (%s), so calls do its work and wait for that. "
                "Check that %s can import casegraph and has memory enough, "
                "or set CASEGRAPH_BACKGROUND=false.",
                reply.error,
                sys.executable,
            )


class _Helper:
    """One process. It answers each order with a line, in turn, and exits when it has been idle."""

    def __init__(self, changed: threading.Condition, failures: _Failures) -> None:
        self.orders: list[_Order] = []
        self._ended = threading.Event()
        self._changed = changed
        self._failures = failures
        self._missed_heartbeats = 0
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "casegraph.jobs.helper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Whoever reads the caller's output must not have to wait for the helper to exit.
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": import_path()},
            start_new_session=True,
        )
        threading.Thread(target=self._listen, name="casegraph-helper", daemon=True).start()
        threading.Thread(target=self._watch, name="casegraph-helper-watch", daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._ended.is_set()

    def give(self, order: _Order) -> None:
        """If it has just exited, the listener finds that out and fails the order."""
        self.orders.append(order)
        self.tell(order.line())

    def tell(self, line: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        # Unbuffered, because Python cannot exit while a daemon thread holds a buffer's lock.
        for line in self._process.stdout.raw:  # type: ignore[attr-defined]
            self._missed_heartbeats = 0
            if line.startswith(REPLY):
                with self._changed:
                    self._answer(Reply(*json.loads(line.removeprefix(REPLY))))
        with self._changed:
            self._ended.set()
            ended = Reply("its process ended", is_helpers_fault=True)
            if self.orders:
                self._answer(ended)
            while self.orders:  # These were never begun, so they count as no failure.
                self._finish(self.orders.pop(0), ended)
        with suppress(OSError), self._process:
            pass  # Leaving the block closes the pipes and reaps the process.

    def _watch(self) -> None:
        """Ends a frozen helper. It counts beats, as time also passes while the caller is paused."""
        while not self._ended.wait(HEARTBEAT_SECONDS):
            self._missed_heartbeats += 1
            if self._missed_heartbeats > _MOST_MISSED_HEARTBEATS:
                self._process.kill()

    def _answer(self, reply: Reply) -> None:
        order = self.orders.pop(0)
        self._failures.note(order, reply)
        self._finish(order, reply)

    def _finish(self, order: _Order, reply: Reply) -> None:
        if reply.error:
            log.info("The helper could not do the chore %r: %s.", order.chore.kind, reply.error)
        order.reply = reply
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
        self._failures = _Failures()

    def start(self, order: _Order) -> bool:
        with self._changed:
            if self._failures.is_taken_over(order):
                return False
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
            if self._failures.is_taken_over(order):
                return False
            self._changed.wait_for(self._has_room)
            try:
                (self._idle_helper() or self._new_helper()).give(order)
            except OSError:
                return False
        order.finished.wait()
        return order.reply.error is None

    def announce_close(self, home: Path) -> None:
        with self._changed:
            for helper in self._helpers:
                if any(order.settings.home == home for order in helper.orders):
                    helper.tell(json.dumps({"closed": str(home)}).encode() + b"\n")

    def _forget_finished(self) -> None:
        """A chore that a store's fault stopped is remembered for a while."""
        paused_since = time.monotonic() - _PAUSE_AFTER_FAILURE_SECONDS
        for key, (order, began) in list(self._started.items()):
            was_stopped = order.reply.error and not order.reply.is_helpers_fault
            is_paused = was_stopped and began > paused_since
            if order.finished.is_set() and not is_paused:
                del self._started[key]

    def _has_room(self) -> bool:
        return self._idle_helper() is not None or len(self._helpers) < _MOST_HELPERS

    def _idle_helper(self) -> _Helper | None:
        self._helpers = [helper for helper in self._helpers if helper.is_alive]
        return next((helper for helper in self._helpers if not helper.orders), None)

    def _new_helper(self) -> _Helper:
        self._helpers.append(_Helper(self._changed, self._failures))
        return self._helpers[-1]


def can_start_python() -> bool:
    return bool(sys.executable) and not getattr(sys, "frozen", False)


def import_path() -> str:
    """The caller's, which a notebook may have added to.

    The working folder stays out of it, unless casegraph itself was imported from there.
    """
    own_root = str(Path(__file__).parents[2])
    entries = [each or _working_folder() for each in sys.path]
    kept = [each for each in entries if each and (each == own_root or each != _working_folder())]
    return os.pathsep.join(map(str, kept if own_root in kept else [own_root, *kept]))


def _working_folder() -> str | None:
    try:
        return os.getcwd()  # noqa: PTH109
    except OSError:
        return None


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.forget)
