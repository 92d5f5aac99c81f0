"""Runs an application under uvicorn until SIGTERM or Ctrl-C."""

import gc
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

SECONDS_TO_FINISH = 25
"""For requests under way at SIGTERM. Kubernetes kills a pod after 30, unless told otherwise."""
BACKLOG = 2048
"""Connections that may wait to be accepted. It is uvicorn's default, where Python's is 128."""
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, every answer sets off a collection, which finds its objects still in use."""


def config_for(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        backlog=BACKLOG,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )


def give_the_process_to(server: uvicorn.Server) -> None:
    """Sets the process's garbage collector and signals for serving."""
    gc.freeze()  # What start-up made lasts, so no collection need look at it again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Uvicorn raises the signal again once it has stopped. With the default handlers, that
    # would end the process before the memory closes.
    for number in STOP_SIGNALS:
        signal.signal(number, server.handle_exit)


def run(app: ASGIApp, listener: socket.socket, announce: Callable[[], None]) -> None:
    server = uvicorn.Server(config_for(app))
    give_the_process_to(server)
    announce()
    server.run([listener])
