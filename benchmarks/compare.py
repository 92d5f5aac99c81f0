"""Compares two commits, and exits with 1 if the newer is slower or answers differently.

By default both are timed on the same questions, and the p95 of recall and of diagnose may rise by
10% at most. With --answers, their full diagnoses and recalls on the public sets are compared.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import case_sets
import numpy as np
import workload
from answers import differences_between
from speed.job import prepare_questions
from speed.regression import CALLS, ROUND, verdict
from speed.runner import HARNESS, environment
from speed.tables import table

_TURN = 10
"""Questions before the other commit has its turn. Few, so that both meet the same noise."""
_COULD_NOT_RUN = "One of the commits could not run the workload. Its error is above."

Times = dict[str, list[float]]
"""Milliseconds, by call."""


def check_out(commit: str, folder: Path) -> Path:
    folder.mkdir()
    command = ["git", "archive", commit, "src"]
    archive = subprocess.run(command, cwd=HARNESS.parent, capture_output=True)
    if archive.returncode:
        raise RuntimeError(f"{commit} cannot be checked out: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder / "src"


def reply(worker: subprocess.Popen) -> Times:
    line = worker.stdout.readline()
    if not line:
        raise RuntimeError(_COULD_NOT_RUN)
    return json.loads(line)


def start_timer(source: Path, folder: Path, cases: int) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-m", "speed.regression", str(folder), str(cases), str(source)],
        cwd=folder,
        env=environment(source),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def time_in_turns(sources: list[Path], folder: Path, cases: int, rounds: int) -> list[Times]:
    prepare_questions(folder)
    workload.stored_vectors(folder, cases)
    times: list[Times] = [{call: [] for call in CALLS} for _ in sources]
    with ExitStack() as stack:
        workers = [stack.enter_context(start_timer(source, folder, cases)) for source in sources]
        for worker in workers:
            reply(worker)  # It says that it is ready.
        sides = list(zip(workers, times, strict=True))
        for start in range(0, rounds * ROUND, _TURN):
            for worker, its_times in sides:
                print(start, start + _TURN, file=worker.stdin, flush=True)
                for call, taken in reply(worker).items():
                    its_times[call] += taken
            sides.reverse()  # So that neither always goes first.
    return times


def is_as_fast(sources: list[Path], folder: Path, options: argparse.Namespace) -> bool:
    old, new = time_in_turns(sources, folder, options.cases, options.rounds)
    verdicts = {call: verdict(old[call], new[call]) for call in CALLS}
    head = ["Median / p95, ms", options.old, options.new, "Change of p95 in the median round", ""]
    rows = [
        [
            call,
            median_and_p95(old[call]),
            median_and_p95(new[call]),
            f"{found.ratio - 1:+.1%}",
            "slower" if found.is_slower else "fine",
        ]
        for call, found in verdicts.items()
    ]
    print(table(head, rows))
    return not any(found.is_slower for found in verdicts.values())


def median_and_p95(times: list[float]) -> str:
    median, p95 = np.percentile(times, [50, 95])
    return f"{median:.2f} / {p95:.2f}"


def save_answers(sources: list[Path], cases: Path, limit: int) -> list[Path]:
    """Both commits answer at once, each into a file beside its source."""
    case_sets.load(cases)  # Embeds the texts once for both.
    command = [sys.executable, "-m", "answers", str(cases), str(limit)]
    files = [source.with_name("answers.jsonl") for source in sources]
    with ExitStack() as stack:
        workers = []
        for source, file in zip(sources, files, strict=True):
            output = stack.enter_context(file.open("w"))
            worker = subprocess.Popen(command, cwd=source, env=environment(source), stdout=output)
            workers.append(stack.enter_context(worker))
    if any(worker.returncode for worker in workers):
        raise RuntimeError(_COULD_NOT_RUN)
    return files


def answers_alike(sources: list[Path], options: argparse.Namespace) -> bool:
    folder = options.answers.resolve()
    present = case_sets.names_in(folder)
    if not present or not set(options.sets) <= set(present):
        raise RuntimeError(f"The sets in {folder} are: {', '.join(present) or 'none'}.")
    head = ["Set", "Numbers", "Largest difference", "At", "Other differences", "The first"]
    rows = []
    alike = True
    for name in options.sets or present:
        found = differences_between(*save_answers(sources, folder / name, options.limit))
        first = found.mismatches[0] if found.mismatches else ""
        rows.append(
            [name, found.numbers, found.largest, found.largest_at, len(found.mismatches), first]
        )
        alike &= found.are_negligible
    print(table(head, rows))
    return alike


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    timing = parser.add_argument_group("times")
    timing.add_argument("--cases", type=int, default=20_000)
    timing.add_argument("--rounds", type=int, default=7, choices=range(1, 16), metavar="1..15")
    answering = parser.add_argument_group("answers")
    answering.add_argument("--answers", type=Path, metavar="CASES_FOLDER")
    answering.add_argument("--sets", nargs="+", default=[], help="by default all")
    answering.add_argument("--limit", type=int, default=0, help="questions a set; by default all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        try:
            old = check_out(options.old, folder / "old")
            new = check_out(options.new, folder / "new")
            if options.answers:
                passed = answers_alike([old, new], options)
            else:
                passed = is_as_fast([old, new], folder, options)
        except RuntimeError as error:
            print(error, file=sys.stderr)
            return 2
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
