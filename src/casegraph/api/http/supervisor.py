"""`serve --workers`: one process owns the port, and deals its connections out to the workers.

Left to accept for themselves, the first worker awake would take a whole pool of keep-alive
connections. The supervisor opens no store, and reads no request.
"""

import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, Literal, NamedTuple

from casegraph.api.http.channel import Channel, Kind, answer
from casegraph.api.http.listening import BACKLOG, SECONDS_TO_FINISH, STOP_SIGNALS
from casegraph.api.http.rate_limit import TABLE_BYTES
from casegraph.api.http.tenant_metrics import exposition, seconds_for_gauges
from casegraph.api.http.totals import Totals
from casegraph.errors import CasegraphError
from casegraph.memory import Memory
from casegraph.settings import Settings

SECONDS_TO_END = SECONDS_TO_FINISH + 3
"""A worker's requests, and then the closing of its memory. It is killed after that."""

# All by judgement.
_TICK_SECONDS = 0.1
_SECONDS_TO_REPLY = 2
"""For what needs no store. A scrape then uses the worker's last counts."""
_QUIET_SECONDS = 5
"""A worker without a heartbeat for this long is the last to be given a connection."""
_FROZEN_SECONDS = 120
"""One without for this long is replaced. It is also the time that it has to start."""
_FIRST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 60
"""After a worker that could not start. It doubles, as each try takes a core from the others."""

log = logging.getLogger("casegraph.serve")


class Orders(NamedTuple):
    """What a worker reads from its standard input. The numbers are file descriptors."""

    open_memory: Callable[[], Memory]
    channel: int
    rate_table: int


class Report(NamedTuple):
    """A question to a worker."""

    part: Literal["counts", "gauges"]
    tenant: str


def seconds_for_a_scrape(settings: Settings) -> float:
    """The counts, the gauges, and the supervisor's own reply."""
    return seconds_for_gauges(settings) + 3 * _SECONDS_TO_REPLY


@dataclass(eq=False)
class _Worker:
    process: "subprocess.Popen[bytes]"
    channel: Channel
    heard_at: float
    dealt_at: float = 0
    is_serving: bool = False

    def fileno(self) -> int:
        return self.channel.fileno()

    def silence(self) -> float:
        return time.monotonic() - self.heard_at


