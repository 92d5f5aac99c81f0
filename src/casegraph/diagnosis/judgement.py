"""What one scene makes of an incident's text and conditions, before anything tried is counted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from casegraph.core.names import name_key
from casegraph.core.values import Conditions
from casegraph.diagnosis.belief import Probabilities
from casegraph.diagnosis.incident import Incident
from casegraph.diagnosis.unfamiliarity import NOTHING_ASKED, strangeness_of
from casegraph.diagnosis.votes import NEIGHBOURS, PRECEDENTS, with_neighbours
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.learning.model.clues import Sides, shared_clues
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.novelty import novelty_of, unseen_share
from casegraph.learning.model.scene_model import Begun, Belief, SceneModel, WeighedClues
from casegraph.learning.model_files import Fitted


class Observed(NamedTuple):
    """An incident in its scene's terms, less the conditions that the scene ignores."""

    text: str
    vector: Matrix
    conditions: Conditions
    empty: tuple[str, ...]


@dataclass(frozen=True)
class Judgement:
    situation: Observed
    scene: SceneView
    search: Search
    model: SceneModel
    belief: Belief
    clues: WeighedClues
    voted: Mapping[str, float]
    """The model's belief, joined with its neighbours' votes."""
    probabilities: Probabilities
    _precedents: dict[str, list[Hit]]

    def precedents(self, causes: Sequence[str]) -> dict[str, list[Hit]]:
        """The nearest of each of these causes."""
        missing = [cause for cause in causes if cause not in self._precedents]
        if missing:
            self._precedents.update(self.search.top_by_cause(missing, PRECEDENTS))
        return {cause: self._precedents[cause] for cause in causes}

    def sides(self, causes: Sequence[str]) -> dict[str, Sides]:
        """The clues for and against each."""
        explained = self.model.explain(self.clues, causes)
        sides = dict(zip(causes, explained, strict=True))
        unlearned = [cause for cause in causes if cause not in self.model.codes]
        for cause, hits in self.precedents(unlearned).items():
            sides[cause] = sides_of_the_nearest(self.situation, self.scene, hits[0])
        return sides


class HeadStart(NamedTuple):
    """What a model has done while the text was embedded."""

    model: SceneModel
    begun: Begun
    clues: WeighedClues


def head_start(situation: Observed, model: SceneModel) -> HeadStart:
    begun = model.begin(situation)
    return HeadStart(model, begun, model.clues_in(situation, begun))


class FirstLook(NamedTuple):
    """What the model believes, and what one scan of the scene has found."""

    belief: Belief
    clues: WeighedClues
    neighbours: Sequence[Hit]
    """The nearest episodes that teach."""
    precedents: dict[str, list[Hit]]
    """The nearest of each cause that the answer is expected to name."""


def first_look(
    incident: Incident, situation: Observed, start: HeadStart, search: Search
) -> FirstLook:
    """The model speaks first, as a second scan for its causes would cost as much as the first."""
    model = start.model
    belief = model.believe(situation, start.begun)
    # Each of these may put a cause out of the running, and so let in the next.
    spare = min(len(incident.failed) + len(incident.ruled_out), incident.k)
    likeliest = np.argsort(-belief.probabilities)[: incident.k + spare]
    expected = [model.causes[code] for code in likeliest.tolist()]
    neighbours, precedents = search.top_teachers(NEIGHBOURS, expected, PRECEDENTS)
    return FirstLook(belief, start.clues, neighbours, precedents)


def judge(
    incident: Incident,
    situation: Observed,
    scene: SceneView,
    fitted: Fitted[SceneModel],
    search: Search,
    look: FirstLook,
) -> Judgement:
    model, counts = fitted.model, scene.taught_causes
    belief, neighbours = look.belief, look.neighbours
    believed = dict(zip(model.causes, belief.probabilities.tolist(), strict=True))
    voted, unlearned = with_neighbours(believed, fitted.taught, neighbours, search.query, counts)
    chances = voted
    if incident.where or incident.exclude:
        chances = _among_passing(voted, search, counts, incident)
    ranked = sorted(chances, key=lambda cause: (-chances[cause], cause))[: incident.k]
    precedents = _nearest_by_cause(ranked, search, look, counts)

    strange = NOTHING_ASKED
    if situation.text or situation.conditions:
        leading = precedents[ranked[0]][0]
        strange = strangeness_of(model, belief, unlearned, leading, neighbours, search.query)
    cases = sum(counts.values())
    unseen = unseen_share(strange, cases, seen_once=list(counts.values()).count(1))
    scale = (1 - unseen) / sum(chances.values())
    by_cause = {cause: chance * scale for cause, chance in chances.items()}
    probabilities = Probabilities(by_cause, unseen, novelty_of(strange))
    return Judgement(
        situation, scene, search, model, belief, look.clues, voted, probabilities, precedents
    )


def _nearest_by_cause(
    causes: Sequence[str], search: Search, look: FirstLook, counts: Mapping[str, int]
) -> dict[str, list[Hit]]:
    """A cause with enough episodes among the neighbours needs no search of its own."""
    nearest = dict(look.precedents)
    lacking = []
    for cause in causes:
        if cause not in nearest:
            nearest[cause] = [hit for hit in look.neighbours if hit.cause == cause][:PRECEDENTS]
            if len(nearest[cause]) < min(PRECEDENTS, counts[cause]):
                lacking.append(cause)
    if lacking:
        nearest.update(search.top_by_cause(lacking, PRECEDENTS))
    return nearest


def sides_of_the_nearest(situation: Observed, scene: SceneView, nearest: Hit) -> Sides:
    """For a cause that no model knows: as if no other had what the incident shares with it."""
    weight = math.log(scene.teachers.count / scene.taught_causes[str(nearest.cause)])
    return Sides(shared_clues(situation, scene.episode(nearest.place), weight))


def _among_passing(
    chances: dict[str, float], search: Search, counts: Mapping[str, int], incident: Incident
) -> dict[str, float]:
    """Only the causes with a precedent that passes the filter."""
    passing = sorted(search.cause_counts().items())
    filtered = {name_key(name) for name in incident.where or ()}
    known = {name_key(name) for name in incident.conditions}
    if filtered <= known:
        return {cause: chances[cause] for cause, _ in passing}
    # A filter on a condition that the question lacks is evidence too.
    return {cause: chances[cause] * (count / counts[cause]) for cause, count in passing}
