"""Serves a memory on loopback, as `casegraph serve` does, while another process loads it."""

import socket
import threading

import uvicorn
import workload
from kernels import wait_for_kernels

from casegraph.api.http.app import create_app
from casegraph.api.tokens import Tokens
from speed.asking import arguments, open_memory
from speed.job import Figures, Job
from speed.runner import in_child


def measure(job: Job) -> Figures:
    job.emptied()
    yield "cases", job.cases
    with (
        open_memory(job, requests_per_second=1e6) as memory,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        memory.import_cases(workload.cases(0, job.cases))
        wait_for_kernels()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = Tokens(memory.parts.store).add(memory.tenant, "reader")
        options = {"port": listener.getsockname()[1], "token": token, "fields": arguments({})}
        server = uvicorn.Server(
            uvicorn.Config(create_app(memory), log_level="warning", server_header=False)
        )
        serving = threading.Thread(target=server.run, args=([listener],))
        serving.start()
        try:
            yield from in_child("http_client:measure", job.folder, options=options)
        finally:
            server.should_exit = True
            serving.join()
