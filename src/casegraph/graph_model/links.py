"""What ties an episode to the actions and ruled-out causes that it shares with its scene."""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from casegraph.core.terms import is_imperative, is_padded
from casegraph.graph_model.credit import attempts_by_position, credit_in, is_an_action
from casegraph.graph_model.curation import Curation
from casegraph.graph_model.models import Episode
from casegraph.graph_model.progress import Attempt, attempt_of
from casegraph.graph_model.trust import as_counted, confirmed_outcomes, confirmed_part

LinkType = Literal["TRIED", "FIXED_BY", "RULED_OUT"]

_ACTION_NAME_LENGTH = 300
"""By judgement, a few sentences. The step or the episode has the whole text."""
_KEY_DIGITS = 32
"""128 bits. An action may be far longer than a key of a Neo4j index, so it is hashed."""


class Link(NamedTuple):
    type: LinkType
    target: str
    """The key of an action, or the name of a cause."""
    name: str
    """What the link would have its target called: the curators' name for it, else `wording`."""
    wording: str
    """The action or cause in this episode's words."""
    confirmed: bool
    position: int | None = None
    """Of the step that tried the action. The other links start from the episode."""
    worked: bool | None = None

    def properties(self) -> dict[str, str | bool]:
        verdict = {} if self.worked is None else {"worked": self.worked}
        return {
            "name": self.name,
            "wording": self.wording,
            "confirmed": self.confirmed,
            "is_order": is_imperative(self.name) and not is_padded(self.name),
            **verdict,
        }


def links_of(episode: Episode, curation: Curation) -> list[Link]:
    if len(episode.decisions) == 1 and not episode.action:
        return []
    steps = as_counted(episode).decisions

    link = partial(link_to, curation, episode.scene)

    tried = []
    for position, step in enumerate(steps[1:], start=1):
        # A late outcome does not displace a confirmed verdict.
        confirmed = attempt_of(confirmed_outcomes(step)) if step.confirmed else None
        attempt = confirmed or attempt_of(step)
        if attempt and is_an_action(attempt.action):
            to_action = link("TRIED", attempt.action, confirmed is not None)
            tried.append(to_action._replace(position=position, worked=attempt.worked))

    # An action's last verdict stands, and the one that the confirmation names worked.
    last_verdicts = {
        curation.action(episode.scene, attempt.action): attempt
        for attempt in _cures_and_failures(episode)
    }
    fixes = [link("FIXED_BY", each.action, True) for each in last_verdicts.values() if each.worked]

    # A cause's earliest rule-out stands, as that is the one which may be confirmed.
    ruled_out: dict[str, Link] = {}
    for step in steps:
        if step.rules_out and not step.retracted:
            ruling = link("RULED_OUT", step.rules_out, step.confirmed)
            ruled_out.setdefault(ruling.target, ruling)
    return [*tried, *fixes, *ruled_out.values()]


def link_to(curation: Curation, scene: str, type: LinkType, wording: str, confirmed: bool) -> Link:
    if type == "RULED_OUT":
        cause = curation.canonical(scene, wording)
        return Link(type, cause, cause, wording, confirmed)
    key = curation.action(scene, wording)
    name = curation.action_names(scene).given_names.get(key, wording)
    target = hashlib.sha256(key.encode()).hexdigest()[:_KEY_DIGITS]
    return Link(type, target, name[:_ACTION_NAME_LENGTH], wording[:_ACTION_NAME_LENGTH], confirmed)


def draw_alike(one: Curation, other: Curation) -> bool:
    """Whether every episode has the same links by both."""
    return (one.aliases, one.actions) == (other.aliases, other.actions)


def _cures_and_failures(episode: Episode) -> Iterator[Attempt]:
    confirmed = confirmed_part(episode)
    if confirmed is None:
        return
    credit = credit_in(confirmed)
    for position, step in attempts_by_position(confirmed).items():
        if position in credit.cures or not step.succeeded:
            yield Attempt(step.text, worked=position in credit.cures)
    if credit.named:
        yield Attempt(credit.named, worked=True)
