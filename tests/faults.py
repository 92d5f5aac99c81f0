"""Hooks around a memory's store and folder calls, and a tiny memory to interrupt them on."""

import multiprocessing
import os
import signal
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet
from support import FakeClock

from casegraph import Memory

MARKER = "zqmarkerqz"
WRITES = ("transact", "scrub", "put", "delete")
CALLS = (*WRITES, "head", "read", "changes", "notes", "drop_notes", "open", "version", "list")
LATER = datetime(2026, 6, 3, tzinfo=UTC)

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "pytest",
        "casegraph.memory",
        "casegraph.cold_storage.parquet",
        "casegraph.stores.neo4j_store",
        "casegraph.stores.sql_store",
        "sqlalchemy.dialects.postgresql",
        "psycopg",
        "oracledb",
    ]
)


def opened(place, **settings):
    return place.open(**{"embedder": "none", "clock": FakeClock(), **settings})


def case(id, text="leak", **fields):
    return {"id": id, "text": text, "time": "2020-01-05", "cause": "seal", **fields}


def secret(id):
    return case(id, f"leak {MARKER}", owner="ann")


def contents(memory):
    return [(line["id"], line) for line in memory.export() if "id" in line]


def files_on_disk(memory):
    return sorted(
        str(path) for path in (memory.settings.home / "cold").rglob("*") if path.is_file()
    )


def holding_marker(memory):
    """The cold and cache files in which the marker can be read."""
    paths = [
        *map(Path, files_on_disk(memory)),
        *(path for path in memory.settings.cache.rglob("*") if path.is_file()),
    ]

    def decoded(path):
        if path.suffix in (".parquet", ".partial"):
            return repr(pyarrow.parquet.ParquetFile(path).read().to_pylist()).encode()
        return path.read_bytes()

    return [path for path in paths if MARKER.encode() in decoded(path)]


@contextmanager
def hooked(memory, hook, names=WRITES):
    """Calls `hook("before put")`, `hook("after put")` and so on around this memory's calls."""

    def wrapped(name, call):
        def run(*arguments):
            hook(f"before {name}")
            result = call(*arguments)
            hook(f"after {name}")
            return result

        return run

    parts = memory.parts.store, memory.parts.cold.files.folder
    targets = [(part, name) for part in parts for name in names if hasattr(part, name)]
    for part, name in targets:
        setattr(part, name, wrapped(name, getattr(part, name)))
    try:
        yield
    finally:
        for part, name in targets:
            delattr(part, name)


class At:
    """A hook that acts once: at this number among the steps whose names start with `prefix`."""

    def __init__(self, number, action, prefix=""):
        self.number = number
        self.action = action
        self.prefix = prefix
        self.steps = []
        self.reached = None

    def __call__(self, step):
        if step.startswith(self.prefix):
            self.steps.append(step)
            if len(self.steps) == self.number + 1:
                self.reached = step
                self.action(step)


def prepare(memory, operation):
    if operation == "archive":
        memory.import_cases([secret("a"), case("b")])
        return
    memory.import_cases([secret("a"), case("b")], cold=True)
    if operation == "erase":
        memory.import_cases([secret("c")])
    elif operation != "restore":
        memory.import_cases([case("c")], cold=True)
    if operation == "sweep":
        memory.tiers.compact()


OPERATIONS = {
    "archive": lambda memory: memory.tiers.rebalance(),
    "restore": lambda memory: memory.tiers.restore("a"),
    "compact": lambda memory: memory.tiers.compact(),
    "sweep": lambda memory: memory.tiers.sweep(),
    "erase": lambda memory: memory.erase(owner="ann"),
}


def killed_at(place, operation, number):
    """Runs the operation in a process that gets SIGKILL at that step, if it gets so far.

    Returns whether it was killed, and its steps.
    """
    ours, theirs = _forks.Pipe(duplex=False)
    child = _forks.Process(
        target=_run_until_killed, args=(place.settings, operation, number, theirs), daemon=True
    )
    child.start()
    theirs.close()
    with ours:
        steps = ours.recv()
    child.join()
    killed = len(steps) == number + 1
    assert child.exitcode == (-signal.SIGKILL if killed else 0)
    return killed, steps


def _run_until_killed(settings, operation, number, pipe):
    def die(step):
        pipe.send(hook.steps)
        os.kill(os.getpid(), signal.SIGKILL)

    hook = At(number, die)
    with (
        Memory(**settings, embedder="none", clock=FakeClock(LATER)) as memory,
        hooked(memory, hook),
    ):
        OPERATIONS[operation](memory)
    pipe.send(hook.steps)
