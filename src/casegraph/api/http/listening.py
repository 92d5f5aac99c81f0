"""Runs an application under uvicorn until SIGTERM or Ctrl-C."""

import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

SECONDS_TO_FINISH = 25
"""For requests under way at SIGTERM. Kubernetes kills a pod after 30, unless told otherwise."""
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def config_for(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )


def stop_on_signals(server: uvicorn.Server) -> None:
    """Uvicorn raises the signal again once it has stopped.

    With the default handlers, that would end the process before the memory closes.
    """
    for number in STOP_SIGNALS:
        signal.signal(number, server.handle_exit)


def run(app: ASGIApp, listener: socket.socket, announce: Callable[[], None]) -> None:
    server = uvicorn.Server(config_for(app))
    stop_on_signals(server)
    announce()
    server.run([listener])
