"""Opens copies 1, 2, ... of a pinned memory in a folder, and kills the Nth opening at its Nth step.

A step is a SQLite statement that may write, or a file's renaming or removal.
"""

import itertools
import os
import signal
import sqlite3
import sys
from pathlib import Path

from released import pinned
from released.questions import NOW

_ONLY_READS = ("SELECT", "PRAGMA main.", "PRAGMA temp.", "PRAGMA read_uncommitted", "ROLLBACK")


def die_at(fatal_step):
    steps = itertools.count(1)
    connect = sqlite3.connect

    def step():
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_statement(statement):
        if not statement.lstrip().startswith(_ONLY_READS):
            step()

    def on_event(event, _):
        if event in ("os.rename", "os.remove"):
            step()

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(on_statement)
        return connection

    sqlite3.connect = sqlite3.dbapi2.connect = traced
    sys.addaudithook(on_event)


def open_every_store(place):
    memory = place.open(clock=lambda: NOW, embedder="none")
    memory.episode("steps")
    memory.facts.pending()
    memory.task("task-1")


def main(folder):
    # Forks start with all that this first opening has imported.
    place = pinned.load_embedded(folder / "undisturbed")
    open_every_store(place)
    place.close()
    for step in itertools.count(1):
        place = pinned.load_embedded(folder / str(step))
        child = os.fork()
        if child == 0:
            die_at(step)
            open_every_store(place)
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != -signal.SIGKILL:
            sys.exit(code)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
