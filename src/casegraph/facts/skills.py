"""Proposes a skill from an action that keeps fixing a cause."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain

from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key
from casegraph.core.names import name_key
from casegraph.core.values import MAX_NAME
from casegraph.diagnosis.fixes import Fixes, fixes_of
from casegraph.diagnosis.results import Action
from casegraph.facts.models import Fact, GivenFact
from casegraph.graph_model.action_names import CuratedActions
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.entries import HasBody
from casegraph.graph_model.models import Episode
from casegraph.index.scene import SceneView
from casegraph.index.tenant import Index

SOURCE = "casegraph skills"
PREDICATE = "is fixed by"
_FIXED_BY = name_key(PREDICATE)

# An action becomes a skill once it has worked this often, and in this share of its tries.
# Both were chosen by judgement.
_LEAST_SUCCESSES = 3
_LEAST_SUCCESS_RATE = 0.75
_LEAST_CHANCE = 0.5
"""It keeps out a step that always goes well and fixes nothing, such as taking a heap dump."""
_KEY_BITS = 64
"""With its sign. Any writer may give a fact this source, and any metadata."""


def cited(fact: Fact) -> list[int]:
    """The hashed ids of the episodes that a proposed skill took its words from."""
    keys = fact.metadata.get("episode_keys") if fact.source == SOURCE else None
    if not isinstance(keys, list):
        return []
    numbers = (int(key) for key in keys if str(key).isdecimal())
    return [number for number in numbers if number.bit_length() < _KEY_BITS]


def goes_with(fact: Fact, erasure: Erasure, episodes: Index) -> bool:
    """Whether it is a skill that must go with the erased episodes.

    An approved one stays while other episodes that it cites have its words, so that retention does
    not undo a review. It also outlives a deletion, whose episodes may be imported again.
    """
    keys = cited(fact)
    remaining = [key for key in keys if not erasure.covers_keys([key])[0]]
    if remaining == keys:
        return False
    if fact.state != "accepted":
        return True
    if erasure.kind == "deletion":
        return False
    if erasure.kind == "past":
        # Its words were checked at each erasure. The episodes may have been edited since.
        return not remaining
    view = episodes.view()
    staying = [
        scene.episode(listed.place)
        for scene in view.scenes
        for listed in scene.find(sorted(remaining))
    ]
    causes = (cause for each in staying for cause in (each.cause or "", *each.also))
    has_cause = name_key(fact.subject) in {name_key(subject_of(cause)) for cause in causes}
    curation = read_curation(view.entries)
    return not (
        has_cause and any(_has_wording(each, str(fact.value), curation) for each in staying)
    )


def _has_wording(episode: Episode, action: str, curation: Curation) -> bool:
    """Whether it has the action word for word, or a wording that a curator gave that name."""
    merged = curation.actions.get(episode.scene, CuratedActions()).merged
    wordings = [action]
    if action not in merged:
        wordings += [wording for wording, name in merged.items() if name == action]
    texts = (episode.action or "", *episode.texts)
    return any(wording in text for wording in wordings for text in texts)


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
            keys = _sources_of(best, scene, read_curation(entries))
            yield _proposal(scene.name, subject, best, keys)


def _sources_of(action: Action, scene: SceneView, curation: Curation) -> list[int]:
    """The episodes in which it worked lately. Its wording may be that of another one."""
    keys = [id_key(id) for id in action.worked]
    for listed in chain(scene.find(sorted(keys)), scene.listing()):
        if _has_wording(scene.episode(listed.place), action.action, curation):
            return list(dict.fromkeys([*keys, listed.key]))
    return keys


def _best_action(fixes: Fixes, cause: str) -> Action | None:
    """Of the reliable actions, the one that has worked most often."""
    reliable = filter(_is_reliable, fixes.actions(cause))
    return max(reliable, key=lambda action: action.times_worked, default=None)


def _is_reliable(action: Action) -> bool:
    least = max(_LEAST_SUCCESSES, _LEAST_SUCCESS_RATE * _tries(action))
    return action.times_worked >= least and action.chance > _LEAST_CHANCE


def _proposal(scene: str, subject: str, action: Action, keys: list[int]) -> GivenFact:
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
            "episode_keys": [str(key) for key in keys],
        },
        review=True,
    )


def _tries(action: Action) -> int:
    return action.times_worked + action.times_failed
