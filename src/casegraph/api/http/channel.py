"""How `serve --workers` and each worker talk: a byte that names a message, and perhaps a socket.

A question travels with a socket of its own for the answer, so a slow one holds up no other.
Questions and answers are pickled. That is safe, as no other process can reach these sockets.
"""

import socket
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple


class Kind(Enum):
    CLIENT = b"c"
    """To a worker, with a connection to serve."""
    HEARTBEAT = b"h"
    """From a worker that is serving."""
    QUESTION = b"q"
    CLOSED = b""
    """The other side has ended, however it ended."""


class Message(NamedTuple):
    kind: Kind
    descriptor: int | None = None
    """It is also None if the receiver had too many files open to take it."""


class Channel:
    """Sending and receiving never wait, and any thread may send."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._end = end

    def fileno(self) -> int:
        return self._end.fileno()

    def send(self, kind: Kind, *descriptors: int) -> bool:
        """False if the other side has ended, or has long stopped reading."""
        try:
            socket.send_fds(self._end, [kind.value], descriptors)
        except OSError:
            return False
        return True

    def receive(self) -> Message:
        """Call it once the channel is readable."""
        try:
            byte, descriptors, _flags, _address = socket.recv_fds(self._end, 1, 1)
        except ConnectionError:
            return Message(Kind.CLOSED)
        return Message(Kind(byte), *descriptors)

    def ask(self, question: object, seconds: float) -> Any:
        """Waits for the answer, and gives None if none came."""
        with suppress(OSError, EOFError):
            near, far = Pipe()
            with near:
                with far:
                    near.send(question)
                    self.send(Kind.QUESTION, far.fileno())
                if near.poll(seconds):
                    return near.recv()
        return None

    def close(self) -> None:
        self._end.close()


def answer(descriptor: int, work: Callable[[Any], object]) -> None:
    """Answers the question that came with the descriptor. The asker may have given up."""
    with suppress(ConnectionError, EOFError), Connection(descriptor) as asker:
        asker.send(work(asker.recv()))
