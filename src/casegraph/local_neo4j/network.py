"""The server's ports, all on loopback, and the settings that keep it from calling out."""

import socket
from contextlib import ExitStack
from typing import NamedTuple

from casegraph.errors import InvalidInputError, LauncherError

HOST = "127.0.0.1"
# Bolt's greeting, then four slots for protocol versions, of which one is used: 5.0 to 5.4.
_BOLT_HANDSHAKE = bytes.fromhex("6060b017 00040405") + bytes(12)
_BOLT_REPLY_BYTES = 4
_BOLT_5 = b"\x05"
"""The reply is the version that the server chose, with the major number last."""
_BOLT_SECONDS = 2
"""By judgement. A server that is slower to answer is asked again."""

_ANY_PORT = 0
_LAST_PORT = 65535
_FIRST_YEAR_OF_FLEETS = 2026


class Ports(NamedTuple):
    bolt: int
    http: int


_STANDARD = Ports(bolt=7687, http=7474)


def choose_ports(bolt: int | None, http: int | None, previous: Ports | None) -> Ports:
    """The ports asked for, where 0 is any.

    In place of None comes the first that is free of: the previous, the standard, any.
    """
    _check_port(bolt)
    _check_port(http)
    if bolt and bolt == http:
        raise InvalidInputError(f"Bolt and HTTP cannot share port {bolt}. Give each its own.")
    previous = previous or _STANDARD
    # Each port stays bound until both are chosen, so they differ.
    with ExitStack() as held:
        # Those asked for by number are bound first, so that the other choice cannot take one.
        for port in filter(None, (bolt, http)):
            _bind_first_free(held, port)
        if not bolt:
            preferred = (previous.bolt, _STANDARD.bolt) if bolt is None else ()
            bolt = _bind_first_free(held, *preferred, _ANY_PORT)
        if not http:
            preferred = (previous.http, _STANDARD.http) if http is None else ()
            http = _bind_first_free(held, *preferred, _ANY_PORT)
    return Ports(bolt, http)


def _check_port(port: int | None) -> None:
    if port is not None and not 0 <= port <= _LAST_PORT:
        raise InvalidInputError(
            f"{port} is not a port. Give a number up to {_LAST_PORT}, or 0 for any free port."
        )


def _bind_first_free(held: ExitStack, *candidates: int) -> int:
    for candidate in candidates:
        try:
            listener = held.enter_context(socket.create_server((HOST, candidate)))
        except OSError:
            continue
        _host, port = listener.getsockname()
        return int(port)
    raise LauncherError(
        f"Port {candidates[0]} is in use or not allowed. Give another, or 0 for any free port."
    )


def bolt_answers(port: int) -> bool:
    try:
        with socket.create_connection((HOST, port), timeout=_BOLT_SECONDS) as connection:
            connection.sendall(_BOLT_HANDSHAKE)
            return connection.recv(_BOLT_REPLY_BYTES).endswith(_BOLT_5)
    except OSError:
        return False


def configuration(ports: Ports, year: int) -> str:
    """The text of neo4j.conf for a version of that year."""
    lines = [
        "# casegraph rewrites this file at every start.",
        f"server.default_listen_address={HOST}",
        f"server.default_advertised_address={HOST}",
        f"server.bolt.listen_address=:{ports.bolt}",
        f"server.bolt.advertised_address=:{ports.bolt}",
        f"server.http.listen_address=:{ports.http}",
        f"server.http.advertised_address=:{ports.http}",
        # By default it may grow to half of the machine's memory. The heap has as much again.
        "server.memory.pagecache.size=1g",
        "dbms.usage_report.enabled=false",
        "client.allow_telemetry=false",
        "server.bolt.telemetry.enabled=false",
    ]
    if year >= _FIRST_YEAR_OF_FLEETS:
        # Without these the server announces itself to the local network.
        lines += ["dbms.fleet_manager.enabled=false", "server.fleet_discovery.enabled=false"]
        lines += ["db.query.default_language=CYPHER_25"]
    return "\n".join(lines) + "\n"
