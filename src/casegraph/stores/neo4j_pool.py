"""The connections to Neo4j, which can be discarded all at once.

What kills one idle connection, such as a restart or a firewall, has killed the others too. The
driver would find that out one failed call at a time, so the whole driver is replaced.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import neo4j

from casegraph.errors import InvalidInputError
from casegraph.settings import Settings

_CONNECTION_SECONDS = 120
"""Cloud load balancers drop a connection in silence once it has idled for four minutes or so."""


class Pool:
    def __init__(self, url: str, settings: Settings, timeout: float) -> None:
        if "@" in url:
            raise InvalidInputError(
                "CASEGRAPH_GRAPH_URL must not hold credentials. "
                "Use CASEGRAPH_GRAPH_USER and CASEGRAPH_GRAPH_PASSWORD."
            )
        self._url = url
        self._settings = settings
        self._timeout = timeout
        self._lock = threading.Lock()
        self._borrowers: Counter[neo4j.Driver] = Counter()
        self._current: neo4j.Driver | None = self._open()

    @contextmanager
    def driver(self) -> Iterator[neo4j.Driver]:
        with self._lock:
            if self._current is None:
                self._current = self._open()
            driver = self._current
            self._borrowers[driver] += 1
        try:
            yield driver
        finally:
            with self._lock:
                self._borrowers[driver] -= 1
                self._close_if_unused(driver)

    def discard(self, driver: neo4j.Driver | None = None) -> None:
        """Give later calls new connections. Calls that are under way keep theirs.

        With `driver`, nothing happens if that one has been discarded already.
        """
        with self._lock:
            current = self._current
            if current and driver in (None, current):
                self._current = None
                self._close_if_unused(current)

    def _close_if_unused(self, driver: neo4j.Driver) -> None:
        if driver is not self._current and not self._borrowers[driver]:
            del self._borrowers[driver]
            driver.close()

    def _open(self) -> neo4j.Driver:
        user, password = self._settings.graph_user, self._settings.graph_password
        try:
            if not self._url.startswith(("bolt", "neo4j")) or not urlsplit(self._url).hostname:
                raise ValueError("it needs a bolt or neo4j scheme, and a host")
            return neo4j.GraphDatabase.driver(
                self._url,
                auth=(user, password.get_secret_value()) if password else None,
                telemetry_disabled=True,
                notifications_min_severity="OFF",
                connection_timeout=self._timeout,
                connection_acquisition_timeout=self._timeout,
                max_connection_lifetime=_CONNECTION_SECONDS,
            )
        except (neo4j.exceptions.ConfigurationError, ValueError) as error:
            raise InvalidInputError(
                f"CASEGRAPH_GRAPH_URL is not a Neo4j address such as bolt://127.0.0.1:7687: {error}"
            ) from None
