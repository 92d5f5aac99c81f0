"""Asks the memory about an incident, which is never its own precedent."""

from contextlib import suppress
from functools import cache

from casegraph.api.tools.forms import Fields
from casegraph.api.tools.session import Session
from casegraph.api.tools.values import read_conditions, read_filters
from casegraph.diagnosis.warnings import unusable_conditions
from casegraph.errors import StoreUnavailableError, did_you_mean
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.models import Episode
from casegraph.index.kinds import Kinds
from casegraph.memory import Memory
from casegraph.recall.precedents import Precedent
from casegraph.recall.questions import MAX_K, Question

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
        "conditions": read_conditions(conditions or {}, held),
        "where": read_filters(where or {}, held),
    }


def warnings_about(session: Session, question: Fields) -> list[str]:
    """What in it matches nothing that is confirmed. Starting an episode makes any scene exist."""
    asked = accept(Question, question, scrub_secrets=session.memory.settings.scrub_secrets)
    if any(scene.resolved for scene in session.memory.scenes(asked.scene)):
        kinds = session.kinds(asked.scene)
        return [
            *_unconfirmed_filters(question["where"], kinds),
            *unusable_conditions(asked.conditions, (), kinds),
        ]
    if asked.scene is None:
        return []
    known = [scene.name for scene in session.memory.scenes() if scene.resolved]
    hint = did_you_mean(asked.scene, known)
    return [f"No episode in the scene {asked.scene!r} is confirmed yet.{hint}"]


def scene_warnings(session: Session, scene: str | None) -> list[str]:
    """A misspelled scene finds nothing, which would read as "there is none"."""
    # Facts must still be found while the store of episodes is down.
    with suppress(StoreUnavailableError):
        if scene and not session.memory.scenes(scene):
            hint = did_you_mean(scene, [each.name for each in session.memory.scenes()])
            if hint:
                return [f"No episode is in the scene {scene!r}.{hint}"]
    return []


def _unconfirmed_filters(where: Fields, kinds: Kinds) -> list[str]:
    """`recall` refuses a name that nothing holds, but an open episode may hold a misspelled one."""
    known = kinds.confirmed_names
    return [
        f"No confirmed episode has the condition {name!r}, so none passes where."
        + did_you_mean(name, known)
        for name in where
        if kinds.spelling(name) not in known
    ]


def precedents_for(session: Session, question: Fields, k: int, own: str | None) -> list[Precedent]:
    """The nearest confirmed episodes, and then others in the places that those leave.

    `own` is the caller's episode. If that is unknown, any open one that it worked on may be.
    """
    found = confirmed_first(session.memory, question, k, exclude=own)
    if own is None:
        found = [each for each in found if not _is_open_work_of(session.agent, each.episode)]
    return found[:k]


def confirmed_first(
    memory: Memory, question: Fields, k: int, exclude: str | None
) -> list[Precedent]:
    """The `k` nearest confirmed episodes. If there are fewer, others follow, with some to spare."""
    confirmed = list(memory.recall(**question, k=k, confirmed=True, exclude=exclude))
    if len(confirmed) == k:
        return confirmed
    shown = {each.id for each in confirmed}
    nearest = memory.recall(**question, k=min(k + _SPARE, MAX_K), exclude=exclude)
    return [*confirmed, *(each for each in nearest if each.id not in shown)]


def _is_open_work_of(agent: str | None, episode: Episode) -> bool:
    if episode.status != "open":
        return False
    # An unnamed agent's step takes the name of the episode's agent, so any episode may be its own.
    if agent is None:
        return episode.agent is None or len(episode.decisions) > 1
    signers = {decision.agent for decision in episode.decisions}
    signers.update(decision.recorded_by for decision in episode.decisions)
    return agent in signers or any(proposal.by == agent for proposal in episode.proposals)
