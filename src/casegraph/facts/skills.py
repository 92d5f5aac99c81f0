"""Proposes a skill from an action that keeps fixing a cause."""

import re
from collections.abc import Iterator

from casegraph.core.keys import id_key
from casegraph.core.names import name_key
from casegraph.core.terms import action_name
from casegraph.core.values import MAX_NAME
from casegraph.diagnosis.actions import actions_in
from casegraph.diagnosis.results import Action
from casegraph.facts.models import Fact, GivenFact
from casegraph.index.scene import SceneView

SOURCE = "casegraph skills"
PREDICATE = "is fixed by"
_FIXED_BY = name_key(PREDICATE)
_ENOUGH = 3
_RELIABLE = 0.75
_LATEST = 200
"""How many of a cause's latest episodes are read."""


def cited(fact: Fact) -> list[int]:
    """The hashed ids of the episodes that a proposed skill took its words from."""
    keys = fact.metadata.get("episode_keys") if fact.source == SOURCE else None
    return [int(key) for key in keys if str(key).isdecimal()] if isinstance(keys, list) else []


def subject_of(cause: str) -> str:
    return re.sub(r"[\x00-\x20\x7f]+", " ", cause)[:MAX_NAME]


def proposals(scene: SceneView, known: list[Fact]) -> Iterator[GivenFact]:
    """One for each cause whose best action has not been proposed before."""
    here = [fact for fact in known if name_key(fact.scene) == name_key(scene.name)]
    offered = {
        _gist(fact.subject, str(fact.value))
        for fact in here
        if name_key(fact.predicate) == _FIXED_BY
    }
    for cause, count in scene.taught_causes.items():
        subject = subject_of(cause)
        if count < _ENOUGH:
            continue
        acted = scene.listing(causes=[cause], acted=True)
        latest = sorted(acted, key=lambda listed: (listed.time, listed.id))[-_LATEST:]
        actions = actions_in(scene.episode(listed.place) for listed in latest)
        reliable = [
            each for each in actions if len(each.worked) >= max(_ENOUGH, _RELIABLE * _tries(each))
        ]
        best = max(reliable, key=lambda each: len(each.worked), default=None)
        if best and _gist(subject, best.action) not in offered:
            keys = [str(id_key(id)) for id in best.worked]
            yield GivenFact(
                subject=subject,
                predicate=PREDICATE,
                value=best.action,
                kind="skill",
                scene=scene.name,
                source=SOURCE,
                confidence=len(best.worked) / (_tries(best) + 1),
                metadata={
                    "worked": len(best.worked),
                    "failed": len(best.failed),
                    "episode_keys": keys,
                },
                review=True,
            )


def _gist(cause: str, action: str) -> tuple[str, str]:
    return name_key(cause), action_name(action)


def _tries(action: Action) -> int:
    return len(action.worked) + len(action.failed)
