"""Measures what `to_confirm` teaches against confirming at random, and prints it as Markdown.

A set's past is imported without its causes. Then 100 are confirmed as `to_confirm` asks, ten at a
time and without their look-alikes. The figures are top-1 on the new cases.
"""

import argparse
import random
from pathlib import Path
from statistics import fmean

import case_sets
from accuracy import taught
from case_sets import Case, CaseSet

from casegraph import Memory

ASKED = 100
AT_A_TIME = 10


def top1(memory: Memory, cases: list[Case]) -> float:
    memory.refit(cases[0]["scene"])
    answers = (case_sets.ask(memory.diagnose, case, k=1).causes[0].cause for case in cases)
    return 100 * fmean(answer == case["cause"] for answer, case in zip(answers, cases, strict=True))


def as_asked(cases: CaseSet) -> tuple[float, float]:
    """Top-1, and the share of the look-alikes that had their leader's cause."""
    causes = {case["id"]: case["cause"] for case in cases.past}
    hidden = [case | {"cause": None} for case in cases.past]
    alike = []
    with taught(hidden, cases.embedder) as memory:
        for _ in range(ASKED // AT_A_TIME):
            for each in memory.to_confirm(limit=AT_A_TIME):
                memory.episode(each.id).resolve(causes[each.id])
                alike += [causes[other.id] == causes[each.id] for other in each.look_alikes]
        return top1(memory, cases.new), 100 * fmean(alike or [False])


def at_random(cases: CaseSet, count: int, draws: int) -> float:
    figures = []
    for seed in range(draws):
        with taught(random.Random(seed).sample(cases.past, count), cases.embedder) as memory:
            figures.append(top1(memory, cases.new))
    return fmean(figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="CASES_FOLDER")
    add("--sets", nargs="+", default=["vacuums", "laptops"])
    add("--draws", type=int, default=5, help="how many random draws to take the mean of")
    add("--past-only", action="store_true", help="hold out past cases, and leave the new unread")
    options = parser.parse_args()
    print("| Set | 100 as asked | 100 at random | 200 at random | Look-alikes that are alike |")
    print("|---|---:|---:|---:|---:|")
    for name in options.sets:
        cases = case_sets.load(options.folder / name, past_only=options.past_only)
        asked, alike = as_asked(cases)
        randomly = [at_random(cases, count, options.draws) for count in (ASKED, 2 * ASKED)]
        cells = " | ".join(f"{each:.1f}" for each in (asked, *randomly, alike))
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
