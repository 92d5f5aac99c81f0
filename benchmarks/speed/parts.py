"""Which measurements make up each part, and in what order."""

import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import workload

from casegraph.local_neo4j import LocalNeo4j, Running
from speed import from_text
from speed.job import own_memory, size_of
from speed.peers.installation import install
from speed.runner import Runner

EMBEDDED = "casegraph, embedded"
ON_NEO4J = "casegraph on Neo4j"
NEO4J = "Neo4j's vector index"
NUMPY = "NumPy scan"
EMBEDDER = "Default embedder"
RELEASED = "Default embedder, in the other checkout"
TEXT_EMBEDDED = "From text: casegraph, embedded"
TEXT_LANCE = {f"From text: LanceDB, {index}": index for index in ("IVF_SQ", "IVF_HNSW_SQ")}
"""Which of these is LanceDB's fastest index depends on the filter. IVF_PQ never is."""
TEXT_ON_NEO4J = "From text: casegraph on Neo4j"
TEXT_NEO4J = "From text: Neo4j's vector index"
SMALL = "Scale, small"
LARGE = "Scale, large"
LANCE = {f"LanceDB, {index}": index for index in ("IVF_PQ", "IVF_SQ", "IVF_HNSW_SQ")}
SLOW = {"Chroma": "chroma", "LangGraph's SQLite store": "langgraph", "mem0": "mem0"}

_NEO4J_VERSION = "2026.08.1"
_MEM0_CASES = 20_000
_EMBEDDED_CASES = 3000
"""mem0 and the default embedder write a few hundred cases a second, so they are given fewer."""
_HOT = 50_000
"""The same at both sizes of `scale`, so that only the cold tier grows."""


def peers(runner: Runner, options: Namespace) -> None:
    cases = options.cases
    workload.stored_vectors(runner.folder, cases)
    runner.run(NUMPY, "peers.scan:measure", cases=cases)
    if runner.run(EMBEDDED, "recalling:measure", cases=cases, home="embedded"):
        for target in ("cooling:measure", "cooling:rebuild", "cooling:reopen", "compiling:measure"):
            if not runner.run(EMBEDDED, target, cases=cases, home="embedded"):
                break
    for name, index in LANCE.items():
        _peer(runner, name, "lance:measure", cases, index=index)
    for name, module in SLOW.items():
        most = _MEM0_CASES if module == "mem0" else cases
        _peer(runner, name, f"{module}:measure", min(cases, most))
    if runner.wants(ON_NEO4J):
        _synthetic_on_neo4j(runner, cases)
    _peer_on_neo4j(runner, NEO4J, "neo4j:measure", cases)


def _peer(runner: Runner, name: str, target: str, cases: int, **options: str) -> None:
    if not runner.wants(name):
        return
    try:
        python = install(runner.folder / "peers")
    except subprocess.CalledProcessError as error:
        runner.record(name, "failed", f"The peers could not be installed: {error}")
    else:
        runner.run(name, f"peers.{target}", python=python, cases=cases, options=options)


@contextmanager
def _new_neo4j(runner: Runner) -> Iterator[tuple[LocalNeo4j, Running]]:
    """Each system has a new server, so that none gains from a JVM that another warmed."""
    server = LocalNeo4j(runner.folder / "neo4j", version=_NEO4J_VERSION)
    server.down()
    shutil.rmtree(server.folder, ignore_errors=True)
    try:
        yield server, server.up(bolt_port=0, http_port=0)
    finally:
        server.down()


def _login(running: Running) -> dict[str, str]:
    return {
        "graph_url": running.url,
        "graph_user": running.user,
        "graph_password": running.password,
    }


def _peer_on_neo4j(runner: Runner, name: str, target: str, cases: int) -> None:
    if runner.wants(name):
        with _new_neo4j(runner) as (_, running):
            _peer(runner, name, target, cases, **_login(running))


def _synthetic_on_neo4j(runner: Runner, cases: int) -> None:
    with _new_neo4j(runner) as (server, running):
        login = _login(running)
        if runner.run(ON_NEO4J, "recalling:measure", cases=cases, home="on-neo4j", options=login):
            runner.record(ON_NEO4J, "Neo4j's RssAnon, MB", own_memory(running.pid))
            # Only a clean stop makes the Community edition write all of its store files.
            server.down()
            store = size_of(server.folder / "data" / "databases" / "neo4j")
            runner.record(ON_NEO4J, "Neo4j store, bytes an episode", store / cases)


def text(runner: Runner, options: Namespace) -> None:
    cases = options.cases
    from_text.prepare(options.notes, runner.folder, cases)
    runner.run(TEXT_EMBEDDED, "from_text:measure", cases=cases, home="text")
    for name, index in TEXT_LANCE.items():
        _peer(runner, name, "lance:from_text", cases, index=index)


def text_on_neo4j(runner: Runner, options: Namespace) -> None:
    cases = options.cases
    from_text.prepare(options.notes, runner.folder, cases)
    if runner.wants(TEXT_ON_NEO4J):
        with _new_neo4j(runner) as (_, running):
            login = _login(running)
            runner.run(TEXT_ON_NEO4J, "from_text:measure", cases=cases, home="text", options=login)
    _peer_on_neo4j(runner, TEXT_NEO4J, "neo4j:from_text", cases)


def embedding(runner: Runner, options: Namespace) -> None:
    job = {"cases": min(options.cases, _EMBEDDED_CASES), "options": {"notes": str(options.notes)}}
    runner.run(EMBEDDER, "embedding:measure", **job)
    if options.against:
        runner.run(RELEASED, "embedding:measure", python=options.against, **job)


def scale(runner: Runner, options: Namespace) -> None:
    hot = min(_HOT, options.large // 20)
    for name, cases in ((SMALL, options.large // 10), (LARGE, options.large)):
        for target in ("scale:build", "scale:measure", "scale:fresh", "peers.scan:unfiltered"):
            if not runner.run(
                name, target, cases=cases, home=f"scale-{cases}-{hot}", options={"hot": hot}
            ):
                break


def http(runner: Runner, options: Namespace) -> None:
    runner.run("HTTP", "http_server:measure", cases=options.cases)


def facts(runner: Runner, _: Namespace) -> None:
    runner.run("Facts", "facts:measure", settings=True)


def rules(runner: Runner, _: Namespace) -> None:
    runner.run("Rules", "rules:measure", settings=True)


ON_NOTES = (text, text_on_neo4j, embedding)
"""These need real text."""
ALL = {part.__name__: part for part in (*ON_NOTES, peers, scale, http, facts, rules)}
