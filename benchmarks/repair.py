"""Measures the cost that is wasted before the fix that works, and prints it as Markdown.

Each FOLDER holds a folder per set, with `past.jsonl` and `new.jsonl`. Each cause has one fix, and
a case starts from its text alone. A check costs 1 and a wrong fix 10.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import case_sets
from accuracy import taught
from case_sets import Case

from casegraph.evaluation.repairs import REPAIRS, Repairer
from casegraph.evaluation.solved import Solved, Stage

SETS = ["chemical-plant", "gaia", "laptops", "pipelines", "sockshop", "vacuums", "dxy", "mz4"]
ALARM = "alarm"
"""The text of every case in a set that has none."""
COLUMNS = {
    "Commonest cause first": "commonest_cause",
    "Best fixed number of checks": "fixed_checks",
    "`next_step`": "next_step",
    "Every condition known": "all_known",
}


def solved(case: Case) -> Solved:
    """Each of an interview's findings is a check."""
    findings = [Stage({name: value}) for name, value in case.get("findings", {}).items()]
    return Solved(
        id=case["id"],
        scene=case["scene"],
        time=case.get("time"),
        confirmed_at=case.get("time"),
        text=case.get("text") or ALARM,
        stages=(Stage(case.get("conditions", {})), *findings),
        cause=case["cause"],
    )


@contextmanager
def prepared(
    folder: Path, repairs: int = REPAIRS, past_only: bool = False
) -> Iterator[tuple[Repairer, list[Solved]]]:
    """A repairer that has been taught the set's past, and the cases to repair."""
    cases = case_sets.load(folder, past_only=past_only)
    asked = cases.new[:: max(len(cases.new) // repairs, 1)][:repairs]
    counts = Counter(case["cause"] for case in cases.past)
    with taught([solved(case).as_row() for case in cases.past], cases.embedder) as memory:
        repairer = Repairer(memory, [cause for cause, _ in counts.most_common()])
        yield repairer, [solved(case) for case in asked]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="FOLDER")
    add("--sets", nargs="+", help="the sets to use; the default is the published ones")
    add("--repairs", type=int, default=REPAIRS, help="how many cases to repair, a stride apart")
    add("--past-only", action="store_true", help="hold out past cases, and leave the new unread")
    options = parser.parse_args()

    present = {
        name: folder / name for folder in options.folders for name in case_sets.names_in(folder)
    }
    names = options.sets or [name for name in SETS if name in present] or list(present)
    if not names or not set(names) <= set(present):
        parser.error(f"the sets that have a past.jsonl are: {', '.join(present) or 'none'}")
    if options.repairs < 1:
        parser.error("--repairs must be 1 or more")

    print(f"| Set | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    for name in names:
        with prepared(present[name], options.repairs, options.past_only) as (repairer, cases):
            wasted = repairer.wasted_cost(cases, hindsight=True)
        cells = [f"{getattr(wasted, field):.1f}" for field in COLUMNS.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
