"""From an incident to its likely causes: the scene's model, joined with the episodes that it has not yet learned."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from casegraph.core.names import name_key
from casegraph.core.validation import checked
from casegraph.core.values import Conditions, Name
from casegraph.diagnosis.actions import actions_in
from casegraph.diagnosis.lessons import lessons_in
from casegraph.diagnosis.results import Diagnosis, LikelyCause
from casegraph.diagnosis.warnings import unlearned_scene, unusable_conditions
from casegraph.errors import InvalidInputError, StoreUnavailableError
from casegraph.graph_model.models import Episode
from casegraph.index.filtering import Filter
from casegraph.index.hits import Hit, Search
from casegraph.learning.model.clues import shared_clues
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.novelty import novelty_of, out_of_range, strangeness, unseen_share
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.models import Syllabus
from casegraph.recall.questions import MAX_K, Question
from casegraph.recall.recaller import Asked, Recaller
from casegraph.reflection_rules.rule_set import parse_rules, rules_body

Log = Callable[[str, object, Any, float], str]
_NEIGHBOURS = 20
_PRECEDENTS = 3
_ENOUGH_TO_CALIBRATE = 30
_FAR_FROM_NEIGHBOURS = 0.01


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
        self, recaller: Recaller, cite: Callable[[Iterable[str]], None], log: Log, advice: str
    ) -> None:
        self._cite, self._log, self._advice = cite, log, advice
        self._recaller = recaller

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
        kinds = asked.view.scenes[0].kinds
        warnings = unusable_conditions(incident.conditions, incident.costs, kinds)
        costs = {kinds.spelling(name): cost for name, cost in incident.costs.items()}
        syllabus = self._recaller.syllabus(asked.view, asked.view.scenes[0])
        search = self._recaller.search(asked, syllabus)
        neighbours = search.top(_NEIGHBOURS, "teaching")
        lessons = lessons_in(search, parse_rules(rules_body(asked.view.entries)))
        if not neighbours:
            about = () if syllabus.scene.causes else self._about_the_scene(incident, exists=True)
            return Diagnosis(scene=syllabus.scene.name, lessons=lessons, warnings=about)

        model, counts = self.model(syllabus), syllabus.scene.taught_causes
        situation = _Situation(incident.text, asked.vector, asked.conditions_in(syllabus))
        belief = model.believe(situation)
        chances, unlearned = _with_neighbours(
            model, belief.probabilities.tolist(), neighbours, syllabus
        )
        if incident.where or incident.exclude:
            chances = _among_passing(chances, search, counts, incident)
        ranked = sorted(chances, key=lambda cause: (-chances[cause], cause))[: incident.k]
        precedents = _precedents(search, ranked)

        self._cite(hit.id for hit in precedents[ranked[0]])

        strange = -2.0
        if situation.text or situation.conditions:
            own = precedents[ranked[0]][0].closeness
            trust = belief.completeness * (1 - unlearned) * bool(model.validated)
            strange = strangeness(model.doubt(belief), trust, own, _nearest(neighbours))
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
                actions=actions_in(hit.episode() for hit in precedents[cause] if hit.acted),
                supporting=supporting
                if cause in model.codes
                else shared_clues(
                    situation, precedents[cause][0].episode(), math.log(cases / counts[cause])
                ),
                opposing=opposing,
            )
            for cause, (supporting, opposing) in zip(ranked, clues, strict=True)
        )
        return Diagnosis(
            scene=syllabus.scene.name,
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

    def prepare(self, scene: str) -> None:
        view = self._recaller.ask(checked(Question, {"scene": scene})).view
        for syllabus in (
            self._recaller.syllabus(view, each) for each in view.scenes if each.taught_causes
        ):
            self._recaller.statistics(syllabus)
            self.model(syllabus)

    def model(self, syllabus: Syllabus) -> SceneModel:
        def fit() -> SceneModel:
            from casegraph.learning.fitting.scene import fit_scene

            embedder = self._recaller.space.embedder
            statistics = self._recaller.statistics(syllabus)
            return fit_scene(
                syllabus.examples(), statistics, embedder.embed if embedder.is_model else None
            )

        return self._recaller.learned.get("diagnosis", syllabus, fit)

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
        best = [
            hit.part for hit in self._recaller.hits(confirmed, 1) or self._recaller.hits(asked, 1)
        ]
        chosen = tuple(scene for scene in scenes if best and best[0] in scene.parts)
        return replace(asked, view=replace(asked.view, scenes=chosen))


def _with_neighbours(
    model: SceneModel, learned: list[float], neighbours: Sequence[Hit], syllabus: Syllabus
) -> tuple[dict[str, float], float]:
    """Neighbours that the model has not learned vote for their own causes. Also returns their share of the vote."""
    probe, best, cases = (
        neighbours[0].probe,
        neighbours[0].score,
        sum(syllabus.scene.taught_causes.values()),
    )
    votes = [math.exp(probe.sharpness * (hit.score - best)) for hit in neighbours]
    # The other episodes vote too, each as an ordinary one would. That matters when the question tells none apart.
    ordinary = math.exp(probe.sharpness * (min(probe.whole.usual, neighbours[-1].score) - best))
    total = sum(votes) + (cases - len(votes)) * ordinary
    chances = {
        cause: _FAR_FROM_NEIGHBOURS * count / cases
        for cause, count in syllabus.scene.taught_causes.items()
    }
    late = [
        (str(hit.cause), vote / total)
        for hit, vote in zip(neighbours, votes, strict=True)
        if hit.cause not in model.codes or not syllabus.cut.holds(hit.part, hit.position)
    ]
    share = min(sum(vote for _, vote in late), 1.0)
    chances |= {
        cause: (1 - share) * chance + 1e-12
        for cause, chance in zip(model.causes, learned, strict=True)
    }
    for cause, vote in late:
        chances[cause] += vote
    return chances, share


def _among_passing(
    chances: dict[str, float], search: Search, counts: dict[str, int], incident: Incident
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


def _precedents(search: Search, causes: Sequence[str]) -> dict[str, list[Hit]]:
    found: dict[str, list[Hit]] = defaultdict(list)
    for hit in search.top_by_cause(causes, _PRECEDENTS):
        if len(cited := found[str(hit.cause)]) < _PRECEDENTS:
            cited.append(hit)
    return found


def _nearest(neighbours: Sequence[Hit]) -> float:
    """Where text matters, words like none of the neighbours' are unfamiliar whatever the conditions."""
    probe = neighbours[0].probe
    if probe.text_share < 0.2:
        return neighbours[0].closeness
    return min(
        neighbours[0].closeness,
        probe.text_aspect.closeness(max(hit.text for hit in neighbours)) + 0.1,
    )
