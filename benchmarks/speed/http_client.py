"""Keep-alive clients on bare sockets, so that they take little of the processor from the server."""

import asyncio
import json
import re
from collections.abc import Iterable
from time import perf_counter

from speed.job import WARM_UP, Figures, Job
from speed.timing import summary

_CLIENTS = 16
_PATIENCE = 600
"""Seconds for a whole run."""


def measure(job: Job) -> Figures:
    requests = [_request(job.options, question) for question in job.questions]
    asyncio.run(_load(job.options["port"], requests[WARM_UP.start :]))
    began = perf_counter()
    times = asyncio.run(_load(job.options["port"], requests[: WARM_UP.start]))
    yield f"requests a second, {_CLIENTS} clients", len(times) / (perf_counter() - began)
    yield "POST /v1/recall", summary(times)


def _request(options: dict, question: dict) -> bytes:
    body = json.dumps(question | options["fields"])
    head = [
        "POST /v1/recall HTTP/1.1",
        "Host: 127.0.0.1",
        f"Authorization: Bearer {options['token']}",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
    ]
    return "\r\n".join([*head, "", body]).encode()


async def _load(port: int, requests: Iterable[bytes]) -> list[float]:
    waiting = iter(requests)
    times = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in waiting:
            began = perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            times.append(perf_counter() - began)
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"The server refused a question: {body[:200]!r}")
        writer.close()

    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(_CLIENTS))), _PATIENCE)
    return times