class Supervisor:
    def __init__(self, open_memory: Callable[[], Memory], settings: Settings, count: int) -> None:
        """`open_memory` is pickled, and called in each worker."""
        self._open_memory = open_memory
        self._seconds_for_gauges = seconds_for_gauges(settings) + _SECONDS_TO_REPLY
        self._count = count
        self._workers: list[_Worker] = []
        """Eldest first."""
        self._ending: list[subprocess.Popen[bytes]] = []
        self._totals = Totals()
        self._undealt: socket.socket | None = None
        """A connection for which no worker has had room yet."""
        self._next_start_at = 0.0
        self._pause = _FIRST_PAUSE_SECONDS
        self._has_started = False
        self._is_stopping = False

    def run(self, listener: socket.socket, announce: Callable[[], None]) -> None:
        """Until SIGTERM or Ctrl-C. It announces once every worker is serving."""
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop)
        listener.listen(BACKLOG)
        listener.setblocking(False)
        with tempfile.TemporaryFile() as rate_table:
            rate_table.truncate(TABLE_BYTES)
            try:
                while not self._is_stopping:
                    self._replace_the_lost(rate_table.fileno())
                    self._attend(listener)
                    if not self._has_started and len(self._serving()) == self._count:
                        self._has_started = True
                        announce()
            finally:
                listener.close()
                if self._undealt:
                    self._undealt.close()
                self._end_workers()

    def _stop(self, *_: object) -> None:
        self._is_stopping = True

    def _serving(self) -> list[_Worker]:
        return [worker for worker in self._workers.copy() if worker.is_serving]

    def _replace_the_lost(self, rate_table: int) -> None:
        self._ending = [process for process in self._ending if process.poll() is None]
        while len(self._workers) < self._count and time.monotonic() >= self._next_start_at:
            try:
                worker = _start_worker(self._open_memory, rate_table)
            except OSError as error:
                self._failed_to_start(f"{error}.")
            else:
                self._totals.enrol(worker)
                self._workers.append(worker)

    def _attend(self, listener: socket.socket) -> None:
        """While no worker can take one, connections wait in the listener's queue."""
        watched: list[Any] = [*self._workers] if self._undealt else [*self._workers, listener]
        ready: list[Any] = wait(watched, _TICK_SECONDS)
        for worker in self._workers.copy():
            if worker in ready:
                self._hear(worker)
            elif worker.silence() > _FROZEN_SECONDS:
                worker.process.kill()
                self._lose(worker)
        if listener in ready:
            with suppress(OSError):  # The client may already have gone.
                self._undealt, _address = listener.accept()
        if self._undealt and self._deal(self._undealt):
            self._undealt.close()
            self._undealt = None

    def _hear(self, worker: _Worker) -> None:
        kind, descriptor = worker.channel.receive()
        worker.heard_at = time.monotonic()
        if kind is Kind.HEARTBEAT:
            if not worker.is_serving:
                self._pause = _FIRST_PAUSE_SECONDS
            worker.is_serving = True
        elif kind is Kind.CLOSED:
            self._lose(worker)
        elif descriptor is not None:
            threading.Thread(target=answer, args=(descriptor, self._scrape), daemon=True).start()

    def _deal(self, client: socket.socket) -> bool:
        """Whether a worker took it. A busy one's channel fills at a few hundred."""

        def place_in_line(worker: _Worker) -> tuple[bool, float]:
            return worker.silence() > _QUIET_SECONDS, worker.dealt_at

        for worker in sorted(self._serving(), key=place_in_line):
            if worker.channel.send(Kind.CLIENT, client.fileno()):
                worker.dealt_at = time.monotonic()
                return True
        return False

    def _lose(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        self._ending.append(worker.process)
        self._totals.retire(worker)
        worker.channel.close()
        if self._is_stopping:
            return
        if worker.is_serving:
            log.warning("Worker %d has stopped. Another takes its place.", worker.process.pid)
        else:
            self._failed_to_start("See its own message above.")

    def _failed_to_start(self, why: str) -> None:
        if not self._has_started:
            raise CasegraphError(f"A worker could not start. {why}")
        log.warning("A worker could not start. %s The next try is in %d s.", why, self._pause)
        self._next_start_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    def _end_workers(self) -> None:
        deadline = time.monotonic() + SECONDS_TO_END
        processes = [*(worker.process for worker in self._workers), *self._ending]
        for process in processes:
            process.terminate()
        for process in processes:
            try:
                process.wait(deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _scrape(self, tenant: str) -> bytes:
        """Workers keep gauges for a while. So that they do not flip, the eldest's are given."""

        def gives_counts(worker: _Worker) -> bool:
            counts = worker.channel.ask(Report("counts", tenant), _SECONDS_TO_REPLY)
            if counts:
                self._totals.note(worker, tenant, counts)
            return counts is not None

        workers = self._serving()
        with ThreadPoolExecutor(self._count) as pool:
            replies = list(pool.map(gives_counts, workers))
        gauges = None
        if any(replies):
            eldest = workers[replies.index(True)]
            gauges = eldest.channel.ask(Report("gauges", tenant), self._seconds_for_gauges)
        return exposition([*self._totals.of(tenant), *(gauges or ())])


def _start_worker(open_memory: Callable[[], Memory], rate_table: int) -> _Worker:
    near, far = socket.socketpair()
    with far:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "casegraph.api.http.worker"],
            stdin=subprocess.PIPE,
            pass_fds=(far.fileno(), rate_table),
            # It imports what this process does, such as `opentelemetry-instrument`'s set-up.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C reaches the supervisor alone, which then stops the workers.
            start_new_session=True,
        )
        assert process.stdin
        # Not in its arguments, where anyone could read the settings' passwords.
        with suppress(BrokenPipeError), process.stdin as orders:
            pickle.dump(Orders(open_memory, far.fileno(), rate_table), orders)
    return _Worker(process, Channel(near), heard_at=time.monotonic())
