"""Timing calls, and scoring their answers."""

from collections.abc import Callable, Collection, Iterable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from speed.job import WARM_UP, Job

# By judgement, to keep a whole run to about an hour.
_WARM_UP_SECONDS = 3
_SECONDS = 20
_FEWEST_QUESTIONS = 20
_JVM_CALLS = 4000


class Timed(NamedTuple):
    times: dict[str, float]
    kept: list


def seconds(work: Callable[..., object], *arguments: Any, **named: Any) -> float:
    began = perf_counter()
    work(*arguments, **named)
    return perf_counter() - began


def summary(times: Sequence[float]) -> dict[str, float]:
    median, p95 = np.percentile(times, [50, 95]) * 1000
    return {"median": float(median), "p95": float(p95), "questions": len(times)}


def warm_up(ask: Callable[[int], object]) -> None:
    ask(WARM_UP[0])
    deadline = perf_counter() + _WARM_UP_SECONDS
    for number in WARM_UP[1:]:
        ask(number)
        if perf_counter() > deadline:
            break


def timed(
    ask: Callable[[int], Any], numbers: Iterable[int], keep: Callable = lambda _: None
) -> Timed:
    """The times, and what `keep` takes from each answer. A slow system is asked fewer questions."""
    warm_up(ask)
    times, kept = [], []
    deadline = perf_counter() + _SECONDS
    for number in numbers:
        began = perf_counter()
        answer = ask(number)
        times.append(perf_counter() - began)
        kept.append(keep(answer))
        if len(times) >= _FEWEST_QUESTIONS and perf_counter() > deadline:
            break
    return Timed(summary(times), kept)


def share_found(found: Iterable[Collection[str]], truths: Iterable[Collection[str]]) -> float:
    """Over the questions that both have."""
    pairs = [(set(each), set(truth)) for each, truth in zip(found, truths, strict=False)]
    wanted = sum(len(truth) for _, truth in pairs)
    return sum(len(each & truth) for each, truth in pairs) / wanted if wanted else 1.0


def warm_jvm(job: Job, asks: Sequence[Callable[[int], object]]) -> None:
    """Java takes thousands of calls to compile a path, and a server in use has had them."""
    if "graph_url" not in job.options:
        return
    for number in range(_JVM_CALLS):
        asks[number % len(asks)](WARM_UP[number % len(WARM_UP)])
