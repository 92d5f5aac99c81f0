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
    for step in _steps_in(arriving):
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
    """Under `operator.add`, a subgraph's reply starts with a copy of all that it was given."""
    kept = []
    echoed = 0
    at = 0
    while at < len(steps):
        if at and steps[at : 2 * at] == steps[:at]:
            echoed = at
        # Subgraphs that ran side by side each send the same copy.
        if echoed and steps[at : at + echoed] == steps[:echoed]:
            at += echoed
        else:
            kept.append(steps[at])
            at += 1
    return kept


def _steps_in(given: Any) -> list[Fields]:
    steps = objects_of(given)
    if not all(isinstance(step, dict) for step in steps):
        raise InvalidInputError("steps: each must be a dict, such as {'text': 'Read the gauge'}.")
    return steps
