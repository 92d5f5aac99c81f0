"""Compares the time of a diagnosis with that in another checkout, and prints it as Markdown.

Each runs in its own process. A figure is the median over the questions, in the quickest of three
passes. Texts are embedded beforehand, as that would hide a difference.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median

import case_sets
from accuracy import taught
from kernels import wait_for_kernels
from speed.timing import seconds

QUESTIONS = 60
PASSES = 3
STAGES = {"text alone": 0, "three conditions": 3, "every condition": None}
"""How many of a case's conditions are known."""


def milliseconds(folder: Path) -> dict[str, float]:
    """By stage. It uses only what every release has."""
    cases = case_sets.load(folder)
    questions = case_sets.sample(cases.new, QUESTIONS)
    wait_for_kernels()
    figures = {}
    with taught(cases.past, cases.embedder) as memory:
        for stage, known in STAGES.items():
            asked = [
                case | {"conditions": dict(list(case.get("conditions", {}).items())[:known])}
                for case in questions
            ]
            passes = [
                median(seconds(case_sets.ask, memory.diagnose, case) for case in asked)
                for _ in range(PASSES)
            ]
            figures[stage] = 1000 * min(passes)
    return figures


def measured_by(python: str, folder: Path) -> dict[str, float]:
    command = [python, __file__, str(folder.parent), "--sets", folder.name]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    figures: dict[str, dict[str, float]] = json.loads(printed)
    return figures[folder.name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="CASES_FOLDER")
    add("--against", metavar="PYTHON", help="the other checkout's; without it, prints JSON")
    add("--sets", nargs="+", help="the sets to use; the default is all")
    options = parser.parse_args()
    names = options.sets or case_sets.names_in(options.folder)
    if not options.against:
        print(json.dumps({name: milliseconds(options.folder / name) for name in names}))
        return

    print("| Set | Known | The other, ms | This, ms | Ratio |\n|---|---|---:|---:|---:|")
    for name in names:
        other = measured_by(options.against, options.folder / name)
        this = measured_by(sys.executable, options.folder / name)
        for stage in STAGES:
            cells = f"{other[stage]:.2f} | {this[stage]:.2f} | {this[stage] / other[stage]:.2f}"
            print(f"| {name} | {stage} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
