"""Injects seeded faults into calls on every store, and holds the results against a model."""

import argparse
import math
import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from soaking.injector import STORES, Hit
from soaking.legs import PLANS, run_leg
from soaking.runner import Tally


def soak(legs: list[str], faults: int, seed: int) -> dict[str, Tally]:
    """Each leg has a process of its own, as a failed write is brought about for a whole process."""
    shares = sum(PLANS[leg].share for leg in legs)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(len(legs), context) as pool:
        runs = {
            leg: pool.submit(run_leg, leg, math.ceil(faults * PLANS[leg].share / shares), seed)
            for leg in legs
        }
        return {leg: run.result() for leg, run in runs.items()}


def print_report(tallies: dict[str, Tally]) -> None:
    hits = sum((each.hits for each in tallies.values()), Counter())
    _print_header("Fault", *STORES, "All")
    for kind in sorted({hit.kind for hit in hits}):
        counts = [hits[Hit(store, kind)] for store in STORES]
        _print_row(kind, *counts, sum(counts))
    totals = [sum(hits[hit] for hit in hits if hit.store == store) for store in STORES]
    _print_row("All", *totals, hits.total())

    print()
    _print_header("Leg", "Faults", "That ended the call", "Calls acknowledged", "Problems")
    for leg, each in tallies.items():
        _print_row(leg, each.hits.total(), each.felt, each.acknowledged, len(each.problems))

    by_call = sum((each.by_call for each in tallies.values()), Counter())
    print("\nBy call:", ", ".join(f"{name} {count:,}" for name, count in by_call.most_common()))
    for leg, each in tallies.items():
        # The first line says what went wrong, and the rest how. One story of each is enough.
        stories = {problem.partition("\n")[0]: problem for problem in reversed(each.problems)}
        for problem in stories.values():
            print(f"\nPROBLEM on {leg}: {problem}")


def _print_header(*names: str) -> None:
    _print_row(*names)
    print("|---" * len(names) + "|")


def _print_row(*cells: str | int) -> None:
    print("|", " | ".join(f"{c:,}" if isinstance(c, int) else c for c in cells), "|")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=10_000, help="the least, over all legs")
    parser.add_argument("--legs", nargs="+", choices=PLANS, default=list(PLANS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in list(os.environ):
        if name.startswith("CASEGRAPH_") and not name.startswith("CASEGRAPH_TEST_"):
            del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # A refused write of Python's own must not pass for a fault in a store.
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    # The server that forks doomed clients has no other way to find the soak's modules.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    tallies = soak(options.legs, options.faults, options.seed)
    print_report(tallies)
    return int(any(each.problems for each in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
