"""What an episode's steps have tried and found out, however they were recorded."""

from collections.abc import Iterator
from typing import NamedTuple

from casegraph.core.names import name_key
from casegraph.core.terms import action_name
from casegraph.core.values import Conditions
from casegraph.graph_model.findings import (
    ANY_RESULT,
    OPINIONS,
    findings_in,
    is_a_look,
    lines_of_a_task,
)
from casegraph.graph_model.models import TASK_NOTE, WORKED, Decision, Episode
from casegraph.graph_model.told_attempts import failed_action_in, verdict_in


class Attempt(NamedTuple):
    action: str
    worked: bool


class Progress(NamedTuple):
    failed: tuple[str, ...]
    """The actions that did not work, each as often as it was tried."""
    worked: tuple[str, ...]
    """Less those that failed when they were tried again, which cured nothing for good."""
    ruled_out: tuple[str, ...]
    findings: tuple[str, ...]
    latest_success: str | None
    """The latest attempt, if it worked."""
    is_fixed: bool
    """Whether that was said to have fixed the incident, and not only to have met a measure."""


def attempts_in(episode: Episode) -> Iterator[Attempt]:
    """Each action that has a verdict and was not retracted, in order."""
    for step in episode.decisions[1:]:
        attempt = attempt_of(step)
        if attempt:
            yield attempt
        elif step.decision_type == TASK_NOTE and not step.retracted:
            told = filter(None, map(failed_action_in, lines_of_a_task(step)))
            yield from (Attempt(action, worked=False) for action in told)


def attempt_of(step: Decision) -> Attempt | None:
    """A verdict that is given as `success` goes before one in words."""
    if step.retracted or not step.is_action:
        return None
    worked = step.succeeded
    if worked is not None:
        return Attempt(step.text, worked)
    if name_key(step.decision_type) in OPINIONS:
        return None
    for outcome in reversed(step.outcomes):
        worked = verdict_in(str(outcome.value)) if name_key(outcome.metric) in ANY_RESULT else None
        if worked is not None and not is_a_look(step):
            return Attempt(step.text, worked)
    action = failed_action_in(step.text)
    return Attempt(action, worked=False) if action else None


def measured_in(episode: Episode) -> Conditions:
    """The outcomes of its looks. What is measured on a fix tells of the fix, not of the fault."""
    looks = (step for step in episode.standing_steps if step.outcomes and is_a_look(step))
    return {outcome.metric: outcome.value for step in looks for outcome in step.outcomes}


def is_said_to_fix(step: Decision) -> bool:
    """Whether its verdict is on the incident itself, as that of `attempt` is."""
    return any(outcome.metric == WORKED for outcome in step.outcomes)


def ruled_out_in(episode: Episode) -> tuple[str, ...]:
    """The causes as they were worded, before any merge."""
    return tuple(dict.fromkeys(step.rules_out for step in episode.standing_steps if step.rules_out))


def progress_of(episode: Episode) -> Progress:
    attempts = list(attempts_in(episode))
    last_tries = {action_name(each.action): each for each in attempts}
    latest = next((step for step in episode.decisions[:0:-1] if attempt_of(step)), None)
    success = latest if latest and attempts[-1].worked else None
    return Progress(
        failed=tuple(each.action for each in attempts if not each.worked),
        worked=tuple(each.action for each in last_tries.values() if each.worked),
        ruled_out=ruled_out_in(episode),
        findings=findings_in(episode),
        latest_success=success.text if success else None,
        is_fixed=success is not None and is_said_to_fix(success),
    )
