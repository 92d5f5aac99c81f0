"""Serves the workload on loopback as `casegraph serve` does, but with its vectors given.

With one worker it uses only what every release has, so another checkout's Python can run it.
"""

import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import uvicorn
import workload
from kernels import wait_for_kernels

from casegraph import Memory
from casegraph.api.http.app import create_app
from casegraph.api.tokens import Tokens
from speed.http_client import CLIENTS, Address, load, requests_for
from speed.job import WARM_UP, Figures, Job
from speed.runner import environment
from speed.timing import summary

_NO_RATE_LIMIT = 1e6


def measure(job: Job) -> Figures:
    yield "cases", job.cases
    fill(job)
    with serving(job) as address:
        requests = requests_for(address, "recall", job.questions)
        load(address, requests[WARM_UP.start :])
        run = load(address, requests[: WARM_UP.start])
    yield f"requests a second, {CLIENTS} clients", run.rate
    yield "POST /v1/recall", summary(run.times)


def fill(job: Job, python: str = sys.executable) -> None:
    job.emptied()
    subprocess.run(_command(python, "_fill", job), env=environment(), cwd=job.folder, check=True)


@contextmanager
def serving(job: Job, python: str = sys.executable, workers: int = 1) -> Iterator[Address]:
    command = _command(python, "_serve", job, workers)
    with subprocess.Popen(
        command, env=environment(), cwd=job.folder, stdout=subprocess.PIPE
    ) as server:
        try:
            yield Address(pid=server.pid, **json.loads(server.stdout.readline()))
        finally:
            server.terminate()


def _command(python: str, function: str, job: Job, *more: int) -> list[str]:
    program = f"import sys, {__name__} as server; server.{function}(*sys.argv[1:])"
    return [python, "-c", program, *map(str, (job.folder, job.cases, job.home, *more))]


def _open(folder: str, cases: str, home: str) -> Memory:
    job = Job(Path(folder), int(cases), home)
    wait_for_kernels()
    return Memory(job.path, embedder=job.lookup, requests_per_second=_NO_RATE_LIMIT)


def _fill(folder: str, cases: str, home: str) -> None:
    with _open(folder, cases, home) as memory:
        memory.import_cases(workload.cases(0, int(cases)))
        # So that the model is fitted now, and not while a server is being timed.
        (question,) = workload.cases(workload.FIRST_QUESTION, workload.FIRST_QUESTION + 1)
        memory.diagnose(question["text"], scene=workload.SCENE)


def _serve(folder: str, cases: str, home: str, workers: str) -> None:
    open_memory = partial(_open, folder, cases, home)
    with open_memory() as memory, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _host, port = listener.getsockname()
        # An older commit has no `parts`.
        store = memory.parts.store if hasattr(memory, "parts") else memory._store
        token = Tokens(store).add(memory.tenant, "reader")
        announce = partial(print, json.dumps({"port": port, "token": token}), flush=True)
        if int(workers) > 1:
            from casegraph.api.http.supervisor import Supervisor

            Supervisor(open_memory, memory.settings, int(workers)).run(listener, announce)
            return
        try:
            from casegraph.api.http.listening import run
        except ImportError:  # An older commit is being measured.
            config = uvicorn.Config(create_app(memory), log_level="warning", server_header=False)
            announce()
            uvicorn.Server(config).run([listener])
        else:
            run(create_app(memory), listener, announce)
