"""Keep-alive clients on bare sockets, so that they take little of the processor from the server."""

import asyncio
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from time import perf_counter
from typing import NamedTuple

import psutil

from speed.asking import arguments

CLIENTS = 16
_PATIENCE = 600
"""Seconds for a whole run."""


class Address(NamedTuple):
    port: int
    token: str
    pid: int


class Run(NamedTuple):
    seconds: float
    times: list[float]
    """Of each request."""
    processor_seconds: float
    """The server's, with its workers'."""

    @property
    def rate(self) -> float:
        return len(self.times) / self.seconds


def requests_for(address: Address, route: str, questions: Iterable[dict]) -> list[bytes]:
    def request(question: dict) -> bytes:
        body = json.dumps(arguments(question))
        head = [
            f"POST /v1/{route} HTTP/1.1",
            "Host: 127.0.0.1",
            f"Authorization: Bearer {address.token}",
            "Content-Type: application/json",
            f"Content-Length: {len(body)}",
        ]
        return "\r\n".join([*head, "", body]).encode()

    return [request(question) for question in questions]


def load(address: Address, requests: Iterable[bytes]) -> Run:
    server = psutil.Process(address.pid)
    processes = [server, *server.children()]
    used_before = _processor_seconds(processes)
    began = perf_counter()
    times = asyncio.run(_send_all(address.port, requests))
    seconds = perf_counter() - began
    used = _processor_seconds(processes)
    return Run(seconds, times, sum(used[pid] - used_before[pid] for pid in used))


def _processor_seconds(processes: list[psutil.Process]) -> dict[int, float]:
    """Of those that are still there: an idle helper leaves."""
    seconds = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds[process.pid] = times.user + times.system
    return seconds


async def _send_all(port: int, requests: Iterable[bytes]) -> list[float]:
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
            if not head.startswith(b"HTTP/1.1 200") or b'"degraded":true' in body:
                raise RuntimeError(f"The server did not answer a question: {body[:200]!r}")
        writer.close()

    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(CLIENTS))), _PATIENCE)
    return times
