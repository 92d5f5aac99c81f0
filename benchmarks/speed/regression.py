"""One side of a comparison of two commits, and the verdict on both. Only the public API is used."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import workload

import casegraph
from speed.asking import asker, open_memory
from speed.job import Job
from speed.timing import seconds, warm_up

CALLS, ROUND, LIMIT = ("recall", "diagnose"), 100, 1.1


def verdict(old: Sequence[float], new: Sequence[float]) -> tuple[float, bool]:
    """The ratio of p95 in the median round, which a burst of noise cannot move, and whether it is too high."""
    before, after = (
        np.percentile(np.reshape(times, (-1, ROUND)), 95, axis=1) for times in (old, new)
    )
    ratio = float(np.median(after / before))
    return ratio, ratio > LIMIT


def answer(folder: Path, cases: int, source: Path) -> None:
    """Times each range of questions that is named on stdin."""
    if not Path(casegraph.__file__).is_relative_to(source):
        raise RuntimeError(
            f"casegraph was imported from {casegraph.__file__}, not from the commit."
        )
    job = Job(folder, cases, home=source.parent.name)
    with open_memory(job) as memory:
        memory.import_cases(workload.cases(0, cases))
        askers = {call: asker(job, getattr(memory, call)) for call in CALLS}
        for ask in askers.values():
            warm_up(ask)
        print("{}", flush=True)
        for line in sys.stdin:
            numbers = range(*map(int, line.split()))
            times = {
                call: [1000 * seconds(ask, number) for number in numbers]
                for call, ask in askers.items()
            }
            print(json.dumps(times), flush=True)


if __name__ == "__main__":
    answer(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
