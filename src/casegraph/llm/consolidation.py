"""Many episodes of one cause, or many facts about one subject, as one proposal."""

import heapq
from collections import defaultdict
from datetime import datetime
from functools import partial
from typing import NamedTuple

from casegraph.core.keys import key_of
from casegraph.core.names import name_key
from casegraph.core.secrets import is_secret_name
from casegraph.facts.models import Fact
from casegraph.facts.skills import subject_of
from casegraph.index.hits import Place
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index
from casegraph.llm import questions
from casegraph.llm.ledger import Source
from casegraph.llm.lessons import account_of
from casegraph.llm.proposed_facts import AUTHOR, ProposedFacts
from casegraph.llm.reading import Reading

# All three were chosen by judgement.
_LEAST_SOURCES = 3
_MOST_EPISODES = 8
_MOST_FACTS = 30


class _Audience(NamedTuple):
    """Only facts that the same callers see, and the same erasures take, are joined."""

    subject: str
    scene: str
    owner: str | None
    role: str | None


def consolidate_episodes(reading: Reading, index: Index, facts: ProposedFacts) -> None:
    """A cause is asked about again each time that its episodes have doubled."""

    def propose(scene: SceneView, cause: str, ids: dict[str, Place]) -> None:
        episodes = [scene.episode(place) for place in ids.values()]
        passages = ["\n".join(account_of(episode)) for episode in episodes]
        for runbook in reading.ask(questions.RUNBOOK, passages):
            claim = {
                "subject": subject_of(cause),
                "predicate": "runbook",
                "value": runbook.text,
                "kind": "skill",
                "scene": scene.name,
            }
            facts.propose(claim, runbook.quotes, episodes=ids)

    for scene in index.view().scenes:
        for cause, count in scene.taught_causes.items():
            names = (scene.name, cause)
            doublings = (count // _LEAST_SOURCES).bit_length()
            if doublings and reading.is_due(Source.named("runbook", *names, version=doublings)):
                listing = scene.listing(causes=[cause])
                latest = heapq.nlargest(_MOST_EPISODES, listing, key=lambda each: each.time)
                ids = {listed.id: listed.place for listed in latest}
                source = Source.named("runbook", *names, version=doublings, episodes=ids)
                reading.attend(source, partial(propose, scene, cause, ids))


def consolidate_facts(reading: Reading, facts: ProposedFacts, now: datetime) -> None:
    """A subject is asked about again whenever its facts have changed."""

    def propose(audience: _Audience, group: list[Fact]) -> None:
        for digest in reading.ask(questions.DIGEST, [fact.text for fact in group]):
            claim = {
                "subject": group[0].subject,
                "predicate": "in summary",
                "value": digest.text,
                "scene": audience.scene,
                "owner": audience.owner,
                "role": audience.role,
            }
            facts.propose(claim, digest.quotes, facts=group)

    groups = defaultdict(list)
    for fact in facts.stored():
        if _is_settled(fact, now):
            groups[_Audience(name_key(fact.subject), fact.scene, fact.owner, fact.role)].append(
                fact
            )
    for audience, members in groups.items():
        if len(members) < _LEAST_SOURCES:
            continue
        group = heapq.nlargest(_MOST_FACTS, members, key=lambda fact: (fact.importance, fact.id))
        version = key_of(*(fact.id for fact in group))
        source = Source.named("digest", repr(audience), version=version, owner=audience.owner)
        reading.attend(source, partial(propose, audience, group))


def _is_settled(fact: Fact, now: datetime) -> bool:
    """Vouched for, in force, not a live reading, and neither the model's own nor a secret."""
    if fact.kind != "fact" or fact.source == AUTHOR or is_secret_name(fact.predicate):
        return False
    return fact.vouched and fact.holds_at(now) and fact.fresh_for is None
