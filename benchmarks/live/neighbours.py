"""What one tenant's fit costs the others, on a real `casegraph serve`.

A server cannot be given an embedding function, so this memory matches by keywords alone.
"""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from threading import Event

import numpy as np
from case_sets import Case

from casegraph import Memory
from live import appliances
from live.measuring import Finding, in_new_process

_CASEGRAPH = [sys.executable, "-m", "casegraph"]
_QUIET_CASES = 300
_GROWTH = 0.1
"""Enough to bring a refit, and too little for a question to wait for it."""
_INTERVAL = 0.05
"""Seconds between probes. They then take a small part of one core."""
_PATIENCE = 600
_MOST_TIMES_THE_USUAL = 3

Probe = Callable[[], None]
Times = dict[str, list[float]]
"""Seconds, by the name of the probe."""


@dataclass
class Client:
    address: str
    token: str
    questions: Iterator[Case]

    def diagnose(self) -> None:
        question = next(self.questions)
        body = json.dumps({"text": question["text"], "scene": question["scene"]})
        self._request("POST", "/v1/diagnose", body)

    def check_readiness(self) -> None:
        self._request("GET", "/readyz", None)

    def _request(self, method: str, path: str, body: str | None) -> None:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with closing(HTTPConnection(self.address, timeout=_PATIENCE)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status != HTTPStatus.OK:
            raise RuntimeError(f"{path} answered {response.status}: {answer[:200]!r}")


def during_a_fit(options: Namespace) -> Iterator[Finding]:
    data, size = options.data, options.fit_cases
    home = options.scratch / "served"
    in_new_process(_import, data, home, "quiet", 0, _QUIET_CASES)
    in_new_process(_import, data, home, "busy", 0, size)
    environment = os.environ | {"CASEGRAPH_HOME": str(home), "CASEGRAPH_EMBEDDER": "none"}
    quiet_token = _new_token("quiet", environment)
    busy_token = _new_token("busy", environment)
    questions = appliances.questions(data, _QUIET_CASES)

    with _served(environment) as address:
        quiet = Client(address, quiet_token, cycle(questions))
        busy = Client(address, busy_token, cycle(questions))
        probes = {"Another tenant's diagnosis": quiet.diagnose, "`/readyz`": quiet.check_readiness}

        # The quiet tenant's own fit, and the loading of the kernels, come first.
        quiet.diagnose()
        _probe_during(probes, lambda: time.sleep(options.settle))
        usual = _probe_during(probes, lambda: time.sleep(options.settle))

        began = time.perf_counter()
        first = _probe_during(probes, busy.diagnose)
        fit_seconds = time.perf_counter() - began
        yield from _findings(f"a first fit of {size:,} cases ({fit_seconds:.1f} s)", first, usual)

        def ask_and_wait_out_the_refit() -> None:
            """No caller is told when a refit ends, so it is taken to last as the first fit did."""
            ends = time.perf_counter() + fit_seconds
            busy.diagnose()
            time.sleep(max(0, ends - time.perf_counter()))

        in_new_process(_import, data, home, "busy", size, round(size * (1 + _GROWTH)))
        yield from _findings("a refit", _probe_during(probes, ask_and_wait_out_the_refit), usual)


def _findings(fit: str, during: Times, usual: Times) -> Iterator[Finding]:
    for name in usual:
        yield Finding(
            f"{name} during {fit}, against its usual p95",
            np.percentile(during[name], 95) / np.percentile(usual[name], 95),
            _MOST_TIMES_THE_USUAL,
            f"median / p95 / slowest: {_spread(during[name])} against {_spread(usual[name])}",
        )


def _spread(times: list[float]) -> str:
    median, p95, longest = 1000 * np.percentile(times, [50, 95, 100])
    return f"{median:,.1f} / {p95:,.1f} / {longest:,.1f} ms"


def _probe_during(probes: dict[str, Probe], work: Callable[[], None]) -> Times:
    done = Event()
    with ThreadPoolExecutor(len(probes)) as pool:
        running = {name: pool.submit(_repeat, probe, done) for name, probe in probes.items()}
        try:
            work()
        finally:
            done.set()
    return {name: times.result() for name, times in running.items()}


def _repeat(probe: Probe, done: Event) -> list[float]:
    times: list[float] = []
    while True:
        began = time.perf_counter()
        probe()
        times += with_those_held_up(time.perf_counter() - began)
        if done.wait(_INTERVAL):
            return times


def with_those_held_up(seconds: float) -> list[float]:
    """A probe's time, and the waits of those that fell due meanwhile and were not sent.

    Otherwise a stall of many seconds would be one slow probe, which no percentile shows.
    """
    return np.arange(seconds, 0, -_INTERVAL).tolist()


def _import(data: Path, home: Path, tenant: str, start: int, stop: int) -> None:
    with Memory(home, tenant=tenant, embedder="none") as memory:
        memory.import_cases(appliances.history(data, start, stop))


def _new_token(tenant: str, environment: dict[str, str]) -> str:
    command = [*_CASEGRAPH, "tokens", "add", "--role", "reader", "--tenant", tenant]
    return subprocess.check_output(command, env=environment, text=True).strip()


@contextmanager
def _served(environment: dict[str, str]) -> Iterator[str]:
    """Gives the server's host and port, on loopback."""
    command = [*_CASEGRAPH, "serve", "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = []
            for line in server.stderr:
                if line.startswith("Serving on"):
                    yield line.strip().rpartition("//")[2]
                    return
                said.append(line)
            raise RuntimeError(f"The server did not start:\n{''.join(said)}")
        finally:
            server.terminate()
