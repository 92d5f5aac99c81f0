"""Asking casegraph the workload's questions, through its public API."""

from collections.abc import Callable, Iterable
from typing import Any

import workload
from workload import Bounds

from casegraph import Memory
from speed.job import Job, K


def open_memory(job: Job, **settings: Any) -> Memory:
    return Memory(job.path, embedder=job.lookup, **settings)


def arguments(question: dict, bounds: Bounds | None = None) -> dict[str, Any]:
    where = {"load": {"gte": bounds.low, "lt": bounds.high}} if bounds else None
    return {**question, "scene": workload.SCENE, "where": where, "k": K}


def asker(job: Job, call: Callable, bounds: Bounds | None = None) -> Callable[[int], Any]:
    """`call` is a memory's `recall` or `diagnose`."""
    questions = job.questions

    def ask(number: int) -> Any:
        answer = call(**arguments(questions[number], bounds))
        if getattr(answer, "degraded", None):
            raise RuntimeError(
                "An answer was degraded, so its time says nothing. Is a store timing out?"
            )
        return answer

    return ask


def ids(precedents: Iterable) -> list[str]:
    return [each.id for each in precedents]
