"""Times two commits on the same questions, and fails if the p95 of recall or diagnose rises by more than 10%."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import workload
from speed.job import prepare_questions
from speed.regression import CALLS, ROUND, verdict
from speed.runner import HARNESS, environment

_TURN = 10
"""Questions before the other commit has its turn. Few, so that both meet the same noise."""


def check_out(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.run(
        ["git", "archive", commit, "src"], cwd=HARNESS.parent, capture_output=True
    )
    if archive.returncode:
        raise RuntimeError(f"{commit} cannot be checked out: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder / "src"


def reply(worker: subprocess.Popen) -> dict:
    if not (line := worker.stdout.readline()):
        raise RuntimeError("One of the commits could not run the workload. Its error is above.")
    return json.loads(line)


def measure(commits: list[str], cases: int, rounds: int) -> list[dict[str, list[float]]]:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, workers = Path(scratch), []
        sources = [check_out(commit, folder / str(side)) for side, commit in enumerate(commits)]
        prepare_questions(folder)
        workload.stored_vectors(folder, cases)
        for source in sources:
            command = [
                sys.executable,
                "-m",
                "speed.regression",
                str(folder),
                str(cases),
                str(source),
            ]
            pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            workers.append(
                stack.enter_context(
                    subprocess.Popen(command, cwd=folder, env=environment(source), **pipes)
                )
            )
        for worker in workers:
            reply(worker)
        times: list[dict[str, list[float]]] = [{call: [] for call in CALLS} for _ in workers]
        for turn, start in enumerate(range(0, rounds * ROUND, _TURN)):
            for side in (turn % 2, 1 - turn % 2):
                print(start, start + _TURN, file=workers[side].stdin, flush=True)
                for call, taken in reply(workers[side]).items():
                    times[side][call] += taken
        return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 16), metavar="1..15")
    options = parser.parse_args()
    try:
        old, new = measure([options.old, options.new], options.cases, options.rounds)
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return 2
    verdicts = {call: verdict(old[call], new[call]) for call in CALLS}
    print(
        f"| Median / p95, ms | {options.old} | {options.new} | Change of p95 in the median round | |"
    )
    print("|---|---|---|---|---|")
    for call, (ratio, slower) in verdicts.items():
        cells = (
            " / ".join(f"{ms:.2f}" for ms in np.percentile(side[call], [50, 95]))
            for side in (old, new)
        )
        print(
            f"| {call} | {' | '.join(cells)} | {ratio - 1:+.1%} | {'slower' if slower else 'fine'} |"
        )
    return int(any(slower for _, slower in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
