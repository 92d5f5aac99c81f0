"""A TCP relay on loopback, which stands for a load balancer or a bad network before a server."""

import socket
import threading
from contextlib import suppress

from servers import HOST


class Relay:
    """Change `target` to send new connections elsewhere, while open ones stay where they are."""

    def __init__(self, target):
        self.target = target
        # A request that starts with these bytes is never passed on, and so never answered.
        self.stall = None
        # Each is asked before bytes are passed on. If it says so, the connection is cut instead.
        self.cuts_request = lambda request: False
        self.cuts_reply = lambda: False
        self.connections = 0
        self.requests = []
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = set()

    def __enter__(self):
        _in_background(self._accept)
        return self

    def __exit__(self, *error):
        _hang_up(self._listener)
        self._listener.close()
        self.reset()

    def reset(self):
        """Close every connection, as a restart does."""
        _hang_up(*self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                self._sockets.add(client)
                _in_background(self._serve, client)

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection((HOST, self.target)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets.add(server)
            replies = _in_background(self._pass_replies, server, client)
            self._pass_requests(client, server)
            replies.join()
            self._sockets.difference_update((client, server))

    def _pass_requests(self, client, server):
        with suppress(OSError):
            while data := client.recv(65536):
                self.requests.append(data)
                if self.cuts_request(data):
                    break
                if not (self.stall and data.startswith(self.stall)):
                    server.sendall(data)
        _hang_up(client, server)

    def _pass_replies(self, server, client):
        with suppress(OSError):
            while data := server.recv(65536):
                if self.cuts_reply():
                    break
                client.sendall(data)
        _hang_up(client, server)


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
