"""A detached process, known by its id and its start time, since ids are reused."""

import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from casegraph.errors import LauncherError

_STOP_SECONDS = 60
"""By judgement: time for Neo4j to write a checkpoint before it is killed."""
_POLL_SECONDS = 0.1
# Start times are derived from the time of boot, which moves a little when the clock is adjusted.
_CLOCK_SLACK_SECONDS = 2
# Windows ignores start_new_session and takes these instead. Elsewhere they do not exist.
_NO_CONSOLE = getattr(subprocess, "DETACHED_PROCESS", 0)
_NEW_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


@dataclass(frozen=True)
class Detached:
    pid: int
    started: float

    @classmethod
    def spawn(
        cls, command: Sequence[str], folder: Path, env: Mapping[str, str], output: Path
    ) -> "Detached":
        with output.open("wb") as log:
            child = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                creationflags=_NO_CONSOLE | _NEW_GROUP,
            )
        started = psutil.Process(child.pid).create_time()
        # Reaps it, should it end before this process does.
        threading.Thread(target=child.wait, daemon=True).start()
        return cls(child.pid, started)

    def alive(self) -> bool:
        return self._find() is not None

    def stop(self) -> bool:
        """Asks it to stop, and kills it if it will not. False if it was not running."""
        process = self._find()
        if process is None:
            return False
        for signal in (process.terminate, process.kill):
            try:
                with suppress(psutil.NoSuchProcess):
                    signal()
            except psutil.AccessDenied as error:
                raise LauncherError(
                    f"Neo4j (process {self.pid}) belongs to another user. Stop it as them."
                ) from error
            if wait_until(lambda: not self.alive(), _STOP_SECONDS):
                return True
        raise LauncherError(
            f"Neo4j (process {self.pid}) did not stop, even when killed. Check its disk."
        )

    def _find(self) -> psutil.Process | None:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            process = psutil.Process(self.pid)
            if abs(process.create_time() - self.started) > _CLOCK_SLACK_SECONDS:
                return None
            if process.status() != psutil.STATUS_ZOMBIE:
                return process
            # A killed process is a zombie at once, but holds its ports and files until its last
            # thread has gone.
            wait_until(lambda: process.num_threads() <= 1, _STOP_SECONDS)
        return None


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
