"""Times each operation through each interface, at a usual size and ten times that."""

import argparse
import math
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from itertools import count, islice
from pathlib import Path
from statistics import median

from fastapi.testclient import TestClient
from kernels import wait_for_kernels
from speed.timing import seconds
from wide_inputs import INPUTS, Input, ticket
from wide_interfaces import FURTHER_CASES, IMPORT_MORE, IN_ANOTHER_TENANT, INTERFACES, Bench
from workload import FIRST_QUESTION, SCENE

from casegraph import Memory
from casegraph.api.http.app import create_app
from casegraph.api.tokens import Tokens
from casegraph.index.search import LARGE_SCENE

Times = dict[tuple[str, str], float]
"""Seconds, by operation and interface."""

_AWKWARD_OPERATIONS = {
    "logs": ("Recall", "Start", "Record a check", "Diagnose an episode", "List open episodes"),
    "conditions": ("Recall", "Start", "Record a check", "Diagnose an episode", "What to confirm"),
    "tenants": (IN_ANOTHER_TENANT, "Diagnose", "Upkeep", "Metrics"),
    "steps": ("Record a check", "Show an episode", "Diagnose an episode", "Context"),
    "telemetry": ("Start", "Record a check", "Diagnose an episode"),
}
"""Those that an input bears on. The plain history gets all but those of other tenants."""
_LAST_OPERATIONS = ("Start", "Confirm", "Erase an episode", IMPORT_MORE)
"""They change the history that the others are timed on."""
_OPEN_ONE_IN = 10
_FEWEST_CALLS = 3
"""In one process. Their median leaves out a call that met a full garbage collection."""
_MOST_CALLS = 5
_ENOUGH_SECONDS = 0.15
"""By judgement, as is `_MOST_CALLS`: they keep the whole run to a few minutes."""
_FACTS = 50
_CALLS_OF_AN_OPERATION = len(INTERFACES) * (_MOST_CALLS + 1)
"""At most. Their inputs are made beforehand, so that making them is not timed."""
_QUESTIONS = 3 * _CALLS_OF_AN_OPERATION
"""To recall, diagnose and start."""
_SPARES = 2 * _CALLS_OF_AN_OPERATION
"""Open episodes, of which each call that confirms or erases uses one up."""
_LONG_AGO = "2020-01-01T00:00:00Z"
"""Before any history, so that the spares do not push its episodes out of a list."""


def _opening(case: dict) -> dict:
    unknown = {"id", "cause", "action"} | (set() if "series" in case else {"time"})
    return {name: value for name, value in case.items() if name not in unknown}


def _history(input: Input, size: int) -> list[dict]:
    """One case in ten is open, and so is the first, which is the one asked about."""
    cases = [input.case(number, size) for number in range(input.episodes or size)]
    for case in cases[::_OPEN_ONE_IN]:
        del case["cause"], case["action"]
    return cases


@contextmanager
def prepared(input: Input, size: int, folder: Path, times: Times) -> Iterator[Bench]:
    """A served memory with the input's history. The one-off waits are added to `times`."""
    cases = _history(input, size)
    open_id = cases[0]["id"]
    questions = [_opening(input.case(FIRST_QUESTION + each, size)) for each in range(_QUESTIONS)]
    further = map(ticket, count(len(cases)))
    batches = [list(islice(further, FURTHER_CASES)) for _ in range(_CALLS_OF_AN_OPERATION)]
    with Memory(folder / "home") as memory:
        times["Import", "Python"] = seconds(memory.import_cases, cases)
        times["First diagnosis, with its fit", "Python"] = seconds(memory.episode(open_id).diagnose)
        if input.prepare:
            input.prepare(memory, open_id, size)
        for number in range(_FACTS):
            memory.facts.add(f"pump {number}", "pressure limit", number, scene=SCENE)
        token = Tokens(memory.parts.store).add(memory.tenant, "curator", "benchmark")
        spares = [
            {**_opening(ticket(number)), "id": f"spare-{number}", "time": _LONG_AGO}
            for number in range(_SPARES)
        ]
        memory.import_cases(spares)
        spare_ids = (case["id"] for case in spares)
        with TestClient(create_app(memory), base_url="http://127.0.0.1") as web:
            yield Bench(
                memory, web, token, folder, open_id, iter(questions), spare_ids, iter(batches)
            )


def _median_seconds(call: Callable[[], object], before: Callable[[], object], fewest: int) -> float:
    times: list[float] = []
    while len(times) < fewest or (len(times) < _MOST_CALLS and sum(times) < _ENOUGH_SECONDS):
        before()
        times.append(seconds(call))
    return median(times)


def measure(name: str, size: int, interfaces: list[str]) -> Times:
    times: Times = {}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        chdir(folder),  # Where there is no casegraph.toml.
        prepared(INPUTS[name], size, Path(folder), times) as bench,
    ):
        calls = {interface: INTERFACES[interface](bench) for interface in interfaces}
        every_operation = dict.fromkeys(each for offered in calls.values() for each in offered)
        every_operation.pop(IN_ANOTHER_TENANT, None)
        operations = _AWKWARD_OPERATIONS.get(name, every_operation)
        bystander = bench.memory.start(**_opening(ticket(FIRST_QUESTION - 1)))
        readings = count()
        for operation in sorted(operations, key=lambda each: each in _LAST_OPERATIONS):
            for interface, offered in calls.items():
                if operation not in offered:
                    continue
                is_in_process = interface != "CLI"
                if is_in_process:
                    offered[operation]()
                taken = _median_seconds(
                    offered[operation],
                    lambda: bystander.check("errors", next(readings)),
                    _FEWEST_CALLS if is_in_process else 1,
                )
                times[operation, interface] = taken
                print(f"{name} {size}: {operation}, {interface}: {taken:.3f} s", file=sys.stderr)
    return times


def _milliseconds(time: float) -> str:
    return f"{1000 * time:.1f}" if time < 0.01 else f"{1000 * time:,.0f}"


def rows(title: str, usual: Times, large: Times, interfaces: list[str]) -> Iterator[str]:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for (operation, interface), time in usual.items():
        pair = (time, large[operation, interface])
        cells[operation][interface] = " / ".join(map(_milliseconds, pair))
    yield f"| **{title}** |" + " |" * len(interfaces)
    for operation, row in cells.items():
        yield f"| {operation} | {' | '.join(row.get(each, '') for each in interfaces)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--input", action="append", choices=INPUTS, help="only this one; repeat it for more")
    add("--through", action="append", choices=INTERFACES, help="likewise for an interface")
    add("--embedder", help="instead of the default model, such as `none`")
    add("--scale", type=float, default=1, help="multiplies every size, from 0.02 up")
    options = parser.parse_args()
    # The commands inherit this environment, so no setting of the user's can lead to their stores.
    for setting in [name for name in os.environ if name.startswith("CASEGRAPH_")]:
        del os.environ[setting]
    if options.embedder:
        os.environ["CASEGRAPH_EMBEDDER"] = options.embedder

    interfaces = options.through or list(INTERFACES)
    table = [f"| Milliseconds | {' | '.join(interfaces)} |", "|---|" + "---:|" * len(interfaces)]
    for name in options.input or INPUTS:
        usual_size = math.ceil(options.scale * INPUTS[name].usual_size)
        sizes = (usual_size, 10 * usual_size)
        if max(sizes) >= LARGE_SCENE and name == "plain":
            wait_for_kernels()
        usual, large = (measure(name, size, interfaces) for size in sizes)
        table += rows(INPUTS[name].name.format(*sizes), usual, large, interfaces)
    print("\n".join(table))


if __name__ == "__main__":
    main()
