"""The kinds of step that a graph's state may hold: how each is recorded, and how it counts before.

A step is told by its keys. `action` makes an attempt, `rule_out` a rule-out and `retract` a
retraction. Any other step is a decision.
"""

from collections.abc import Iterable
from datetime import datetime

from casegraph.api.tools.forms import Fields
from casegraph.api.tools.recording import ReportedStep, add_step
from casegraph.api.tools.session import Session
from casegraph.facade.handles import EpisodeHandle
from casegraph.graph_model import steps
from casegraph.graph_model.inputs import (
    GivenAttempt,
    GivenRetraction,
    GivenRuleOut,
    GivenStep,
    accept,
)
from casegraph.graph_model.models import Episode

_ARGUMENT_OF = {"rule_out": "cause", "retract": "decision_id"}
"""What the Python API calls the keys that name a kind of step."""


def read_step(session: Session, step: Fields) -> GivenStep:
    """Checked, and without secrets."""
    scrub_secrets = session.memory.settings.scrub_secrets
    return accept(_kind_of(step), _arguments(step), scrub_secrets=scrub_secrets)


def record(session: Session, episode: EpisodeHandle, step: Fields, id: str) -> None:
    kind = _kind_of(step)
    arguments = {**_arguments(step), "id": id}
    if kind is GivenAttempt:
        episode.attempt(**arguments)
    elif kind is GivenRuleOut:
        episode.rule_out(**arguments)
    elif kind is GivenRetraction:
        episode.retract(**arguments, as_curator=False)
    else:
        add_step(session, episode, step, id)


def with_steps(episode: Episode, given: Iterable[tuple[str, GivenStep]], now: datetime) -> Episode:
    """The episode as it will be once these steps are recorded, each under its id."""
    recorded = {decision.id for decision in episode.decisions}
    for id, step in given:
        if id not in recorded:
            episode = _with_step(episode, step, id, now)
    return episode


def _with_step(episode: Episode, step: GivenStep, id: str, now: datetime) -> Episode:
    match step:
        case GivenAttempt():
            return steps.attempt(episode, step, id, now)
        case GivenRuleOut():
            return steps.rule_out(episode, step, step.cause, id, now)
        case GivenRetraction():
            return steps.retract(episode, step, id, now)
    assert isinstance(step, ReportedStep)
    decided = steps.decide(episode, step, id, now)
    return steps.observe(decided, id, step.outcome, id, now) if step.outcome else decided


def _kind_of(step: Fields) -> type[GivenStep]:
    if "action" in step or "worked" in step:
        return GivenAttempt
    if "rule_out" in step:
        return GivenRuleOut
    return GivenRetraction if "retract" in step else ReportedStep


def _arguments(step: Fields) -> Fields:
    return {_ARGUMENT_OF.get(name, name): value for name, value in step.items()}
