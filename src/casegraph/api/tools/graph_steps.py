"""The steps in a graph's state, each counted once.

A subgraph hands its whole state back to its parent, so the parent is sent again the steps that it
already has. Content cannot tell that from an action that was really repeated, so each step is
numbered when it first arrives.
"""

from collections.abc import Sequence
from typing import Any

from casegraph.api.tools.forms import Fields, objects_of
from casegraph.errors import InvalidInputError

POSITION = "position"


def add_steps(known: list[Fields], arriving: list[Fields] | None) -> list[Fields]:
    """A reducer that appends steps, each with its `position`, but for those that it already has."""
    steps = numbered(known)
    new = _steps_in(arriving)
    if new and POSITION in new[0]:
        # A subgraph's reply, which it may have gathered with another reducer.
        new = _without_echoes(new)
    for step in new:
        if POSITION not in step:
            steps.append({**step, POSITION: len(steps)})
        elif step not in steps:
            steps.append(step)
    return steps


def numbered(given: Any) -> list[Fields]:
    """A state's steps with their positions, whichever reducer gathered them."""
    steps: list[Fields] = []
    for step in _without_echoes(_steps_in(given)):
        placed = {POSITION: len(steps), **step}
        if placed not in steps:
            steps.append(placed)
    return steps


def _without_echoes(steps: Sequence[Fields]) -> list[Fields]:
    """Under `operator.add`, a subgraph's reply starts with a copy of its parent's whole list.

    That parent may be a subgraph too, whose own list starts where an earlier copy does.
    """
    kept = []
    list_starts = [0]
    at = 0
    while at < len(steps):
        copied = (at - start for start in list_starts if _repeats(steps, start, at))
        length = next(copied, 0)
        if length:
            list_starts.append(at)
            at += length
        else:
            kept.append(steps[at])
            at += 1
    return kept


def _repeats(steps: Sequence[Fields], start: int, end: int) -> bool:
    """Whether the steps from `start` to `end` come again straight after."""
    return steps[end] == steps[start] and steps[end : 2 * end - start] == steps[start:end]


def _steps_in(given: Any) -> list[Fields]:
    steps = objects_of(given)
    if not all(isinstance(step, dict) for step in steps):
        raise InvalidInputError("steps: each must be a dict, such as {'text': 'Read the gauge'}.")
    return steps
