"""Measures how long questions wait for an index or a fit, and prints each figure by its target.

DATA_FOLDER holds `histories/appliances` and `cases/SET`, each with `past.jsonl` and `new.jsonl`.
Top-1 is measured with the default model's vectors, which are kept for later runs. The other parts
embed by hashing words, which takes almost no time and so hides no wait. Exits with 1 on a miss.
"""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from live import appliances, loop, neighbours, starting

PARTS = {
    "slowest": loop.slowest,
    "top1": loop.top1,
    "first-answer": starting.first_answer,
    "neighbours": neighbours.during_a_fit,
    "memory": starting.memory_use,
    "scenes": starting.many_scenes,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA_FOLDER")
    add("parts", nargs="*", default=list(PARTS), metavar="PART", help="what to measure")
    add("--loop-sizes", nargs="+", type=int, default=[100, 1000, 10_000], help="for slowest")
    add("--pause", type=float, default=0.04, help="seconds between rounds, for slowest")
    add("--rounds", type=int, default=300, help="for top1, and the fewest for slowest")
    add("--sets", nargs="+", default=["gaia", "pipelines", "laptops"], help="for top1")
    add("--small", type=int, default=1000, help="cases, for first-answer")
    add("--large", type=int, default=100_000, help="cases, for first-answer and memory")
    add("--fit-cases", type=int, default=4100, help="of the busy tenant, for neighbours")
    add("--settle", type=float, default=5, help="seconds of warm-up and of baseline, likewise")
    add("--scenes", type=int, default=1000, help="for scenes")
    add("--scene-cases", type=int, default=10_000, help="in all the scenes together")
    options = parser.parse_args()

    options.data = options.data.resolve()
    unknown = [name for name in options.parts if name not in PARTS]
    if unknown:
        parser.error(f"There is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    needed = [appliances.FOLDER]
    if "top1" in options.parts:
        needed += [Path("cases", name) for name in options.sets]
    absent = [folder for folder in needed if not (options.data / folder / "past.jsonl").exists()]
    if absent:
        parser.error(f"{options.data} has no {absent[0] / 'past.jsonl'}.")
    return options


def main() -> int:
    options = parse_options()
    # Without the user's variables and `casegraph.toml`, nothing is written to the user's stores.
    for name in list(os.environ):
        if name.startswith("CASEGRAPH_"):
            del os.environ[name]
    all_met = True
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        options.scratch = Path(scratch)
        print("| Work | Figure | At most | | Details |\n|---|---:|---:|---|---|", flush=True)
        for name in options.parts:
            began = time.monotonic()
            for found in PARTS[name](options):
                verdict = "met" if found.is_met else "missed"
                cells = [found.work, f"{found.figure:,.1f}", found.most, verdict, found.details]
                print("|", " | ".join(map(str, cells)), "|", flush=True)
                all_met &= found.is_met
            print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
