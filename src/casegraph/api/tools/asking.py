"""Asks the memory about an incident, which is never its own precedent."""

from functools import cache

from casegraph.api.tools.forms import Fields
from casegraph.api.tools.numbers import conditions_with_numbers, filters_with_numbers
from casegraph.api.tools.session import Session
from casegraph.diagnosis.warnings import unusable_conditions
from casegraph.errors import did_you_mean
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.models import Episode
from casegraph.recall.precedents import Precedent
from casegraph.recall.questions import Question

_SPARE = 20
"""How many more open episodes are fetched than shown, since the caller's own are dropped."""


def question_of(
    session: Session,
    text: str,
    scene: str | None,
    conditions: Fields | None,
    where: Fields | None = None,
) -> Fields:
    """The arguments for `recall` or `diagnose`."""
    scene = scene or session.scene
    held = cache(lambda: session.kinds(scene))
    return {
        "text": text,
        "scene": scene,
        "conditions": conditions_with_numbers(conditions or {}, held),
        "where": filters_with_numbers(where or {}, held),
    }


def warnings_about(session: Session, question: Fields) -> list[str]:
    """What in it matches nothing that is confirmed. Starting an episode makes any scene exist."""
    asked = accept(Question, question, scrub_secrets=session.memory.settings.scrub_secrets)
    if any(scene.resolved for scene in session.memory.scenes(asked.scene)):
        return list(unusable_conditions(asked.conditions, (), session.kinds(asked.scene)))
    if asked.scene is None:
        return []
    known = [scene.name for scene in session.memory.scenes() if scene.resolved]
    hint = did_you_mean(asked.scene, known)
    return [f"No episode in the scene {asked.scene!r} is confirmed yet.{hint}"]


def precedents_for(session: Session, question: Fields, k: int, own: str | None) -> list[Precedent]:
    """The nearest confirmed episodes, and then others in the places that those leave.

    `own` is the caller's episode. If that is unknown, any open one that it worked on may be.
    """
    confirmed = list(session.memory.recall(**question, k=k, confirmed=True, exclude=own))
    if len(confirmed) == k:
        return confirmed
    shown = {each.id for each in confirmed}
    nearest = session.memory.recall(**question, k=k + _SPARE, exclude=own)
    others = [each for each in nearest if each.id not in shown]
    if own is None:
        others = [each for each in others if not _is_open_work_of(session.agent, each.episode)]
    return [*confirmed, *others][:k]


def _is_open_work_of(agent: str | None, episode: Episode) -> bool:
    if episode.status != "open":
        return False
    # An unnamed agent's step takes the name of the episode's agent, so any episode may be its own.
    if agent is None:
        return episode.agent is None or len(episode.decisions) > 1
    signers = {decision.agent for decision in episode.decisions}
    signers.update(decision.recorded_by for decision in episode.decisions)
    return agent in signers or any(proposal.by == agent for proposal in episode.proposals)
