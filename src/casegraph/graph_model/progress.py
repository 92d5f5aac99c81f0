"""What an episode's steps have tried and found out, however they were recorded."""

from collections.abc import Iterator
from typing import NamedTuple

from casegraph.core.terms import action_name
from casegraph.graph_model.findings import findings_in
from casegraph.graph_model.models import WORKED, Decision, Episode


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


def attempt_of(step: Decision) -> Attempt | None:
    worked = step.succeeded
    return Attempt(step.text, worked) if worked is not None and step.is_action else None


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
    success = latest if latest and latest.succeeded else None
    return Progress(
        failed=tuple(each.action for each in attempts if not each.worked),
        worked=tuple(each.action for each in last_tries.values() if each.worked),
        ruled_out=ruled_out_in(episode),
        findings=findings_in(episode),
        latest_success=success.text if success else None,
        is_fixed=success is not None and is_said_to_fix(success),
    )
