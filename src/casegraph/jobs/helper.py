"""The helper process that `core.background` starts. It does one chore at a time."""

import json
import os
import queue
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from casegraph.core.background import HEARTBEAT_SECONDS, REPLY, Chore, Reply
from casegraph.core.collector import collect_seldom
from casegraph.errors import StoreError
from casegraph.settings import Settings

_IDLE_SECONDS = 60
"""Starting again takes about two seconds, and staying keeps a fit's memory from the system."""
_NICENESS = 5
"""Questions get three quarters of a core that they must share, and a fit still moves on."""
_STILL_SECONDS = 2.0
"""After a close. By judgement: long enough to delete a home of several gigabytes."""
_POLL_SECONDS = 0.02
_ADDING_EVENTS = ("os.mkdir", "os.rename", "sqlite3.connect")


class _HomeDeletedError(PermissionError):
    """A deleted home must stay deleted, because a cache's files hold the episodes' words."""


class _HomeGuard:
    """Keeps this process from making the home, however far a chore has got when it is deleted.

    Stores, caches and file locks all make the folders that they lack. An audit hook sees them all.
    It also keeps still just after the home was closed, when a temporary one is being deleted.
    """

    def __init__(self) -> None:
        self.home: Path | None = None
        self.still_until: dict[str, float] = {}
        """By home."""

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _ADDING_EVENTS or (event == "open" and arguments[-1] & os.O_CREAT):
            while time.monotonic() < self.still_until.get(str(self.home), 0):
                time.sleep(_POLL_SECONDS)
        if event == "os.mkdir" and self.home:
            folder, *_ = arguments
            if self.home.is_relative_to(os.fsdecode(folder)):
                raise _HomeDeletedError


def main() -> None:
    collect_seldom()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    # A library that prints must not be taken for a reply.
    replies = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Thread(target=_beat, args=(replies,), daemon=True).start()
    guard = _HomeGuard()
    sys.addaudithook(guard.audit)
    orders: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_read_orders, args=(orders, guard), daemon=True).start()
    with suppress(queue.Empty):
        while order := orders.get(timeout=_IDLE_SECONDS):
            reply = _attempt(order, guard)
            _say(replies, REPLY + json.dumps(reply).encode())
    os._exit(0)  # At once, as the thread that reads holds standard input.


def _say(replies: int, line: bytes) -> None:
    with suppress(OSError):  # The caller may have exited.
        os.write(replies, line + b"\n")


def _beat(replies: int) -> None:
    """By this the caller tells a long chore from a frozen helper."""
    while True:
        _say(replies, b"")
        time.sleep(HEARTBEAT_SECONDS)


def _read_orders(orders: "queue.SimpleQueue[dict[str, Any]]", guard: _HomeGuard) -> None:
    try:
        for message in map(json.loads, sys.stdin.buffer):
            if "closed" in message:
                guard.still_until[message["closed"]] = time.monotonic() + _STILL_SECONDS
            else:
                # The home is in use again.
                guard.still_until.pop(message["settings"]["home"], None)
                orders.put(message)
    finally:
        orders.put({})


def _attempt(order: dict[str, Any], guard: _HomeGuard) -> Reply:
    """Only the kind of an error is told, because its message may quote an episode."""
    kind, scenes = order["chore"]
    try:
        with suppress(OSError, TypeError):
            os.chdir(order["folder"])
        # A helper does the chore itself, and starts no helper of its own.
        settings = Settings(**{**order["settings"], "background": False})
        guard.home = settings.home
        _do(Chore(kind, tuple(scenes)), settings)
    except (StoreError, _HomeDeletedError) as error:
        return Reply(type(error).__name__)
    except Exception as error:
        return Reply(type(error).__name__, is_helpers_fault=True)
    return Reply()


def _do(chore: Chore, settings: Settings) -> None:
    from casegraph.index import kernel_loading
    from casegraph.memory import Memory

    if chore.kind == "compile":
        kernel_loading.load()
        return
    needed = settings.home if settings.graph_url else settings.home / "episodes.db"
    if not needed.exists():
        raise _HomeDeletedError
    with Memory(settings=settings) as memory:
        if chore.kind == "checkpoint":
            memory.parts.index.write_checkpoint()
        else:
            memory.parts.models.fit(chore)


if __name__ == "__main__":
    main()
