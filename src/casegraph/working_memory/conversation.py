"""A task's conversation: the latest turns stay in view, and older ones are kept until it ends."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime

from casegraph.errors import InvalidInputError
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.steps import conflict
from casegraph.settings import Settings
from casegraph.working_memory.changes import changed, require_unfinished
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.models import MAX_TURNS, GivenTurn, Task, Turn
from casegraph.working_memory.tokens import TokenCounter, clipped

_IDS_KEPT = 200
"""For how many turns a repeated call is recognised. Chosen by judgement."""
Summariser = Callable[[str, Sequence[Turn]], str]
"""From the summary so far, and the turns that have left the view, to the new summary."""


def add_turn(keeper: Tasks, id: str, episode: str, given: GivenTurn, count: TokenCounter) -> Task:
    def change(task: Task, now: datetime) -> Task | tuple[Task, Sequence[Turn]]:
        if _is_repeat(task, given):
            return task
        require_unfinished(task)
        if task.older_turns >= MAX_TURNS:
            raise InvalidInputError(
                f"A task holds at most {MAX_TURNS:,} turns. Finish it, and open another."
            )
        if given.id:
            turn_ids = (*task.turn_ids[-_IDS_KEPT:], (given.id, given.write_hash()))
            task = changed(task, turn_ids=turn_ids)
        turns = (*task.turns, Turn(id=given.id, role=given.role, text=given.text, time=now))
        leaving = _how_many_leave(turns, keeper.settings, count)
        task = changed(task, turns=turns[leaving:], older_turns=task.older_turns + leaving)
        return task, turns[:leaving]

    return keeper.update(id, episode, change)


def _is_repeat(task: Task, given: GivenTurn) -> bool:
    """Raises if the id stands for another turn."""
    hashes = dict(task.turn_ids)
    if given.id is None or given.id not in hashes:
        return False
    if hashes[given.id] != given.write_hash():
        raise conflict("Turn", given.id)
    return True


def _how_many_leave(turns: Sequence[Turn], settings: Settings, count: TokenCounter) -> int:
    """The oldest turns leave the view until the rest are within its limits. The latest stays."""
    sizes = [count(turn.text) for turn in turns]
    leaving = max(len(turns) - settings.conversation_turns, 0)
    while leaving < len(turns) - 1 and sum(sizes[leaving:]) > settings.conversation_tokens:
        leaving += 1
    return leaving


def in_view(task: Task, budget: int, count: TokenCounter) -> list[Turn]:
    """Only the latest turn can pass the budget, and then it is alone."""
    return [
        turn.model_copy(update={"text": clipped(turn.text, budget, count)}) for turn in task.turns
    ]


def summarise(keeper: Tasks, task: Task, summariser: Summariser) -> None:
    """The turns are already stored, so a summariser that fails gets them again next time."""
    if task.summarised == task.older_turns:
        return
    turns = keeper.older(task.id, task.summarised)
    if not turns:
        return
    try:
        fields = {"role": "summary", "text": summariser(task.summary, turns)}
        summary = accept(GivenTurn, fields, scrub_secrets=keeper.settings.scrub_secrets).text
    except Exception as error:
        logging.getLogger("casegraph").warning(
            "The summariser failed with %s.", type(error).__name__
        )
        return

    def change(latest: Task, _: datetime) -> Task:
        is_overtaken = latest.run != task.run or latest.summarised != task.summarised
        if is_overtaken or latest.finished:
            return latest
        return changed(latest, summary=summary, summarised=task.summarised + len(turns))

    keeper.update(task.id, task.episode, change)
