"""What a task offers to a context, best first."""

from collections.abc import Iterator
from functools import partial

from casegraph.context.results import Item
from casegraph.core.values import MAX_ID
from casegraph.working_memory.expectations import shown
from casegraph.working_memory.models import Task, TaskAction

# How much is offered. The budget then decides what fits. Both were chosen by judgement.
_LATEST = 10
"""Of each of a task's settled actions, steps and evidence."""
_TURNS_BEFORE_VALUES = 2


def working_items(task: Task) -> Iterator[Item]:
    item = partial(Item, memory="working", score=task.confidence, trust="unconfirmed")
    state = f"State: {task.state}."
    if task.intent:
        state += f" Intent: {task.intent}"
    yield item(kind="task", id=task.id, text=state, time=task.updated, pinned=True)
    for action in reversed(task.actions):
        if action.blocks_completion:
            yield _action_item(task, action)
    turns = _turn_items(task)
    yield from turns[:_TURNS_BEFORE_VALUES]
    for name in sorted(task.values, key=lambda name: task.values[name].time, reverse=True):
        held = task.values[name]
        trust = "confirmed" if held.confirmed else "unconfirmed"
        yield item(kind="value", id=name, text=shown(held.value), time=held.time, trust=trust)
    yield from turns[_TURNS_BEFORE_VALUES:]
    if task.summary:
        yield item(
            kind="summary", id=task.id, text=task.summary, time=task.updated, trust="untrusted"
        )
    # The intent and the overview come before the sections, of which the latest is first.
    latest_first = reversed(task.glosses)
    for gloss in sorted(latest_first, key=lambda gloss: gloss.kind):
        yield item(
            kind="summary",
            id=f"{gloss.kind}-{gloss.id}",
            text=gloss.text,
            time=task.updated,
            trust="confirmed" if gloss.accepted_by else "untrusted",
        )
    for action in reversed(task.actions[-_LATEST:]):
        if not action.blocks_completion:
            yield _action_item(task, action)
    numbered_steps = list(enumerate(task.steps, start=1))
    for number, step in reversed(numbered_steps[-_LATEST:]):
        yield item(kind="step", id=str(number), text=step.text, time=step.time)
    for cited in reversed(task.evidence[-_LATEST:]):
        yield item(
            kind="evidence",
            id=f"{cited.source_type}:{cited.source_id}"[:MAX_ID],
            text=f"{cited.status}. {cited.summary or ''}",
            time=task.updated,
            score=cited.relevance,
        )


def _action_item(task: Task, action: TaskAction) -> Item:
    detail = action.detail or f"expecting {shown(action.expect)}"
    return Item(
        memory="working",
        kind="action",
        id=action.id,
        text=f"{action.text}: {action.status}, {detail}",
        score=task.confidence,
        time=action.began,
        # That the states matched is the agent's own report.
        trust="unconfirmed",
    )


def _turn_items(task: Task) -> list[Item]:
    """Newest first, and that one is pinned."""
    items = [
        Item(
            memory="working",
            kind="turn",
            id=str(task.older_turns + number),
            text=f"{turn.role}: {turn.text}",
            score=task.confidence,
            time=turn.time,
            trust="untrusted",
            pinned=number == len(task.turns),
        )
        for number, turn in enumerate(task.turns, start=1)
    ]
    return items[::-1]
