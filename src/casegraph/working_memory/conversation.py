"""A task's conversation: the latest turns stay in view, and older ones are kept until it ends."""

import json
import logging
from collections.abc import Callable, Sequence
from datetime import datetime

from casegraph.errors import InvalidInputError
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.steps import conflict
from casegraph.settings import Settings
from casegraph.working_memory.changes import changed, require_unfinished
from casegraph.working_memory.keeper import Tasks
from casegraph.working_memory.models import MAX_TASK_BYTES, MAX_TURNS, GivenTurn, Task, Turn
from casegraph.working_memory.tokens import TokenCounter, clipped

_IDS_KEPT = 200
"""For how many turns a repeated call is recognised. Chosen by judgement."""
_MAX_METADATA = MAX_TASK_BYTES // 4
"""Characters of JSON, in one turn and in all those in view, which are stored within the task."""
Summariser = Callable[[str, Sequence[Turn]], str]
"""From the summary so far, and the turns that have left the view, to the new summary."""


def add_turns(
    keeper: Tasks, id: str, episode: str, given: Sequence[GivenTurn], count: TokenCounter
) -> Task:
    if any(_size(turn.metadata) > _MAX_METADATA for turn in given):
        raise InvalidInputError(
            f"Besides its text, a turn holds at most {_MAX_METADATA:,} characters of JSON. "
            "Keep a link to an image or a large result instead."
        )

    def change(task: Task, now: datetime) -> Task | tuple[Task, Sequence[Turn]]:
        left_the_view: list[Turn] = []
        for turn in given:
            if _is_repeat(task, turn):
                continue
            task = _with_turn(task, turn, now)
            leaving = _how_many_leave(task.turns, keeper.settings, count)
            left_the_view += task.turns[:leaving]
            task = changed(task, turns=task.turns[leaving:], older_turns=task.older_turns + leaving)
        return task, left_the_view

    return keeper.update(id, episode, change)


def _with_turn(task: Task, given: GivenTurn, now: datetime) -> Task:
    require_unfinished(task)
    if task.older_turns >= MAX_TURNS:
        raise InvalidInputError(
            f"A task holds at most {MAX_TURNS:,} turns. Finish it, and open another."
        )
    if given.id:
        task = changed(task, turn_ids=(*task.turn_ids[-_IDS_KEPT:], (given.id, given.write_hash())))
    return changed(task, turns=(*task.turns, Turn(**dict(given), time=now)))


def _size(metadata: object) -> int:
    return len(json.dumps(metadata, ensure_ascii=False))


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
    tokens = [count(turn.text) for turn in turns]
    sizes = [_size(turn.metadata) for turn in turns]

    def fit_from(first: int) -> bool:
        is_short = sum(tokens[first:]) <= settings.conversation_tokens
        return is_short and sum(sizes[first:]) <= _MAX_METADATA

    leaving = max(len(turns) - settings.conversation_turns, 0)
    while leaving < len(turns) - 1 and not fit_from(leaving):
        leaving += 1
    return leaving


def whole(keeper: Tasks, id: str, episode: str) -> list[Turn]:
    """The older turns are a second read, so the task is read again to see that they are its own."""
    task, _ = keeper.read(id, episode)
    while task.older_turns:
        older = keeper.older(id, 0)[: task.older_turns]
        latest, _ = keeper.read(id, episode)
        if _is_same_conversation(task, latest):
            return [*older, *task.turns]
        task = latest
    return list(task.turns)


def _is_same_conversation(task: Task, latest: Task) -> bool:
    return latest.run == task.run and latest.clearings == task.clearings and not latest.finished


def cleared(task: Task) -> Task:
    require_unfinished(task)
    return changed(
        task,
        clearings=task.clearings + 1,
        turns=(),
        older_turns=0,
        turn_ids=(),
        summary="",
        summarised=0,
        glosses=tuple(gloss for gloss in task.glosses if gloss.kind == "intent"),
        turns_read=0,
        turns_in_sections=0,
    )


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
        if latest.summarised != task.summarised or not _is_same_conversation(task, latest):
            return latest
        return changed(latest, summary=summary, summarised=task.summarised + len(turns))

    keeper.update(task.id, task.episode, change)
