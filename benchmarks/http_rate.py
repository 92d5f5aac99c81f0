"""Counts the questions a second that 16 clients get over HTTP, and prints them as Markdown.

Another checkout is served in the same run. The servers take turns, so that all meet the same noise.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import workload
from speed.http_client import Address, Run, load, requests_for
from speed.http_server import fill, serving
from speed.job import WARM_UP, Job, prepare_questions

ROUTES = ("recall", "diagnose")
TURNS = 3


def runs_of(
    route: str, servers: dict[str, Address], questions: list[dict], a_turn: int
) -> dict[str, list[Run]]:
    """By server. None is asked a question twice."""
    runs: dict[str, list[Run]] = {name: [] for name in servers}
    for address in servers.values():
        load(address, requests_for(address, route, questions[WARM_UP.start :]))
    for turn in range(TURNS):
        asked = questions[turn * a_turn : (turn + 1) * a_turn]
        for name, address in servers.items():
            runs[name].append(load(address, requests_for(address, route, asked)))
    return runs


def print_rows(route: str, runs: dict[str, list[Run]]) -> None:
    rates = {name: median(run.rate for run in turns) for name, turns in runs.items()}
    first_rate = next(iter(rates.values()))
    for name, turns in runs.items():
        wait = 1000 * median(time for run in turns for time in run.times)
        work = 1000 * median(run.processor_seconds / len(run.times) for run in turns)
        cells = f"{rates[name]:.0f} | {rates[name] / first_rate:.2f} | {wait:.0f} | {work:.1f}"
        print(f"| `{route}` | {name} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--against", metavar="PYTHON", help="the other checkout's, by its full path")
    add("--cases", type=int, default=100_000)
    add("--workers", type=int, default=max(os.cpu_count() or 0, 2))
    add("--questions", type=int, default=300, help="in each turn; 600 at most")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        prepare_questions(folder)
        workload.stored_vectors(folder, options.cases)
        this, other = Job(folder, options.cases, "this"), Job(folder, options.cases, "other")
        with ThreadPoolExecutor() as pool:
            filling = pool.submit(fill, this, sys.executable)
            if options.against:
                fill(other, options.against)
            filling.result()

        servers = {}
        if options.against:
            servers["The other checkout"] = stack.enter_context(serving(other, options.against))
        for workers in sorted({1, options.workers}):
            servers[f"`--workers {workers}`"] = stack.enter_context(serving(this, workers=workers))
        print("| Route | Server | Questions a second | Ratio | Median wait, ms | Processor, ms |")
        print("|---|---|---:|---:|---:|---:|")
        for route in ROUTES:
            print_rows(route, runs_of(route, servers, this.questions, options.questions))


if __name__ == "__main__":
    main()
