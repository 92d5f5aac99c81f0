"""The helper process that `core.background` starts. It does one chore at a time."""

import json
import os
import queue
import sys
import threading
from contextlib import suppress
from typing import Any

from casegraph.core.background import Chore
from casegraph.settings import Settings

_IDLE_SECONDS = 60
"""Starting again takes about two seconds, and staying keeps a fit's memory from the system."""
_NICENESS = 5
"""Questions get three quarters of a core that they must share, and a fit still moves on."""


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    # A library that prints must not be taken for a reply.
    replies = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    orders: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_orders, args=(orders,), daemon=True).start()
    with suppress(queue.Empty):
        while line := orders.get(timeout=_IDLE_SECONDS):
            reply = json.dumps({"error": _attempt(json.loads(line))})
            with suppress(OSError):  # The caller may have exited.
                os.write(replies, reply.encode() + b"\n")
    os._exit(0)  # At once, as the thread that reads holds standard input.


def _read_orders(orders: "queue.SimpleQueue[bytes]") -> None:
    for line in sys.stdin.buffer:
        orders.put(line)
    orders.put(b"")


def _attempt(order: dict[str, Any]) -> str | None:
    """Only the kind of an error is told, because its message may quote an episode."""
    kind, scenes = order["chore"]
    try:
        with suppress(OSError, TypeError):
            os.chdir(order["folder"])
        # A helper does the chore itself, and starts no helper of its own.
        settings = Settings(**{**order["settings"], "background": False})
        _do(Chore(kind, tuple(scenes)), settings)
    except Exception as error:
        return type(error).__name__
    return None


def _do(chore: Chore, settings: Settings) -> None:
    from casegraph.index import kernel_loading
    from casegraph.memory import Memory

    if chore.kind == "compile":
        kernel_loading.load()
        return
    if settings.graph_url is None and not (settings.home / "episodes.db").exists():
        raise FileNotFoundError("A scratch memory has been deleted, and must not be made again.")
    with Memory(settings=settings) as memory:
        if chore.kind == "checkpoint":
            memory.parts.index.write_checkpoint()
        else:
            memory.parts.models.fit(chore)


if __name__ == "__main__":
    main()
