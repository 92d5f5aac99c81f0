"""Asks the memory about an incident, which is never its own precedent."""

from functools import cache

from casegraph.api.tools.forms import Fields
from casegraph.api.tools.numbers import conditions_with_numbers, filters_with_numbers
from casegraph.api.tools.session import Session
from casegraph.graph_model.models import Episode
from casegraph.recall.precedents import Precedent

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
    return agent in signers or any(proposal.by == agent for proposal in episode.proposals)
