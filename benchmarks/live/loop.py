"""A memory in use: start, diagnose, resolve, and now and then correct an old case."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import case_sets
import numpy as np
from case_sets import Case, ask

from casegraph import Memory
from live import appliances
from live.measuring import Finding, in_new_process

_ROUNDS_PER_CORRECTION = 50
_LEAST_GROWTH = 0.1
"""A scene is refitted when it has grown by 3%, so this brings three refits without corrections."""

_MOST_TIMES_THE_MEDIAN = 25
_MOST_POINTS_LOST = 1


class Round(NamedTuple):
    seconds: float
    """That the diagnosis took."""
    is_right: bool


def slowest(options: Namespace) -> Iterator[Finding]:
    for size in options.loop_sizes:
        count = max(options.rounds, round(_LEAST_GROWTH * size))
        rounds = in_new_process(_on_appliances, options.data, size, count, options.pause)
        times = [1000 * each.seconds for each in rounds]
        median, p99, longest = np.percentile(times, [50, 99, 100])
        yield Finding(
            f"Slowest diagnosis over the median, from {size:,} cases",
            longest / median,
            _MOST_TIMES_THE_MEDIAN,
            f"median {median:.1f} ms, p99 {p99:.1f} ms, "
            f"slowest {longest:,.1f} ms in round {np.argmax(times) + 1} of {count:,}",
        )


def top1(options: Namespace) -> Iterator[Finding]:
    live: list[Round] = []
    refitted: list[Round] = []
    details = []
    for name in options.sets:
        folder = options.data / "cases" / name
        set_live = in_new_process(_on_a_set, folder, options.rounds, False)
        set_refitted = in_new_process(_on_a_set, folder, options.rounds, True)
        details.append(f"{name} {_top1(set_live):.1f} against {_top1(set_refitted):.1f}%")
        live += set_live
        refitted += set_refitted
    yield Finding(
        f"Points of top-1 lost to refitting before each of {len(live):,} questions",
        _top1(refitted) - _top1(live),
        _MOST_POINTS_LOST,
        ", ".join(details),
    )


def _top1(rounds: list[Round]) -> float:
    return 100 * sum(each.is_right for each in rounds) / len(rounds)


def _on_appliances(data: Path, size: int, count: int, pause: float) -> list[Round]:
    past = list(appliances.history(data, 0, size))
    new = list(appliances.history(data, size, size + count))
    with tempfile.TemporaryDirectory() as home, appliances.open_memory(Path(home)) as memory:
        return _play(memory, past, new, pause=pause)


def _on_a_set(folder: Path, count: int, refitting: bool) -> list[Round]:
    cases = case_sets.load(folder)
    in_time_order = sorted(cases.new, key=lambda case: case.get("time", ""))
    with tempfile.TemporaryDirectory() as home, Memory(home, embedder=cases.embedder) as memory:
        return _play(memory, cases.past, in_time_order[:count], refitting=refitting)


def _play(
    memory: Memory, past: list[Case], new: list[Case], *, pause: float = 0, refitting: bool = False
) -> list[Round]:
    to_correct = past[: len(new) // _ROUNDS_PER_CORRECTION]
    memory.import_cases([_mislabelled(case, past) for case in to_correct] + past[len(to_correct) :])
    # A scene without a model waits for its first fit, by design. That is not part of the loop.
    ask(memory.diagnose, new[0])

    rounds = []
    for number, case in enumerate(new, start=1):
        episode = ask(memory.start, case, id=case["id"], time=case.get("time"))
        if refitting:
            memory.refit(case["scene"])
        began = time.perf_counter()
        diagnosis = episode.diagnose()
        seconds = time.perf_counter() - began
        if diagnosis.degraded:
            raise RuntimeError(f"A diagnosis was degraded: {diagnosis.reason}")
        is_right = bool(diagnosis.causes) and _same(diagnosis.causes[0].cause, case["cause"])
        rounds.append(Round(seconds, is_right))

        episode.resolve(case["cause"])
        if to_correct and number % _ROUNDS_PER_CORRECTION == _ROUNDS_PER_CORRECTION // 2:
            mistaken = to_correct.pop()
            memory.episode(mistaken["id"]).resolve(mistaken["cause"])
        time.sleep(pause)
    return rounds


def _same(cause: str, other: str) -> bool:
    """A memory keeps the first spelling of a cause."""
    return cause.casefold() == other.casefold()


def _mislabelled(case: Case, past: list[Case]) -> Case:
    wrong = next(other["cause"] for other in past if other["cause"] != case["cause"])
    return case | {"cause": wrong}
