"""How each call changes a task, as pure functions. A repeated call returns the task as given."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from casegraph.core.terms import action_name
from casegraph.core.values import MAX_WORD
from casegraph.errors import ConflictError, NotFoundError, TaskStateError
from casegraph.graph_model.inputs import Given
from casegraph.graph_model.models import CONFIRMATION, Evidence
from casegraph.graph_model.steps import conflict
from casegraph.working_memory.expectations import differences, shown
from casegraph.working_memory.landing import has_findings, landing
from casegraph.working_memory.misdated import redated
from casegraph.working_memory.models import (
    Delivery,
    GivenAction,
    GivenTaskStep,
    GivenValue,
    State,
    Task,
    TaskAction,
    TaskStep,
    Transcript,
    Value,
)

# Each step wears the confidence down, and one that cites a new source builds it up again.
# Both numbers were chosen by judgement.
_DECAY_OF_A_STEP = 0.95
_GAIN_FROM_EVIDENCE = 0.1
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
    if state == "completed":
        _require_confirmed_actions(task)
    task = changed(task, state=state)
    if state == "planning":
        actions = [each.model_copy(update={"replanned": each.failed}) for each in task.actions]
        return changed(task, actions=tuple(actions))
    return _ended(task, state, now) if task.finished else task


def require_first_move(state: State) -> None:
    """For a task that is yet to be opened."""
    allowed = _MOVES["planning"]
    if state != "planning" and state not in allowed:
        raise TaskStateError(
            f"A new task cannot move from planning to {state}, only to {' or '.join(allowed)}."
        )


def _require_confirmed_actions(task: Task) -> None:
    action = next((each for each in task.actions if each.blocks_completion), None)
    if action is None:
        return
    if action.failed:
        advice = "Do it again, plan an action that works, or abort."
    else:
        advice = "Call confirm_action first."
    raise TaskStateError(
        f"Task {task.id!r} has an unconfirmed action, {action.text!r} ({action.id}). {advice}"
    )


def _ended(task: Task, ending: str, now: datetime) -> Task:
    for action in task.actions:
        if action.status == "pending":
            task = _lapsed(task, action, "not confirmed before the task was aborted", now)
    owed = (*task.owed, *landing(task, ending, now))
    return changed(task, owed=owed, turns=(), summary="", older_turns=0, summarised=0, glosses=())


def with_intent(task: Task, intent: str) -> Task:
    glosses = tuple(gloss for gloss in task.glosses if gloss.kind != "intent")
    return changed(task, intent=intent, glosses=glosses)


def with_unread_turns(finished: Task, before: Task) -> Task:
    """A task that has just finished, with its conversation if the LLM has yet to read it all."""
    if before.withheld or before.turns_read >= before.older_turns + len(before.turns):
        return finished
    return changed(finished, unread=Transcript(turns=before.turns, older_turns=before.older_turns))


def set_value(task: Task, given: GivenValue, usual_seconds: float, now: datetime) -> Task:
    require_unfinished(task)
    values = {name: held for name, held in task.values.items() if name != given.name}
    if given.value is not None:
        lasts = given.confirmed or given.lasting
        seconds = given.ttl or (None if lasts else usual_seconds)
        expires = now + timedelta(seconds=seconds) if seconds else None
        values[given.name] = Value(
            value=given.value, time=now, expires=expires, confirmed=given.confirmed
        )
    return changed(task, values=values)


def step(task: Task, given: GivenTaskStep, id: str, now: datetime) -> Task:
    if _is_repeat("Step", task.steps, id, given):
        return task
    require_unfinished(task)
    held = set(task.evidence)
    added = [item for item in dict.fromkeys(given.evidence) if item not in held]
    new_sources = _working_sources(added) - _working_sources(task.evidence)
    confidence = task.confidence * _DECAY_OF_A_STEP
    if new_sources:
        confidence = min(1.0, confidence + _GAIN_FROM_EVIDENCE)
    taken = TaskStep(
        id=id,
        text=given.text,
        time=now,
        new_evidence=len(new_sources),
        write_hash=given.write_hash(),
    )
    return changed(
        task, steps=(*task.steps, taken), evidence=(*task.evidence, *added), confidence=confidence
    )


def _working_sources(evidence: Sequence[Evidence]) -> set[tuple[str, str]]:
    return {(item.source_type, item.source_id) for item in evidence if item.status == "ok"}


def _is_repeat(kind: str, made: Sequence[TaskStep | TaskAction], id: str, given: Given) -> bool:
    """Raises if the id stands for something else."""
    earlier = next((each for each in made if each.id == id), None)
    if earlier and earlier.write_hash != given.write_hash():
        raise conflict(kind, id)
    return earlier is not None


def begin_action(task: Task, given: GivenAction, id: str, now: datetime) -> Task:
    if _is_repeat("Action", task.actions, id, given):
        return task
    require_unfinished(task)
    action = TaskAction(
        id=id,
        text=given.text,
        expect=given.expect,
        probe=given.probe,
        ack_required=given.ack_required,
        began=now,
        deadline=now + timedelta(seconds=given.timeout),
        write_hash=given.write_hash(),
    )
    return changed(task, actions=(*task.actions, action))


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
    mismatch = "; ".join(differences(action.expect, observed))
    if action.confirmed and observed is not None and mismatch:
        raise ConflictError(
            f"Action {id!r} is already confirmed, yet now {mismatch}. Record that as a new action."
        )
    is_repeat = action.checks > 0 and shown(observed) == shown(action.observed)
    if is_repeat or not can_be_checked(action, now):
        return task
    require_unfinished(task)
    if mismatch:
        return _checked(task, action, "mismatched", mismatch, now, observed)
    task = _checked(task, action, "confirmed", "as expected", now, observed)
    return _setting_aside_failures(task, action)


def _setting_aside_failures(task: Task, confirmed: TaskAction) -> Task:
    """A confirmed action makes up for earlier failures: its own, and those of an older plan."""
    for earlier in takewhile(lambda each: each.id != confirmed.id, task.actions):
        is_made_up_for = earlier.failed and (earlier.replanned or _aim(earlier) == _aim(confirmed))
        if is_made_up_for and not earlier.set_aside:
            task = _with_action(task, earlier.model_copy(update={"set_aside": True}))
    return task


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
    """With the check's result in the action, and owed to the episode as an outcome."""
    result = {"status": status, "detail": detail, "observed": observed, "checks": action.checks + 1}
    action = action.model_copy(update=result)
    outcome = {
        "metric": CONFIRMATION,
        "value": detail[:MAX_WORD],
        "success": action.confirmed,
        "time": time.isoformat(),
        "id": outcome_id(task, action),
    }
    owed = Delivery(decision=action.id, fields=outcome, actor=task.actor)
    return changed(_with_action(task, action), owed=(*task.owed, owed))


def _with_action(task: Task, action: TaskAction) -> Task:
    actions = [action if each.id == action.id else each for each in task.actions]
    return changed(task, actions=tuple(actions))
