"""Each leg's own servers, on loopback and behind relays."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from redis_servers import Redis
from relay import Relay
from servers import HOST, prepare_s3
from sql_servers import Server, private_mirror, private_postgres, running

from casegraph.local_neo4j import LocalNeo4j
from soaking.injector import NEO4J, ORACLE, POSTGRESQL, REDIS, S3, injector

_SQL_SETTINGS = ("graph_url", "facts_url", "working_url")


class SeaweedFs(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._command, self._probe, self.settings = prepare_s3(folder)
        self.url = self.settings["cold_endpoint"]
        self.port = int(self.url.rpartition(":")[-1])

    def _launch(self, **streams: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self._command, **streams)

    def _is_ready(self) -> bool:
        with suppress(OSError):
            self._probe()
            return True
        return False


class Neo4j:
    """With the methods of a `Server`, but a new port at each start."""

    def __init__(self, folder: Path) -> None:
        self.launcher = LocalNeo4j(folder)

    def start(self) -> None:
        self.launcher.down()
        self.running = self.launcher.up(bolt_port=0, http_port=0)
        self.url = self.running.url
        self.port = int(self.url.rpartition(":")[-1])

    def kill(self) -> None:
        os.kill(self.running.pid, signal.SIGKILL)


@dataclass
class Stores:
    """`cleanup` ends the servers."""

    cleanup: ExitStack
    settings: dict[str, Any] = field(default_factory=dict)
    servers: dict[str, Any] = field(default_factory=dict)
    relays: dict[str, Relay] = field(default_factory=dict)
    drop_tables: Callable[[], None] | None = None
    """Where the stores are a SQL server."""

    def relayed(self, store: str, server: Any) -> str:
        """The address at which the server is reached through a new relay."""
        relay = self.cleanup.enter_context(Relay(server.port))
        injector().watch(store, relay)
        self.servers[store], self.relays[store] = server, relay
        return server.url.replace(f"{HOST}:{server.port}", f"{HOST}:{relay.port}")

    def restart(self, store: str) -> None:
        self.servers[store].start()
        self.relays[store].target = self.servers[store].port


def on_sqlite(stores: Stores, folder: Path) -> None:
    """It needs no server."""


def on_neo4j(stores: Stores, folder: Path) -> None:
    neo4j = Neo4j(folder / "neo4j")
    stores.cleanup.callback(neo4j.launcher.down)
    neo4j.start()
    redis = stores.cleanup.enter_context(running(Redis))
    s3 = stores.cleanup.enter_context(running(SeaweedFs))
    stores.settings = {
        **s3.settings,
        "cold_endpoint": stores.relayed(S3, s3),
        "graph_url": stores.relayed(NEO4J, neo4j),
        "graph_user": neo4j.running.user,
        "graph_password": neo4j.running.password,
        "working_url": stores.relayed(REDIS, redis),
    }


def on_postgresql(stores: Stores, folder: Path) -> None:
    postgres = stores.cleanup.enter_context(private_postgres())
    stores.settings = dict.fromkeys(_SQL_SETTINGS, stores.relayed(POSTGRESQL, postgres))
    stores.drop_tables = lambda: _drop_tables(postgres.url)


def on_oracle(stores: Stores, folder: Path) -> None:
    postgres = stores.cleanup.enter_context(private_postgres())
    mirror = stores.cleanup.enter_context(private_mirror(postgres))
    stores.settings = dict.fromkeys(_SQL_SETTINGS, stores.relayed(ORACLE, mirror))
    stores.drop_tables = lambda: _drop_tables(mirror.postgres_url)


def _drop_tables(postgres_url: str) -> None:
    import psycopg

    listing = r"""SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
                  WHERE tablename ILIKE 'cg\_%'"""
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        for (table,) in connection.execute(listing).fetchall():
            connection.execute(f"DROP TABLE {table} CASCADE")
