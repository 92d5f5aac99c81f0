"""One process of `serve --workers`. It serves the connections that its supervisor hands it."""

import asyncio
import mmap
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import uvicorn
from fastapi import FastAPI

from casegraph.api.http.app import create_app
from casegraph.api.http.channel import Channel, Kind, answer
from casegraph.api.http.listening import config_for, give_the_process_to
from casegraph.api.http.rate_limit import TABLE_BYTES, RateTable
from casegraph.api.http.supervisor import SECONDS_TO_END, Orders, Report, seconds_for_a_scrape
from casegraph.errors import CasegraphError, StoreUnavailableError
from casegraph.memory import Memory

if TYPE_CHECKING:
    from casegraph.api.http.callers import Callers
    from casegraph.api.http.metrics import Metrics

_TICKS_A_HEARTBEAT = 10
"""Uvicorn ticks ten times a second."""


class _Worker(uvicorn.Server):
    def __init__(self, app: FastAPI, memory: Memory, channel: Channel) -> None:
        super().__init__(config_for(app))
        self._metrics: Metrics = app.state.metrics
        self._callers: Callers = app.state.callers
        self._memory = memory
        self._channel = channel
        self._connecting: set[asyncio.Task[None]] = set()

    async def main_loop(self) -> None:
        asyncio.get_running_loop().add_reader(self._channel, self._take_message)
        self._channel.send(Kind.HEARTBEAT)
        await super().main_loop()
        # From here on it takes no connection. The alarm ends it even if its supervisor cannot.
        asyncio.get_running_loop().remove_reader(self._channel)
        self._channel.close()
        signal.alarm(SECONDS_TO_END)
        await asyncio.gather(*self._connecting, return_exceptions=True)

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_A_HEARTBEAT == 0:
            self._channel.send(Kind.HEARTBEAT)
        return await super().on_tick(counter)

    def _take_message(self) -> None:
        kind, descriptor = self._channel.receive()
        if kind is Kind.CLOSED:
            asyncio.get_running_loop().remove_reader(self._channel)
            self.should_exit = True
        elif kind is Kind.CLIENT and descriptor is not None:
            task = asyncio.create_task(self._connect(socket.socket(fileno=descriptor)))
            self._connecting.add(task)
            task.add_done_callback(self._connecting.discard)
        elif kind is Kind.QUESTION and descriptor is not None:
            threading.Thread(target=answer, args=(descriptor, self._report), daemon=True).start()

    async def _connect(self, client: socket.socket) -> None:
        def protocol() -> asyncio.Protocol:
            return self.config.http_protocol_class(  # type: ignore[call-arg]
                config=self.config, server_state=self.server_state, app_state=self.lifespan.state
            )

        await asyncio.get_running_loop().connect_accepted_socket(protocol, client)

    def _report(self, wanted: Report) -> object:
        if wanted.part == "counts":
            return self._metrics.counts(wanted.tenant, self._memory.breakers())
        return self._metrics.of(wanted.tenant).gauges(self._callers.memory_of(wanted.tenant))


def _scraping_through(channel: Channel) -> Callable[[Memory], bytes]:
    def scrape(memory: Memory) -> bytes:
        seconds = seconds_for_a_scrape(memory.settings)
        text: bytes | None = channel.ask(memory.tenant, seconds)
        if text is None:
            raise StoreUnavailableError("The workers' metrics cannot be gathered now.")
        return text

    return scrape


def main() -> None:
    orders: Orders = pickle.load(sys.stdin.buffer)
    channel = Channel(socket.socket(fileno=orders.channel))
    rates = RateTable(mmap.mmap(orders.rate_table, TABLE_BYTES))
    try:
        with orders.open_memory() as memory:
            app = create_app(memory, rates=rates, scrape=_scraping_through(channel))
            worker = _Worker(app, memory, channel)
            give_the_process_to(worker)
            worker.run(sockets=[])
    except CasegraphError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
