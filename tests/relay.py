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
        self.connections = 0
        self.requests = []
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = [self._listener]

    def __enter__(self):
        _in_background(self._accept)
        return self

    def __exit__(self, *error):
        _hang_up(*self._sockets)
        for each in self._sockets:
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                self._sockets.append(client)
                server = socket.create_connection((HOST, self.target))
                self._sockets.append(server)
                _in_background(self._pass_requests, client, server)
                _in_background(self._pass_replies, server, client)

    def _pass_requests(self, client, server):
        with suppress(OSError):
            while data := client.recv(65536):
                self.requests.append(data)
                if not (self.stall and data.startswith(self.stall)):
                    server.sendall(data)
        _hang_up(client, server)

    def _pass_replies(self, server, client):
        with suppress(OSError):
            while data := server.recv(65536):
                client.sendall(data)
        _hang_up(client, server)


def _in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
