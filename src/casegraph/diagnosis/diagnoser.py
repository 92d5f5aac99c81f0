"""From an incident to its likely causes, with the precedents and lessons behind them."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from casegraph.core.names import name_key
from casegraph.core.validation import checked
from casegraph.core.values import Conditions, Name
from casegraph.diagnosis.actions import actions_in
from casegraph.diagnosis.lessons import lessons_in
from casegraph.diagnosis.results import Diagnosis, LikelyCause
from casegraph.diagnosis.votes import with_neighbours
from casegraph.diagnosis.warnings import unlearned_scene, unusable_conditions
from casegraph.errors import InvalidInputError, StoreUnavailableError
from casegraph.graph_model.models import Episode
from casegraph.index.hits import Hit
from casegraph.index.query import Filter, Query
from casegraph.index.search import Search
from casegraph.learning.model.clues import shared_clues
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.novelty import novelty_of, out_of_range, strangeness, unseen_share
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.models import Models
from casegraph.recall.questions import MAX_K, Question
from casegraph.recall.recaller import Asked, Recaller
from casegraph.recall.setting import SceneSetting
from casegraph.reflection_rules.rule_set import parse_rules, rules_body

Log = Callable[[str, object, Any, float], str]
_NEIGHBOURS = 20
_PRECEDENTS = 3
_ENOUGH_TO_CALIBRATE = 30


class Incident(Question):
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 10
    costs: dict[Name, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)

    def filter(self) -> Filter:
        return replace(super().filter(), late_steps=False)


def incident_of(episode: Episode, **fields: Any) -> Incident:
    """Its opening text and every condition known so far. It is not its own precedent."""
    known = dict(
        text=episode.text, scene=episode.scene, conditions=episode.decisions[-1].conditions
    )
    return checked(Incident, {**known, **fields, "exclude": episode.id})


class _Situation(NamedTuple):
    text: str
    vector: Matrix
    conditions: Conditions


class Diagnoser:
    def __init__(
        self,
        recaller: Recaller,
        models: Models,
        cite: Callable[[Iterable[str]], None],
        log: Log,
        advice: str,
    ) -> None:
        self._cite, self._log, self._advice = cite, log, advice
        self._recaller = recaller
        self._models = models

    def diagnose(self, question: Callable[[], Incident]) -> Diagnosis:
        """With the episodes' store down it abstains, and says why."""
        began = time.perf_counter()
        try:
            found = self.unlogged(incident := question())
        except StoreUnavailableError as error:
            return Diagnosis(scene=None, degraded=True, reason=str(error), advice=self._advice)
        used = [
            ("episode", id, cause.probability) for cause in found.causes for id in cause.precedents
        ]
        used += [
            ("episode", id, lesson.score) for lesson in found.lessons for id in lesson.episodes
        ]
        return found.model_copy(
            update={"query_id": self._log("diagnose", (found.scene, incident.text), used, began)}
        )

    def unlogged(self, incident: Incident) -> Diagnosis:
        asked = self._in_one_scene(self._recaller.ask(incident))
        if not asked.view.scenes:
            return Diagnosis(
                scene=incident.scene, warnings=self._about_the_scene(incident, exists=False)
            )
        (scene,) = asked.view.scenes
        warnings = unusable_conditions(incident.conditions, incident.costs, scene.kinds)
        costs = {scene.kinds.spelling(name): cost for name, cost in incident.costs.items()}
        # First, because a fit of the model brings the search's statistics with it.
        fitted = self._models.diagnosis(asked.view, scene) if scene.taught_causes else None
        (search,) = self._recaller.searches(asked)
        neighbours = search.top(_NEIGHBOURS, "teaching")
        lessons = lessons_in(scene, search, parse_rules(rules_body(asked.view.entries)))
        if not fitted or not neighbours:
            about = () if scene.causes else self._about_the_scene(incident, exists=True)
            return Diagnosis(scene=scene.name, lessons=lessons, warnings=about)

        model: SceneModel = fitted.model
        counts = scene.taught_causes
        setting = SceneSetting.of(scene.name, asked.view.entries)
        conditions = setting.without_ignored(asked.question.conditions)
        situation = _Situation(incident.text, asked.vector, conditions)
        belief = model.believe(situation)
        believed = dict(zip(model.causes, belief.probabilities.tolist(), strict=True))
        chances, unlearned = with_neighbours(
            believed, fitted.taught, neighbours, search.query, counts
        )
        if incident.where or incident.exclude:
            chances = _among_passing(chances, search, counts, incident)
        ranked = sorted(chances, key=lambda cause: (-chances[cause], cause))[: incident.k]
        precedents = search.top_by_cause(ranked, _PRECEDENTS)

        self._cite(hit.id for hit in precedents[ranked[0]])

        strange = -2.0
        if situation.text or situation.conditions:
            own = precedents[ranked[0]][0].closeness
            trust = belief.completeness * (1 - unlearned) * bool(model.validated)
            strange = strangeness(
                model.doubt(belief), trust, own, _nearest(neighbours, search.query)
            )
            if unlearned < 0.5:
                strange = max(strange, out_of_range(model.beyond_range(belief)))
        cases = sum(counts.values())
        unseen = unseen_share(strange, cases, sum(count == 1 for count in counts.values()))
        clues, scale = (
            model.explain(situation, belief, ranked),
            (1 - unseen) / sum(chances.values()),
        )
        causes = (
            LikelyCause(
                cause=cause,
                probability=chances[cause] * scale,
                precedents=tuple(hit.id for hit in precedents[cause]),
                actions=actions_in(
                    scene.episode(hit.place) for hit in precedents[cause] if hit.acted
                ),
                supporting=supporting
                if cause in model.codes
                else shared_clues(
                    situation,
                    scene.episode(precedents[cause][0].place),
                    math.log(cases / counts[cause]),
                ),
                opposing=opposing,
            )
            for cause, (supporting, opposing) in zip(ranked, clues, strict=True)
        )
        return Diagnosis(
            scene=scene.name,
            causes=tuple(causes),
            abstained=novelty_of(strange) >= 0.5,
            novelty=novelty_of(strange),
            unseen=unseen,
            calibrated=model.validated >= _ENOUGH_TO_CALIBRATE,
            next_checks=model.next_checks(situation, belief, chances, costs),
            lessons=lessons,
            warnings=warnings,
        )

    def _about_the_scene(self, incident: Incident, *, exists: bool) -> tuple[str, ...]:
        if incident.scene is None:
            return ()
        others = [
            name
            for name in self._recaller.index.scene_names()
            if name_key(name) != name_key(incident.scene)
        ]
        return (unlearned_scene(incident.scene, others, exists=exists),)

    def _in_one_scene(self, asked: Asked) -> Asked:
        """Causes belong to a scene. A question that names none is taken to be about that of its best precedent."""
        scenes = asked.view.scenes
        if len(scenes) <= 1:
            return asked
        if not asked.question.text and not asked.question.conditions:
            raise InvalidInputError(
                f"Name a scene: {', '.join(scene.name for scene in scenes[:20])}."
            )
        confirmed = replace(asked, wanted=replace(asked.wanted, confirmed=True))
        best = self._recaller.hits(confirmed, 1) or self._recaller.hits(asked, 1)
        chosen = tuple(scene for scene in scenes if best and scene.name == best[0].scene)
        return replace(asked, view=replace(asked.view, scenes=chosen))


def _among_passing(
    chances: dict[str, float], search: Search, counts: Mapping[str, int], incident: Incident
) -> dict[str, float]:
    """Only causes with a precedent that passes. A filter on a condition that the question lacks is evidence too."""
    passing = search.cause_counts()
    informs = not set(map(name_key, incident.where or ())) <= set(
        map(name_key, incident.conditions)
    )
    return {
        cause: chances[cause] * (count / counts[cause] if informs else 1)
        for cause, count in sorted(passing.items())
    }


def _nearest(neighbours: Sequence[Hit], query: Query) -> float:
    """Where text matters, words like none of the neighbours' are unfamiliar whatever the conditions."""
    if query.text_share < 0.2:
        return neighbours[0].closeness
    return min(
        neighbours[0].closeness,
        query.text_aspect.closeness(max(hit.text for hit in neighbours)) + 0.1,
    )
