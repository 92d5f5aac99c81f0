"""Finds the tenant's other scenes whose confirmed episodes are like an incident.

It needs only their searches, and so never waits for a diagnosis model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from casegraph.core.names import name_key
from casegraph.core.values import Conditions
from casegraph.diagnosis.fixes import Fixes, fixes_of
from casegraph.diagnosis.subject import same_subject
from casegraph.diagnosis.votes import NEIGHBOURS
from casegraph.errors import InvalidInputError
from casegraph.index.grams import weighted_grams
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.index.vocabulary import teaches, term_keys
from casegraph.recall.filters import in_terms_of
from casegraph.recall.questions import Question
from casegraph.recall.recaller import Asked, Recaller

_MOST_SEARCHED = 8
"""Scenes. By judgement: it bounds a question's cost, however many the tenant has."""
_LEAST_SHARED_CONDITIONS = 0.5
"""Without text, a scene that knows a smaller share of the conditions is about something else."""
UNRELATED = 0.5
"""By judgement: a scene that is no closer than this lends nothing."""
_FOREIGN_DISCOUNT = 0.4
"""By judgement, off the closeness of a scene that records none of the incident's conditions."""


class Lender(NamedTuple):
    scene: SceneView
    search: Search
    neighbours: Sequence[Hit]
    closeness: float
    """Of its nearest episode, by its own standard: 1 is usual there, and 0 is chance."""
    same_subject: float
    """From 0 to 1, how far the incident's words are those of its neighbours."""
    fixes: Fixes


def lenders_for(question: Question, borrower: str, recaller: Recaller) -> list[Lender]:
    """The closest comes first."""
    if all(name_key(name) == name_key(borrower) for name in recaller.index.scene_names()):
        return []
    # Conditions and filters are put in each lender's own terms later.
    everywhere = recaller.ask(Question(text=question.text))
    others = [
        scene
        for scene in everywhere.view.scenes
        if scene.teachers.count and name_key(scene.name) != name_key(borrower)
    ]
    places = [borrower, *map(str, question.conditions.values())]
    lenders = []
    for asked in _put_to_likeliest(question, others, everywhere):
        (scene,), (search,) = asked.view.scenes, recaller.searches(asked)
        neighbours = search.top(NEIGHBOURS, "teaching")
        if not neighbours:
            continue
        closeness = closeness_of(neighbours, search) * _kinship(scene, question.conditions)
        if closeness > UNRELATED:
            openings = [scene.episode(hit.place).text for hit in neighbours]
            subject = same_subject(question.text, places, openings, scene.name)
            fixes = fixes_of(scene, asked.view.entries, asked.question.conditions)
            lenders.append(Lender(scene, search, neighbours, closeness, subject, fixes))
    return sorted(lenders, key=lambda lender: (-lender.closeness, lender.scene.name))


def closeness_of(neighbours: Sequence[Hit], search: Search) -> float:
    """The words must fit too, as unrelated alerts share conditions such as their severity."""
    overall = neighbours[0].closeness
    if not search.query.text_share:
        return overall
    return min(overall, search.query.text_aspect.closeness(max(hit.text for hit in neighbours)))


def _kinship(scene: SceneView, conditions: Conditions) -> float:
    kinds = scene.kinds
    foreign = sum(kinds.spelling(name) not in kinds.confirmed_names for name in conditions)
    return 1 - _FOREIGN_DISCOUNT * foreign / max(len(conditions), 1)


def _put_to_likeliest(
    question: Question, scenes: Sequence[SceneView], everywhere: Asked
) -> Iterator[Asked]:
    wanted = question.filter()
    searched = 0
    for scene in _by_shared_vocabulary(question, scenes):
        try:
            own_filter = in_terms_of(wanted, scene.kinds)
        except InvalidInputError:
            continue  # It lacks a condition that `where` tests, so none of its episodes passes.
        conditions = _known_to(scene, question.conditions)
        shared = len(conditions) / max(len(question.conditions), 1)
        if not question.text and shared < _LEAST_SHARED_CONDITIONS:
            continue
        yield Asked(
            question=question.model_copy(update={"conditions": conditions}),
            wanted=own_filter,
            vector=everywhere.vector,
            view=replace(everywhere.view, scenes=(scene,)),
        )
        searched += 1
        if searched == _MOST_SEARCHED:
            return


def _by_shared_vocabulary(question: Question, scenes: Sequence[SceneView]) -> list[SceneView]:
    """A word or tag counts by how few scenes hold it. Of equals, the one that knows more leads."""
    if len(scenes) <= _MOST_SEARCHED:
        return list(scenes)
    keys = list(weighted_grams(question.text))
    for name, value in question.conditions.items():
        keys += term_keys(name, value)
    wanted = np.array(keys, np.int64)
    held = np.array([teaches(scene, wanted) for scene in scenes])
    rarity = np.log((len(scenes) + 1) / (held.sum(axis=0) + 1))
    shared = (held * rarity).sum(axis=1)
    sizes = np.array([scene.teachers.count for scene in scenes])
    return [scenes[at] for at in np.lexsort((-sizes, -shared))]


def _known_to(scene: SceneView, conditions: Conditions) -> Conditions:
    """A value that it has never seen, such as another service's name, says where and not what."""
    known = {}
    for name, value in scene.kinds.conditions(conditions).items():
        if name not in scene.kinds.confirmed_names:
            continue
        keys = np.array(term_keys(name, value), np.int64)
        if not len(keys) or teaches(scene, keys).any():
            known[name] = value
    return known
