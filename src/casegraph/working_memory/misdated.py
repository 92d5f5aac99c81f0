"""Corrects a task that a clock running ahead has written, which would otherwise never time out."""

from datetime import datetime
from typing import TypeVar

from casegraph.core.skew import is_from_the_future
from casegraph.core.validation import Model
from casegraph.working_memory.models import Task

M = TypeVar("M", bound=Model)


def redated(task: Task, now: datetime) -> Task:
    """Whatever began in the future begins now, and lasts as long as it was meant to."""
    if not is_from_the_future(task.updated, now):
        return task

    def moved(item: M, start: str, end: str | None = None) -> M:
        began = getattr(item, start)
        if began <= now:
            return item
        times = {start: now}
        if end and getattr(item, end):
            times[end] = now + (getattr(item, end) - began)
        return item.model_copy(update=times)

    parts = {
        "opened": min(task.opened, now),
        "values": {name: moved(held, "time", "expires") for name, held in task.values.items()},
        "actions": tuple(moved(action, "began", "deadline") for action in task.actions),
        "steps": tuple(moved(step, "time") for step in task.steps),
        "turns": tuple(moved(turn, "time") for turn in task.turns),
    }
    return moved(task, "updated", "expires").model_copy(update=parts)
