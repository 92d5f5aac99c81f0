"""The server's ports, all on loopback, and the settings that keep it from talking to anyone else."""

import socket
from contextlib import ExitStack, suppress
from typing import NamedTuple

from casegraph.errors import InvalidInputError, LauncherError

HOST = "127.0.0.1"
# Bolt's greeting, then four slots for protocol versions, of which one is used: 5.0 to 5.4.
_BOLT_HANDSHAKE = bytes.fromhex("6060b017 00040405") + bytes(12)


class Ports(NamedTuple):
    bolt: int
    http: int


_STANDARD = Ports(bolt=7687, http=7474)


def choose_ports(bolt: int | None, http: int | None, previous: Ports | None) -> Ports:
    """The ports asked for, where 0 is any. In place of None, the first free of: the previous, the standard, any."""
    asked = (bolt, http)
    for port in asked:
        if port is not None and not 0 <= port <= 65535:
            raise InvalidInputError(
                f"{port} is not a port. Give a number up to 65535, or 0 for any free port."
            )
    if bolt and bolt == http:
        raise InvalidInputError(f"Bolt and HTTP cannot share port {bolt}. Give each its own.")
    # Each port stays bound until both are chosen, so they differ.
    with ExitStack() as held:

        def first_free(*candidates: int) -> int:
            for candidate in candidates:
                with suppress(OSError):
                    return int(
                        held.enter_context(socket.create_server((HOST, candidate))).getsockname()[1]
                    )
            raise LauncherError(
                f"Port {candidates[0]} is in use or not allowed. Give another, or 0 for any free port."
            )

        fixed = [first_free(port) if port else None for port in asked]
        chosen = [
            taken or (first_free(0) if port == 0 else first_free(before, standard, 0))
            for taken, port, before, standard in zip(
                fixed, asked, previous or _STANDARD, _STANDARD, strict=True
            )
        ]
    return Ports(*chosen)


def bolt_answers(port: int) -> bool:
    try:
        with socket.create_connection((HOST, port), timeout=2) as connection:
            connection.sendall(_BOLT_HANDSHAKE)
            return connection.recv(4).endswith(b"\x05")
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
        "dbms.usage_report.enabled=false",
        "client.allow_telemetry=false",
        "server.bolt.telemetry.enabled=false",
    ]
    if year >= 2026:
        # Without these the server announces itself to the local network.
        lines += ["dbms.fleet_manager.enabled=false", "server.fleet_discovery.enabled=false"]
        lines += ["db.query.default_language=CYPHER_25"]
    return "\n".join(lines) + "\n"
