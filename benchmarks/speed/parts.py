"""Which measurements make up each part, and in what order."""

import shutil
import subprocess
from argparse import Namespace

import workload

from casegraph.errors import LauncherError
from casegraph.local_neo4j import LocalNeo4j
from speed.job import own_memory, size_of
from speed.peers.installation import install
from speed.runner import Runner

EMBEDDED = "casegraph, embedded"
ON_NEO4J = "casegraph on Neo4j"
NEO4J = "Neo4j's vector index"
NUMPY = "NumPy scan"
EMBEDDER = "Default embedder"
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
        _peer(runner, name, "lance", cases, index=index)
    for name, module in SLOW.items():
        _peer(runner, name, module, min(cases, _MEM0_CASES) if module == "mem0" else cases)
    _on_neo4j(runner, cases)


def _peer(runner: Runner, name: str, module: str, cases: int, **options: str) -> None:
    if not runner.wants(name):
        return
    try:
        python = install(runner.folder / "peers")
    except subprocess.CalledProcessError as error:
        runner.record(name, "failed", f"The peers could not be installed: {error}")
    else:
        runner.run(name, f"peers.{module}:measure", python=python, cases=cases, options=options)


def _on_neo4j(runner: Runner, cases: int) -> None:
    """Each of the two has a new server, so that neither gains from a JVM that the other warmed."""
    names = [name for name in (ON_NEO4J, NEO4J) if runner.wants(name)]
    if not names:
        return
    server = LocalNeo4j(runner.folder / "neo4j", version=_NEO4J_VERSION)
    server.down()
    shutil.rmtree(server.folder, ignore_errors=True)
    for name in names:
        try:
            running = server.up(bolt_port=0, http_port=0)
            login = {
                "graph_url": running.url,
                "graph_user": running.user,
                "graph_password": running.password,
            }
            if name == NEO4J:
                _peer(runner, name, "neo4j", cases, **login)
            elif runner.run(name, "recalling:measure", cases=cases, home="on-neo4j", options=login):
                runner.record(name, "Neo4j's RssAnon, MB", own_memory(running.pid))
                # Only a clean stop makes the Community edition write all of its store files.
                server.down()
                store = size_of(server.folder / "data" / "databases" / "neo4j")
                runner.record(name, "Neo4j store, bytes an episode", store / cases)
        except LauncherError as error:
            runner.record(name, "failed", str(error))
        finally:
            server.down()


def embedding(runner: Runner, options: Namespace) -> None:
    runner.run(EMBEDDER, "embedding:measure", cases=min(options.cases, _EMBEDDED_CASES))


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


ALL = {part.__name__: part for part in (peers, embedding, scale, http, facts, rules)}
