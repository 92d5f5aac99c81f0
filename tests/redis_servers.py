"""A pytest plugin: a real Redis, and a place on each working store."""

import socket
import subprocess
from contextlib import suppress

import pytest
from servers import HOST, find_program
from sql_servers import Server, running


class Redis(Server):
    def __init__(self, folder, options=None):
        super().__init__(folder)
        self._options = options or {}
        self._program = find_program("Redis", "redis-server", "CASEGRAPH_TEST_REDIS_SERVER")
        self.url = f"redis://:{self.password}@{HOST}:{self.port}/0"

    def _launch(self, **streams):
        options = {
            "bind": HOST,
            "port": self.port,
            "requirepass": self.password,
            "save": "",
            "appendonly": "yes",
            "appendfsync": "always",
            **self._options,
        }
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        return subprocess.Popen([self._program, *words], **streams)

    def _is_ready(self):
        with (
            suppress(OSError),
            socket.create_connection((HOST, self.port), timeout=1) as connection,
        ):
            connection.sendall(f"AUTH {self.password}\r\nDBSIZE\r\n".encode())
            replies = connection.makefile("rb")
            return replies.readline().startswith(b"+") and replies.readline().startswith(b":")
        return False


@pytest.fixture(scope="session")
def redis_url():
    with running(Redis) as server:
        yield server.url


_URL_FIXTURES = {"redis": "redis_url", "postgresql": "postgres_url", "oracle-19c": "mirror_url"}


@pytest.fixture(params=["sqlite", *_URL_FIXTURES])
def working_place(request, new_place, oracle_guard):
    if request.param == "sqlite":
        return new_place()
    return new_place(working_url=request.getfixturevalue(_URL_FIXTURES[request.param]))
