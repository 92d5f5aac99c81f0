"""One side of a timed comparison of two commits, through the public API, and the verdict."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import workload
from kernels import wait_for_kernels

import casegraph
from speed.asking import asker, open_memory
from speed.job import Job
from speed.timing import seconds, warm_up

CALLS = ("recall", "diagnose")
ROUND = 100
"""Questions."""
LIMIT = 1.1


class Verdict(NamedTuple):
    ratio: float
    """Of p95 in the median round, which a burst of noise cannot move."""

    @property
    def is_slower(self) -> bool:
        return self.ratio > LIMIT


def verdict(old: Sequence[float], new: Sequence[float]) -> Verdict:
    return Verdict(float(np.median(_p95_by_round(new) / _p95_by_round(old))))


def _p95_by_round(times: Sequence[float]) -> np.ndarray:
    return np.percentile(np.reshape(times, (-1, ROUND)), 95, axis=1)


def answer(folder: Path, cases: int, source: Path) -> None:
    """Times each range of questions that is named on stdin."""
    if not Path(casegraph.__file__).is_relative_to(source):
        raise RuntimeError(
            f"casegraph was imported from {casegraph.__file__}, not from the commit."
        )
    job = Job(folder, cases, home=source.parent.name)
    with open_memory(job) as memory:
        memory.import_cases(workload.cases(0, cases))
        wait_for_kernels()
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
    folder, cases, source = sys.argv[1:]
    answer(Path(folder), int(cases), Path(source))
