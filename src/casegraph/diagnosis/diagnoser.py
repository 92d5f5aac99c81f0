"""From an incident to its likely causes, with the precedents and lessons behind them."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from casegraph.core.names import name_key
from casegraph.core.values import Conditions
from casegraph.diagnosis.borrowing import OwnAnswer, with_borrowed
from casegraph.diagnosis.empty_checks import as_the_scene_knows
from casegraph.diagnosis.fixes import Fixes, fixes_of
from casegraph.diagnosis.incident import Incident
from casegraph.diagnosis.lenders import closeness_of, lenders_for
from casegraph.diagnosis.lessons import lessons_in
from casegraph.diagnosis.results import Diagnosis, LikelyCause
from casegraph.diagnosis.unfamiliarity import NOTHING_ASKED, strangeness_of
from casegraph.diagnosis.votes import NEIGHBOURS, PRECEDENTS, with_neighbours
from casegraph.diagnosis.warnings import cannot_borrow, unlearned_scene, unusable_conditions
from casegraph.errors import InvalidInputError, StoreError, StoreUnavailableError
from casegraph.graph_model.empty_checks import said_to_be_empty, without
from casegraph.index.hits import Hit
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.learning.model.clues import Sides, shared_clues
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.novelty import ABSTAINING_NOVELTY, novelty_of, unseen_share
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model_files import Fitted
from casegraph.learning.models import Models
from casegraph.recall.recaller import Asked, Recaller
from casegraph.recall.setting import SceneSetting
from casegraph.reflection_rules.rule_set import parse_rules, rules_body

Log = Callable[[str, object, Any, float], str]
"""Notes an operation, its question, what it used and when it began, and gives the query's id."""

_ENOUGH_TO_CALIBRATE = 30
"""Held-out examples. By judgement: it is the usual rule of thumb for a small sample."""
_MOST_SCENES_NAMED = 20


class _Situation(NamedTuple):
    text: str
    vector: Matrix
    conditions: Conditions
    empty: tuple[str, ...]


class Diagnoser:
    def __init__(
        self,
        recaller: Recaller,
        models: Models,
        cite: Callable[[Iterable[str]], None],
        log: Log,
        advice: str,
    ) -> None:
        self._recaller = recaller
        self._models = models
        self._cite = cite
        self._log = log
        self._advice = advice

    def diagnose(self, question: Callable[[], Incident]) -> Diagnosis:
        """With the store down it abstains, and says why. Making the question may need it too."""
        began = time.perf_counter()
        try:
            incident = question()
            found = self.unlogged(incident)
        except StoreUnavailableError as error:
            return Diagnosis(scene=None, degraded=True, reason=str(error), advice=self._advice)
        query_id = self._log("diagnose", (found.scene, incident.text), _used_by(found), began)
        return found.model_copy(update={"query_id": query_id})

    def unlogged(self, incident: Incident) -> Diagnosis:
        asked = self._in_one_scene(self._recaller.ask(incident))
        scene = asked.view.scenes[0] if asked.view.scenes else None
        # First, because a fit of the model brings the search's statistics with it.
        fitted = (
            self._models.diagnosis(asked.view, scene) if scene and scene.taught_causes else None
        )
        incident, asked = _with_empty_checks(incident, asked, scene, fitted)
        own = self._own_answer(incident, asked, fitted)
        found = own.diagnosis
        # A question that names no scene has already been put to them all.
        if incident.scene is not None and own.would_borrow:
            found = self._with_borrowed(incident, found.scene or incident.scene, asked, own)
        if found.causes:
            self._cite(found.causes[0].precedents)
        return found

    def _own_answer(
        self, incident: Incident, asked: Asked, fitted: Fitted[SceneModel] | None
    ) -> OwnAnswer:
        if not asked.view.scenes:
            warnings = self._about_the_scene(incident, exists=False)
            return OwnAnswer(Diagnosis(scene=incident.scene, warnings=warnings))
        (scene,) = asked.view.scenes
        (search,) = self._recaller.searches(asked)
        neighbours = search.top(NEIGHBOURS, "teaching")
        rules = parse_rules(rules_body(asked.view.entries))
        if not fitted or not neighbours:
            warnings = () if scene.causes else self._about_the_scene(incident, exists=True)
            lessons = lessons_in(scene, search, rules, {})
            found = Diagnosis(scene=scene.name, lessons=lessons, warnings=warnings)
            return OwnAnswer(found, scene.teachers.count)

        setting = SceneSetting.of(scene.name, asked.view.entries)
        conditions = setting.without_ignored(asked.question.conditions)
        empty = tuple(name for name in incident.empty if name not in setting.ignored)
        situation = _Situation(incident.text, asked.vector, conditions, empty)
        fixes = fixes_of(scene, asked.view.entries, conditions, incident.exclude)
        found = _judged(incident, situation, scene, fitted, search, neighbours, fixes)
        chances = {each.cause: each.probability for each in found.causes}
        found = found.model_copy(update={"lessons": lessons_in(scene, search, rules, chances)})
        return OwnAnswer(found, scene.teachers.count, closeness_of(neighbours, search))

    def _with_borrowed(
        self, incident: Incident, scene: str, asked: Asked, own: OwnAnswer
    ) -> Diagnosis:
        """Trouble with another scene's files does not cost this one its own answer."""
        setting = SceneSetting.of(scene, asked.view.entries)
        conditions = setting.without_ignored(asked.question.conditions)
        question = incident.model_copy(update={"conditions": conditions})
        situation = _Situation(incident.text, asked.vector, conditions, incident.empty)
        try:
            lenders = lenders_for(question, scene, self._recaller)
            return with_borrowed(own, lenders, situation, incident.k)
        except StoreError as error:
            warnings = (*own.diagnosis.warnings, cannot_borrow(error))
            return own.diagnosis.model_copy(update={"warnings": warnings})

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
        """A question that names no scene is taken to be about that of its best precedent."""
        scenes = asked.view.scenes
        if len(scenes) <= 1:
            return asked
        if not asked.question.text and not asked.question.conditions:
            names = ", ".join(scene.name for scene in scenes[:_MOST_SCENES_NAMED])
            raise InvalidInputError(f"Name a scene: {names}.")
        confirmed = replace(asked, wanted=replace(asked.wanted, confirmed=True))
        best = self._recaller.hits(confirmed, 1) or self._recaller.hits(asked, 1)
        chosen = tuple(scene for scene in scenes if best and scene.name == best[0].scene)
        return replace(asked, view=replace(asked.view, scenes=chosen))


