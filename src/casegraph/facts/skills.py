"""Proposes a skill from an action that keeps fixing a cause."""

import re
from collections.abc import Iterator, Mapping

from casegraph.core.keys import id_key
from casegraph.core.names import name_key
from casegraph.core.values import MAX_NAME
from casegraph.diagnosis.fixes import Fixes, fixes_of
from casegraph.diagnosis.results import Action
from casegraph.facts.models import Fact, GivenFact
from casegraph.graph_model.entries import HasBody
from casegraph.index.scene import SceneView

SOURCE = "casegraph skills"
PREDICATE = "is fixed by"
_FIXED_BY = name_key(PREDICATE)

# An action becomes a skill once it has worked this often, and in this share of its tries.
# Both were chosen by judgement.
_LEAST_SUCCESSES = 3
_LEAST_SUCCESS_RATE = 0.75
_LEAST_CHANCE = 0.5
"""It keeps out a step that always goes well and fixes nothing, such as taking a heap dump."""


def cited(fact: Fact) -> list[int]:
    """The hashed ids of the episodes that a proposed skill took its words from."""
    keys = fact.metadata.get("episode_keys") if fact.source == SOURCE else None
    if not isinstance(keys, list):
        return []
    return [int(key) for key in keys if str(key).isdecimal()]


def subject_of(cause: str) -> str:
    """The cause as a valid name: short, and without control characters."""
    return re.sub(r"[\x00-\x20\x7f]+", " ", cause)[:MAX_NAME]


def proposals(
    scene: SceneView, entries: Mapping[str, HasBody], known: list[Fact]
) -> Iterator[GivenFact]:
    """One for each cause whose best action has not been proposed before."""
    fixes = fixes_of(scene, entries, conditions={})
    here = [fact for fact in known if name_key(fact.scene) == name_key(scene.name)]
    offered = {
        (name_key(fact.subject), fixes.key(str(fact.value)))
        for fact in here
        if name_key(fact.predicate) == _FIXED_BY
    }
    for cause, count in scene.taught_causes.items():
        if count < _LEAST_SUCCESSES:
            continue
        subject = subject_of(cause)
        best = _best_action(fixes, cause)
        if best and (name_key(subject), fixes.key(best.action)) not in offered:
            yield _proposal(scene.name, subject, best)


def _best_action(fixes: Fixes, cause: str) -> Action | None:
    """Of the reliable actions, the one that has worked most often."""
    reliable = filter(_is_reliable, fixes.actions(cause))
    return max(reliable, key=lambda action: action.times_worked, default=None)


def _is_reliable(action: Action) -> bool:
    least = max(_LEAST_SUCCESSES, _LEAST_SUCCESS_RATE * _tries(action))
    return action.times_worked >= least and action.chance > _LEAST_CHANCE


def _proposal(scene: str, subject: str, action: Action) -> GivenFact:
    return GivenFact(
        subject=subject,
        predicate=PREDICATE,
        value=action.action,
        kind="skill",
        scene=scene,
        source=SOURCE,
        # One imagined failure keeps a short record from looking certain.
        confidence=action.times_worked / (_tries(action) + 1),
        metadata={
            "worked": action.times_worked,
            "failed": action.times_failed,
            "episode_keys": [str(id_key(id)) for id in action.worked],
        },
        review=True,
    )


def _tries(action: Action) -> int:
    return action.times_worked + action.times_failed
