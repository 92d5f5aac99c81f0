"""A task's conversation: the latest turns stay in view, and older ones are kept until the task ends."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime

from casegraph.errors import InvalidInputError
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.steps import conflict
from casegraph.working_memory.changes import changed, require_unfinished
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.models import MAX_TURNS, GivenTurn, Task, Turn
from casegraph.working_memory.tokens import TokenCounter, clipped

_IDS_KEPT = 200
Summariser = Callable[[str, Sequence[Turn]], str]
"""From the summary so far, and the turns that have left the view, to the new summary."""


def add_turn(keeper: Tasks, id: str, episode: str, given: GivenTurn, count: TokenCounter) -> Task:
    most, budget = keeper.settings.conversation_turns, keeper.settings.conversation_tokens

    def change(task: Task, now: datetime) -> Task | tuple[Task, Sequence[Turn]]:
        if given.id and (earlier := dict(task.turn_ids).get(given.id)):
            if earlier != given.write_hash():
                raise conflict("Turn", given.id)
            return task
        require_unfinished(task)
        if task.older_turns >= MAX_TURNS:
            raise InvalidInputError(
                f"A task holds at most {MAX_TURNS:,} turns. Finish it, and open another."
            )
        turns = [*task.turns, Turn(**dict(given), time=now)]
        sizes, first = [count(turn.text) for turn in turns], max(len(turns) - most, 0)
        while first < len(turns) - 1 and sum(sizes[first:]) > budget:
            first += 1
        if given.id:
            task = changed(
                task, turn_ids=(*task.turn_ids[-_IDS_KEPT:], (given.id, given.write_hash()))
            )
        return changed(
            task, turns=tuple(turns[first:]), older_turns=task.older_turns + first
        ), turns[:first]

    return keeper.update(id, episode, change)


def in_view(task: Task, budget: int, count: TokenCounter) -> list[Turn]:
    """Only the latest turn can pass the budget, and then it is alone."""
    return [
        turn.model_copy(update={"text": clipped(turn.text, budget, count)}) for turn in task.turns
    ]


def summarise(keeper: Tasks, task: Task, summariser: Summariser) -> None:
    """The turns are stored before it runs, so a summariser that fails loses nothing and gets them again."""
    if task.summarised == task.older_turns or not (turns := keeper.older(task.id, task.summarised)):
        return
    try:
        fields = {"role": "summary", "text": summariser(task.summary, turns)}
        summary = accept(GivenTurn, fields, scrub_secrets=keeper.settings.scrub_secrets).text
    except Exception as error:
        logging.getLogger("casegraph").warning(
            "The summariser failed with %s.", type(error).__name__
        )
        return

    def change(now: Task, _: datetime) -> Task:
        current = (now.run, now.summarised) == (task.run, task.summarised) and not now.finished
        return (
            changed(now, summary=summary, summarised=task.summarised + len(turns))
            if current
            else now
        )

    keeper.update(task.id, task.episode, change)