def _with_empty_checks(
    incident: Incident, asked: Asked, scene: SceneView | None, fitted: Fitted[SceneModel] | None
) -> tuple[Incident, Asked]:
    """Both, with each "nothing found" as the scene knows it: an empty check, or a value."""
    if not incident.empty and not said_to_be_empty(incident.conditions):
        return incident, asked
    learned = frozenset(fitted.model.may_be_empty) if fitted else frozenset()
    conditions, empty = as_the_scene_knows(
        asked.question.conditions, incident.empty, scene, learned
    )
    question = asked.question.model_copy(update={"conditions": conditions})
    # Warnings quote the caller's own spellings.
    said = said_to_be_empty(incident.conditions)
    now_empty = {name_key(name) for name in empty}
    as_given = without(incident.conditions, (name for name in said if name_key(name) in now_empty))
    incident = incident.model_copy(update={"conditions": as_given, "empty": empty})
    return incident, replace(asked, question=question)


def _judged(
    incident: Incident,
    situation: _Situation,
    scene: SceneView,
    fitted: Fitted[SceneModel],
    search: Search,
    neighbours: Sequence[Hit],
    fixes: Fixes,
) -> Diagnosis:
    model, counts = fitted.model, scene.taught_causes
    belief = model.believe(situation)
    believed = dict(zip(model.causes, belief.probabilities.tolist(), strict=True))
    chances, unlearned = with_neighbours(believed, fitted.taught, neighbours, search.query, counts)
    if incident.where or incident.exclude:
        chances = _among_passing(chances, search, counts, incident)
    ranked = sorted(chances, key=lambda cause: (-chances[cause], cause))[: incident.k]
    precedents = search.top_by_cause(ranked, PRECEDENTS)

    strange = NOTHING_ASKED
    if situation.text or situation.conditions:
        leading = precedents[ranked[0]][0]
        strange = strangeness_of(model, belief, unlearned, leading, neighbours, search.query)
    novelty = novelty_of(strange)
    cases = sum(counts.values())
    unseen = unseen_share(strange, cases, seen_once=list(counts.values()).count(1))
    scale = (1 - unseen) / sum(chances.values())

    causes = []
    for cause, sides in zip(ranked, model.explain(situation, belief, ranked), strict=True):
        hits = precedents[cause]
        if cause not in model.codes:
            # As if no other cause had what the incident shares with this one.
            weight = math.log(cases / counts[cause])
            sides = Sides(shared_clues(situation, scene.episode(hits[0].place), weight))
        likely = LikelyCause(
            cause=cause,
            probability=chances[cause] * scale,
            precedents=tuple(hit.id for hit in hits),
            actions=fixes.actions(cause),
            supporting=sides.supporting,
            opposing=sides.opposing,
        )
        causes.append(likely)

    costs = {scene.kinds.spelling(name): cost for name, cost in incident.costs.items()}
    learned = frozenset(model.may_be_empty) if situation.empty else frozenset()
    return Diagnosis(
        scene=scene.name,
        causes=tuple(causes),
        abstained=novelty >= ABSTAINING_NOVELTY,
        novelty=novelty,
        unseen=unseen,
        calibrated=model.validated >= _ENOUGH_TO_CALIBRATE,
        next_checks=model.next_checks(situation, belief, chances, costs),
        warnings=unusable_conditions(
            incident.conditions, incident.costs, scene.kinds, situation.empty, learned
        ),
    )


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


def _used_by(diagnosis: Diagnosis) -> list[tuple[str, str, float]]:
    """Each episode that it cites, with a score."""
    used = []
    for cause in diagnosis.causes:
        used += [("episode", id, cause.probability) for id in cause.precedents]
    for lesson in diagnosis.lessons:
        used += [("episode", id, lesson.score) for id in lesson.episodes]
    return used
