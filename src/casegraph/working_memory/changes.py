"""How each call changes a task. These are pure functions; a repeated call returns the task that it was given."""

from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from casegraph.core.terms import action_name
from casegraph.core.values import MAX_WORD
from casegraph.errors import ConflictError, NotFoundError, TaskStateError
from casegraph.graph_model.models import CONFIRMATION
from casegraph.graph_model.steps import conflict
from casegraph.working_memory.expectations import differences, shown
from casegraph.working_memory.landing import has_findings, landing
from casegraph.working_memory.misdated import redated
from casegraph.working_memory.models import (
    Delivery,
    GivenStep,
    GivenValue,
    State,
    Task,
    TaskAction,
    TaskStep,
    Value,
)

_DECAY, _GAIN = 0.95, 0.1
_MOVES: dict[State, tuple[State, ...]] = {
    "planning": ("executing", "aborted"),
    "executing": ("verifying", "planning", "aborted"),
    "verifying": ("completed", "executing", "planning", "aborted"),
}


def changed(task: Task, **fields: Any) -> Task:
    return task.model_copy(update=fields)


def require_unfinished(task: Task) -> None:
    if task.finished:
        raise TaskStateError(
            f"Task {task.id!r} is {task.state}, and cannot be changed. Open another."
        )


def as_of(task: Task, now: datetime) -> Task:
    """What time alone has made of it. One that has idled out is aborted, and owes its findings."""
    task = redated(task, now)
    if now < task.expires:
        return _aged(task, now)
    if task.finished:
        return task
    # It ends as it stood then, so that it lands the same however late anyone looks.
    task = changed(_aged(task, task.expires), state="aborted")
    return _ended(task, "idled out", task.expires) if has_findings(task) else task


def _aged(task: Task, now: datetime) -> Task:
    """Without its expired values, and with each overdue action timed out."""
    alive = {
        name: held
        for name, held in task.values.items()
        if held.expires is None or now < held.expires
    }
    if len(alive) < len(task.values):
        task = changed(task, values=alive)
    for action in task.actions:
        if action.status == "pending" and now >= action.deadline:
            seconds = (action.deadline - action.began).total_seconds()
            task = _lapsed(task, action, f"not confirmed within {seconds:g} s", action.deadline)
    return task


def move(task: Task, state: State, now: datetime) -> Task:
    if state == task.state:
        return task
    require_unfinished(task)
    if state not in _MOVES[task.state]:
        allowed = " or ".join(_MOVES[task.state])
        raise TaskStateError(
            f"Task {task.id!r} cannot move from {task.state} to {state}, only to {allowed}."
        )
    if state == "completed" and (
        action := next((each for each in task.actions if each.blocks_completion), None)
    ):
        advice = (
            "Do it again, plan an action that works, or abort."
            if action.failed
            else "Call confirm_action first."
        )
        raise TaskStateError(
            f"Task {task.id!r} has an unconfirmed action, {action.text!r} ({action.id}). {advice}"
        )
    task = changed(task, state=state)
    if state == "planning":
        return changed(
            task, actions=tuple(a.model_copy(update={"replanned": a.failed}) for a in task.actions)
        )
    return _ended(task, state, now) if task.finished else task


def _ended(task: Task, ending: str, now: datetime) -> Task:
    for action in task.actions:
        if action.status == "pending":
            task = _lapsed(task, action, "not confirmed before the task was aborted", now)
    owed = (*task.owed, *landing(task, ending, now))
    return changed(task, owed=owed, turns=(), summary="", older_turns=0, summarised=0)


def set_value(task: Task, given: GivenValue, usual_seconds: float, now: datetime) -> Task:
    require_unfinished(task)
    values = {name: held for name, held in task.values.items() if name != given.name}
    if given.value is not None:
        seconds = given.ttl or (None if given.confirmed else usual_seconds)
        expires = now + timedelta(seconds=seconds) if seconds else None
        values[given.name] = Value(
            value=given.value, time=now, expires=expires, confirmed=given.confirmed
        )
    return changed(task, values=values)


def step(task: Task, given: GivenStep, id: str, now: datetime) -> Task:
    if earlier := next((each for each in task.steps if each.id == id), None):
        if earlier.write_hash != given.write_hash():
            raise conflict("Step", id)
        return task
    require_unfinished(task)
    held = set(task.evidence)
    known = {(item.source_type, item.source_id, item.status) for item in task.evidence}
    added = [item for item in dict.fromkeys(given.evidence) if item not in held]
    new = len(
        {(item.source_type, item.source_id, "ok") for item in added if item.status == "ok"} - known
    )
    taken = TaskStep(
        id=id, text=given.text, time=now, new_evidence=new, write_hash=given.write_hash()
    )
    confidence = min(1.0, task.confidence * _DECAY + _GAIN * bool(new))
    return changed(
        task, steps=(*task.steps, taken), evidence=(*task.evidence, *added), confidence=confidence
    )


def action_of(task: Task, id: str) -> TaskAction:
    for action in task.actions:
        if action.id == id:
            return action
    raise NotFoundError(f"Task {task.id!r} has no action {id!r}.")


def can_be_checked(action: TaskAction, now: datetime) -> bool:
    """One that did not match may be checked again until its time is up."""
    return action.status in ("pending", "mismatched") and now < action.deadline


def confirm(task: Task, id: str, observed: Any, now: datetime) -> Task:
    action = action_of(task, id)
    if (
        action.confirmed
        and observed is not None
        and (wrong := "; ".join(differences(action.expect, observed)))
    ):
        raise ConflictError(
            f"Action {id!r} is already confirmed, yet now {wrong}. Record that as a new action."
        )
    if not can_be_checked(action, now) or (
        action.checks and shown(observed) == shown(action.observed)
    ):
        return task
    require_unfinished(task)
    wrong = "; ".join(differences(action.expect, observed))
    task = _checked(
        task, action, "mismatched" if wrong else "confirmed", wrong or "as expected", now, observed
    )
    if wrong:
        return task
    earlier = takewhile(lambda each: each.id != id, task.actions)
    redone = {
        each.id
        for each in earlier
        if each.failed and (each.replanned or _aim(each) == _aim(action))
    }
    actions = (
        a.model_copy(update={"set_aside": True}) if a.id in redone else a for a in task.actions
    )
    return changed(task, actions=tuple(actions))


def outcome_id(task: Task, action: TaskAction) -> str:
    return f"check-{task.run}-{action.checks}"


def _aim(action: TaskAction) -> tuple[str, str]:
    return action_name(action.text), shown(action.expect)


def _lapsed(task: Task, action: TaskAction, detail: str, time: datetime) -> Task:
    if action.ack_required:
        return _checked(task, action, "timed_out", detail, time, None)
    return _with_action(task, action.model_copy(update={"status": "unacknowledged"}))


def _checked(
    task: Task, action: TaskAction, status: str, detail: str, time: datetime, observed: Any
) -> Task:
    action = action.model_copy(
        update=dict(status=status, detail=detail, observed=observed, checks=action.checks + 1)
    )
    fields = dict(
        metric=CONFIRMATION,
        value=detail[:MAX_WORD],
        success=action.confirmed,
        time=time.isoformat(),
    )
    fields["id"] = outcome_id(task, action)
    owed = Delivery(decision=action.id, fields=fields, actor=task.actor)
    return changed(_with_action(task, action), owed=(*task.owed, owed))


def _with_action(task: Task, action: TaskAction) -> Task:
    return changed(
        task, actions=tuple(action if each.id == action.id else each for each in task.actions)
    )
