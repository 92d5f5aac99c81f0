"""Times each kind of write on PostgreSQL and on Neo4j, and counts what it sends to the server.

Both servers are on loopback, and flush each commit to the disk. It starts PostgreSQL as the tests
do, and Neo4j too unless CASEGRAPH_TEST_NEO4J_URL, _USER and _PASSWORD name a scratch one.
"""

import argparse
import os
import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from time import perf_counter
from urllib.parse import urlsplit

import numpy as np

from casegraph import Memory
from casegraph.local_neo4j import LocalNeo4j

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from relay import Relay
from sql_servers import Postgres, running

WIDTH = 384
"""That of the default embedder, whose own time is left out."""
IMPORTED = 1000
COUNTED_ROUNDS = 5
EVIDENCE = [{"source_type": kind, "source_id": kind} for kind in ("log", "api", "sensor")]
Figures = dict[str, float]


class DurablePostgres(Postgres):
    flushes = "on"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=600, help="the first half is a warm-up")
    rounds = parser.parse_args().rounds
    with running(DurablePostgres) as postgres, _neo4j() as neo4j:
        stores = {"PostgreSQL": {"graph_url": postgres.url}, "Neo4j": neo4j}
        times = _times(stores, rounds)
        sends = {name: _sends(settings) for name, settings in stores.items()}
    print("| Write | PostgreSQL, ms | Neo4j, ms | PostgreSQL, sends | Neo4j, sends |")
    print("|---|---|---|---|---|")
    for write in times["Neo4j"]:
        cells = [f"{times[name][write] * 1000:.1f}" for name in stores]
        cells += [f"{sends[name].get(write, '')}" for name in stores]
        print(f"| {write} | {' | '.join(cells)} |")


def _times(stores: dict[str, dict], rounds: int) -> dict[str, Figures]:
    """Medians. The stores take turns, so that other work on the machine slows both alike."""
    taken = {name: defaultdict(list) for name in stores}
    with ExitStack() as stack:
        memories = {name: stack.enter_context(_scratch(given)) for name, given in stores.items()}
        for number in range(rounds):
            for name, memory in memories.items():
                for write, seconds in _investigation(memory, perf_counter).items():
                    if number >= rounds // 2:
                        taken[name][write].append(seconds)
        for batch in range(COUNTED_ROUNDS):
            cases = [{"text": f"leak {batch} {n}", "cause": "seal"} for n in range(IMPORTED)]
            for name, memory in memories.items():
                began = perf_counter()
                memory.import_cases(cases)
                taken[name][f"import of {IMPORTED:,}"].append(perf_counter() - began)
    return {name: _medians(writes) for name, writes in taken.items()}


def _sends(settings: dict) -> Figures:
    """A driver may send several requests before it waits, so round trips are at most these."""
    port = urlsplit(settings["graph_url"]).port
    counted = defaultdict(list)
    with Relay(port) as relay:
        url = settings["graph_url"].replace(f":{port}", f":{relay.port}")
        with _scratch(settings | {"graph_url": url}) as memory:
            # psycopg prepares a statement at its sixth use, which the median leaves out.
            for _ in range(3 * COUNTED_ROUNDS):
                for write, sends in _investigation(memory, lambda: len(relay.requests)).items():
                    counted[write].append(sends)
    return _medians(counted)


def _investigation(memory: Memory, meter: Callable[[], float]) -> Figures:
    """How far each write moves the meter."""
    moved = {}

    def metered(write: Callable, *arguments: object, **named: object) -> object:
        before = meter()
        result = write(*arguments, **named)
        moved[write.__name__] = meter() - before
        return result

    episode = metered(memory.start, "Pump pressure low", conditions={"load": 0.95})
    decision = metered(episode.decide, "Open the bypass", expected=3.4, evidence=EVIDENCE)
    metered(decision.observe, "pressure", 2.8, success=False)
    metered(episode.resolve, "worn seal", action="Replace the seal")
    return moved


def _medians(figures: dict[str, list[float]]) -> Figures:
    return {write: median(each) for write, each in figures.items()}


def _vectors(texts: list[str]) -> np.ndarray:
    return np.ones((len(texts), WIDTH))


@contextmanager
def _scratch(settings: dict) -> Iterator[Memory]:
    own = {"tenant": f"benchmark-{uuid.uuid4().hex}", "embedder": _vectors, "background": False}
    with tempfile.TemporaryDirectory() as home, Memory(home, **own, **settings) as memory:
        try:
            yield memory
        finally:
            memory.erase(all=True)


@contextmanager
def _neo4j() -> Iterator[dict]:
    if "CASEGRAPH_TEST_NEO4J_URL" in os.environ:
        parts = ("url", "user", "password")
        yield {
            f"graph_{part}": os.environ[f"CASEGRAPH_TEST_NEO4J_{part.upper()}"] for part in parts
        }
        return
    with tempfile.TemporaryDirectory() as folder:
        server = LocalNeo4j(Path(folder))
        try:
            up = server.up(bolt_port=0, http_port=0)
            yield {"graph_url": up.url, "graph_user": up.user, "graph_password": up.password}
        finally:
            server.down()


if __name__ == "__main__":
    main()
