"""The tool for tasks. One call may open a task, add to it and move it on."""

from typing import Annotated

from pydantic import Field

from casegraph.api import compact
from casegraph.api.compact import Reply
from casegraph.api.tools.arguments import RetryId, Sources, TaskValues
from casegraph.api.tools.forms import Fields
from casegraph.api.tools.recording import content_hash
from casegraph.api.tools.session import Session
from casegraph.core.ids import new_id
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.graph_model.inputs import accept
from casegraph.working_memory import changes
from casegraph.working_memory.expectations import shown
from casegraph.working_memory.models import GivenTaskStep, GivenValue, State, Task

TaskId = Annotated[str | None, Field(description="Leave it out to open a task on episode_id.")]
Intent = Annotated[str, Field(description="What the task is to achieve.")]
Note = Annotated[str | None, Field(description="A step of your reasoning.")]
NextState = Annotated[
    State | None,
    Field(
        description="A task goes from planning to executing, verifying and completed, one at a "
        "time. It may go back, or be aborted."
    ),
]


def update_task(
    session: Session,
    task_id: TaskId = None,
    episode_id: str | None = None,
    intent: Intent = "",
    note: Note = None,
    evidence: Sources = None,
    values: TaskValues = None,
    state: NextState = None,
    id: RetryId = None,
) -> Reply:
    """Keep working notes on an episode, so that you or another agent can resume by task_id.
    They join the episode when the task ends. Checks and fixes go to record_step and attempt.
    Returns the task as it now stands. With task_id alone, it changes nothing."""
    if evidence and not note:
        raise InvalidInputError("evidence: give it with the note that it supports.")
    step: Fields = {"text": note, "evidence": evidence or ()}
    content = content_hash(session, GivenTaskStep, step) if note else ""
    given_values = _checked_values(session, values or {})
    if task_id is None:
        if episode_id is None:
            raise InvalidInputError("Give episode_id to open a task, or task_id to carry one on.")
        task_id = session.step_id("t", episode_id, id, intent) or new_id("t")

    if state:
        _try_move(session, task_id, state, may_open=episode_id is not None)
    task = session.memory.task(task_id, episode=episode_id, intent=intent)
    before = task.snapshot()
    if note:
        task.step(**step, id=session.step_id("s", task_id, id, content))
    for given in given_values:
        if not _is_kept(before, given):
            task.set(given.name, given.value, lasting=True)
    if state:
        task.move(state)
    return compact.task(task.snapshot())


def _try_move(session: Session, task_id: str, state: State, *, may_open: bool) -> None:
    """Before any write, so that a refused move opens no task, and leaves no intent or note."""
    try:
        task = session.memory.task(task_id).snapshot()
    except NotFoundError:
        if not may_open:
            raise
        changes.require_first_move(state)
    else:
        changes.move(task, state, task.updated)


def _checked_values(session: Session, values: Fields) -> list[GivenValue]:
    scrub_secrets = session.memory.settings.scrub_secrets
    return [
        accept(GivenValue, {"name": name, "value": value}, scrub_secrets=scrub_secrets)
        for name, value in values.items()
    ]


def _is_kept(task: Task, given: GivenValue) -> bool:
    """A repeat would unconfirm the host's value, and a finished task refuses even a retry's."""
    held = task.values.get(given.name)
    return held is not None and held.lands and shown(held.value) == shown(given.value)
