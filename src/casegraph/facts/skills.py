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

# An action becomes a skill once it has worked this often, and in this share of its tries.
# These and the next were chosen by judgement.
_LEAST_SUCCESSES = 3
_LEAST_SUCCESS_RATE = 0.75
_LATEST = 200
"""How many of a cause's latest episodes are read."""


def cited(fact: Fact) -> list[int]:
    """The hashed ids of the episodes that a proposed skill took its words from."""
    keys = fact.metadata.get("episode_keys") if fact.source == SOURCE else None
    if not isinstance(keys, list):
        return []
    return [int(key) for key in keys if str(key).isdecimal()]


def subject_of(cause: str) -> str:
    """The cause as a valid name: short, and without control characters."""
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
        if count < _LEAST_SUCCESSES:
            continue
        subject = subject_of(cause)
        best = _best_action(scene, cause)
        if best and _gist(subject, best.action) not in offered:
            yield _proposal(scene.name, subject, best)


def _best_action(scene: SceneView, cause: str) -> Action | None:
    """Of the reliable actions, the one that has worked most often."""
    acted = scene.listing(causes=[cause], acted=True)
    latest = sorted(acted, key=lambda listed: (listed.time, listed.id))[-_LATEST:]
    actions = actions_in(scene.episode(listed.place) for listed in latest)
    return max(filter(_is_reliable, actions), key=lambda action: len(action.worked), default=None)


def _is_reliable(action: Action) -> bool:
    return len(action.worked) >= max(_LEAST_SUCCESSES, _LEAST_SUCCESS_RATE * _tries(action))


def _proposal(scene: str, subject: str, action: Action) -> GivenFact:
    return GivenFact(
        subject=subject,
        predicate=PREDICATE,
        value=action.action,
        kind="skill",
        scene=scene,
        source=SOURCE,
        # One imagined failure keeps a short record from looking certain.
        confidence=len(action.worked) / (_tries(action) + 1),
        metadata={
            "worked": len(action.worked),
            "failed": len(action.failed),
            "episode_keys": [str(id_key(id)) for id in action.worked],
        },
        review=True,
    )


def _gist(cause: str, action: str) -> tuple[str, str]:
    return name_key(cause), action_name(action)


def _tries(action: Action) -> int:
    return len(action.worked) + len(action.failed)
