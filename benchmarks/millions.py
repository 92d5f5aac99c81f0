"""Builds a memory of millions, with its hot tier in Neo4j, and times and checks it.

A run that is interrupted or fails keeps its files, and the same command carries on from there.
"""

import argparse
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from platformdirs import user_cache_path
from speed.job import prepare_questions, size_of
from speed.millions import disk
from speed.peers.installation import install
from speed.runner import Runner
from speed.tables import cell

from casegraph.local_neo4j import LocalNeo4j, Running

_ON_NEO4J = ("build", "fit", "ask", "erase", "verify")
_STEPS = (*_ON_NEO4J, "scan", "lancedb", "check")
"""In their order. `check` is not timed, so it comes last."""
_SMALLEST = 1000
_MOST_IN_LANCEDB = 500_000
"""Its trial holds every row in memory."""
_MOST_NEO4J_MB = 4000
_NEO4J_MEMORY = "Neo4j's memory, the most after any step, MB"
_NEO4J_STORE = "Neo4j's store, MB"
_RATIOS = {
    "Cold import against LanceDB": (
        "Cold import, episodes a second",
        "LanceDB with IVF_SQ, rows a second",
    ),
    "Times as fast as the NumPy scan": ("NumPy scan, ms", "`recall`, ms"),
    "`diagnose` against `recall`": ("`diagnose`, ms", "`recall`, ms"),
}
_BOOKKEEPING = ("done", "imported so far")


def main() -> int:
    options = _options()
    # So that Neo4j is stopped, as it is after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    root = options.folder.expanduser().resolve()
    folder = root / f"millions-{options.size}"
    root.mkdir(parents=True, exist_ok=True)
    try:
        disk.require_room(folder if folder.exists() else root, options.size)
    except disk.NoRoomError as error:
        print(error, file=sys.stderr)
        return 2
    prepare_questions(folder)
    runner = Runner(folder, folder / "results.json", keep=True)
    wanted = [step for step in _STEPS if step != "lancedb" or not options.no_lancedb]
    due = [step for step in wanted if step in options.steps and not _is_done(runner, step)]
    is_sound = _run(runner, due, options.size)
    print(_table(runner, options.size))
    if is_sound and all(_is_done(runner, step) for step in wanted) and not options.keep:
        shutil.rmtree(folder)
    else:
        print(f"The run's files are kept in {folder}.", file=sys.stderr)
    return int(not is_sound)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Neo4j needs Java 21, on the PATH or in JAVA_HOME."
    )
    parser.add_argument("size", type=int, help="how many episodes, such as 23_000_000")
    parser.add_argument(
        "--folder", type=Path, default=user_cache_path("casegraph", appauthor=False) / "benchmarks"
    )
    parser.add_argument(
        "--steps", nargs="+", choices=_STEPS, default=_STEPS, help="leave the others for later"
    )
    parser.add_argument("--keep", action="store_true", help="do not delete the run's files")
    parser.add_argument("--no-lancedb", action="store_true", help="neither install nor time it")
    options = parser.parse_args()
    if options.size < _SMALLEST:
        parser.error(f"Give a size of at least {_SMALLEST}.")
    return options


def _run(runner: Runner, steps: list[str], size: int) -> bool:
    on_neo4j = [step for step in steps if step in _ON_NEO4J]
    if on_neo4j and not _on_neo4j(runner, on_neo4j, size):
        return False
    for step in steps:
        if step == "lancedb":
            _lancedb(runner, runner.folder.parent / "peers", size)
        elif step not in on_neo4j:
            _once(runner, step, f"steps:{step}", cases=size)
    return not any("failed" in runner.results.get(name, {}) for name in [*steps, "Neo4j"])


def _is_done(runner: Runner, step: str) -> bool:
    return "done" in runner.results.get(step, {})


def _once(runner: Runner, name: str, target: str, **job: object) -> bool:
    if _is_done(runner, name):
        return True
    if not runner.run(name, f"millions.{target}", **job):
        return False
    runner.record(name, "done", True)
    return True


def _on_neo4j(runner: Runner, steps: list[str], size: int) -> bool:
    server = LocalNeo4j(runner.folder / "neo4j")
    most = runner.results.get("Neo4j", {}).get(_NEO4J_MEMORY, 0)
    try:
        running = _started(server)
        login = {
            "graph_url": running.url,
            "graph_user": running.user,
            "graph_password": running.password,
        }
        for step in steps:
            if not _once(runner, step, f"steps:{step}", cases=size, home="memory", options=login):
                return False
            most = max(most, psutil.Process(running.pid).memory_info().rss / 1e6)
            runner.record("Neo4j", _NEO4J_MEMORY, most)
    finally:
        server.down()
    # Only a clean stop makes the Community edition write all of its store files.
    store = size_of(server.folder / "data" / "databases" / "neo4j")
    runner.record("Neo4j", _NEO4J_STORE, store / 1e6)
    if most > _MOST_NEO4J_MB:
        runner.record("Neo4j", "failed", f"It took more than {_MOST_NEO4J_MB:,} MB.")
    return most <= _MOST_NEO4J_MB


def _started(server: LocalNeo4j) -> Running:
    """Always on one port. The cache goes by the store's address, and would be built again."""
    record = server.folder.with_name("bolt-port")
    port = int(record.read_text()) if record.exists() else 0
    running = server.up(bolt_port=port, http_port=0)
    record.write_text(str(urlsplit(running.url).port))
    return running


def _lancedb(runner: Runner, environment: Path, size: int) -> bool:
    try:
        python = install(environment)
    except subprocess.CalledProcessError as error:
        runner.record("lancedb", "failed", f"It could not be installed: {error}")
        return False
    cases = min(size, _MOST_IN_LANCEDB)
    index = {"index": "IVF_SQ"}
    return _once(runner, "lancedb", "lance:write", python=python, cases=cases, options=index)


def _table(runner: Runner, size: int) -> str:
    figures = {name: value for step in runner.results.values() for name, value in step.items()}
    for name, (above, below) in _RATIOS.items():
        if above in figures and below in figures:
            figures[name] = figures[above] / figures[below]
    shown = [name for name in figures if name not in _BOOKKEEPING]
    rows = [f"| {name} | {cell(figures[name])} |" for name in shown]
    return "\n".join([f"| {size:,} synthetic episodes | |", "|---|---:|", *rows])


if __name__ == "__main__":
    sys.exit(main())
