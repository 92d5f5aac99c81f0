"""Gathers what a diagnosis rests on: the scene, its model, its search and its lenders."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from casegraph.core.measuring import measured, note_lookup
from casegraph.core.names import name_key
from casegraph.core.values import Conditions
from casegraph.diagnosis.answer import Grounds, Searched, answer
from casegraph.diagnosis.belief import NOTHING_KNOWN
from casegraph.diagnosis.borrowing import OwnAnswer, with_borrowed
from casegraph.diagnosis.empty_checks import as_the_scene_knows
from casegraph.diagnosis.incident import Incident
from casegraph.diagnosis.judgement import HeadStart, Observed, first_look, head_start, judge
from casegraph.diagnosis.lenders import closeness_of, lenders_for
from casegraph.diagnosis.results import Diagnosis, Step
from casegraph.diagnosis.warnings import cannot_borrow, unlearned_scene
from casegraph.errors import InvalidInputError, StoreError, StoreUnavailableError
from casegraph.graph_model.empty_checks import said_to_be_empty, without
from casegraph.graph_model.renames import read_renames
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.scene_model import SceneModel
from casegraph.learning.model_files import Fitted
from casegraph.learning.models import Models
from casegraph.recall.recaller import Asked, Recaller
from casegraph.recall.setting import SceneSetting
from casegraph.telemetry.prometheus import TenantSources

Log = Callable[[str, object, Any, float], str]
"""Notes an operation, its question, what it used and when it began, and gives the query's id."""

_MOST_SCENES_NAMED = 20


class _Prepared(NamedTuple):
    """A diagnosis, as far as it can go without the vector."""

    incident: Incident
    asked: Asked
    situation: Observed
    scene: SceneView | None
    search_with: Callable[[Matrix], Search] | None
    """Both are None if there is no such scene."""
    fitted: Fitted[SceneModel] | None
    start: HeadStart | None
    """Both are None if none of its episodes teaches."""


class Diagnoser:
    def __init__(
        self,
        recaller: Recaller,
        models: Models,
        prometheus: TenantSources,
        cite: Callable[[Iterable[str]], None],
        log: Log,
        keep_if_first: Callable[[Incident, Diagnosis], None],
        advice: str,
    ) -> None:
        self._recaller = recaller
        self._models = models
        self._prometheus = prometheus
        self._cite = cite
        self._log = log
        self.keep_if_first = keep_if_first
        self._advice = advice

    def diagnose(self, question: Callable[[], Incident]) -> Diagnosis:
        """With the store down it abstains, and says why. Making the question may need it too."""
        began = time.perf_counter()
        try:
            with measured("episodic", "diagnose"):
                incident = question()
                found = self.unlogged(incident)
        except StoreUnavailableError as error:
            return Diagnosis(scene=None, degraded=True, reason=str(error), advice=self._advice)
        note_lookup("episodic", "diagnose", is_hit=not found.abstained)
        self.keep_if_first(incident, found)
        query_id = self._log("diagnose", (found.scene, incident.text), _used_by(found), began)
        return found.model_copy(update={"query_id": query_id})

    def unlogged(self, incident: Incident) -> Diagnosis:
        """All that needs no vector is done during embedding."""

        def if_scene_is_known(asked: Asked) -> _Prepared | Asked:
            return self._prepared(incident, asked) if len(asked.view.scenes) <= 1 else asked

        prepared, with_vector = self._recaller.ask_during(incident, if_scene_is_known)
        if isinstance(prepared, Asked):
            prepared = self._prepared(incident, self._in_one_scene(with_vector(prepared)))
        return self._finished(prepared, with_vector(prepared.asked).vector)

    def _prepared(self, incident: Incident, asked: Asked) -> _Prepared:
        scene = asked.view.scenes[0] if asked.view.scenes else None
        if scene:
            incident, asked = self._in_terms_of(scene, incident, asked)
        # First, because a fit of the model brings the search's statistics with it.
        fitted = (
            self._models.diagnosis(asked.view, scene) if scene and scene.taught_causes else None
        )
        incident, asked = _with_empty_checks(incident, asked, scene, fitted)
        situation = _observed(incident, asked, scene.name if scene else incident.scene or "")
        search_with = self._recaller.search_to_come(asked) if scene else None
        start = head_start(situation, fitted.model) if fitted else None
        return _Prepared(incident, asked, situation, scene, search_with, fitted, start)

    def _finished(self, prepared: _Prepared, vector: Matrix) -> Diagnosis:
        incident, asked, situation, scene, search_with, fitted, start = prepared
        situation = situation._replace(vector=vector)
        name = scene.name if scene else incident.scene
        grounds = Grounds(incident, name, asked.view.entries, situation, NOTHING_KNOWN)

        closeness = 0.0
        if scene and search_with:
            source = self._prometheus.find(scene.name)
            grounds.can_fetch_series = bool(source and source.series)
            search = search_with(vector)
            look = first_look(incident, situation, start, search) if start else None
            neighbours = look.neighbours if look else []
            grounds.own = Searched(scene, search, neighbours, fitted)
            if fitted and look and neighbours:
                grounds.judgement = judge(incident, situation, scene, fitted, search, look)
                grounds.prior = grounds.judgement.probabilities
                closeness = closeness_of(neighbours, search)
        if not scene or not scene.causes:
            grounds.warnings = self._about_the_scene(incident, exists=scene is not None)

        own = OwnAnswer(grounds.prior, scene.teachers.count if scene else 0, closeness)
        # A question that names no scene has already been put to them all.
        is_borrowing = incident.scene is not None and own.would_borrow
        found = self._with_borrowed(grounds, own) if is_borrowing else answer(grounds)
        if found.causes:
            self._cite(found.causes[0].precedents)
        return self._with_queries(found, incident)

    def _in_terms_of(
        self, scene: SceneView, incident: Incident, asked: Asked
    ) -> tuple[Incident, Asked]:
        """With the conditions' present names, and the results of looks as conditions."""
        incident = incident.in_present_names(scene.name, read_renames(asked.view.entries))
        results = _results_of_looks(incident, scene)
        if not results:
            return incident, asked
        incident = incident.model_copy(update={"conditions": incident.conditions | results})
        return incident, self._in_one_scene(self._recaller.ask(incident))

    def _with_queries(self, found: Diagnosis, incident: Incident) -> Diagnosis:
        """A check that the settings have a query for shows it, with this incident's labels."""
        source = self._prometheus.find(found.scene) if found.scene else None
        if source is None:
            return found

        def shown(step: Step) -> Step:
            if step.kind != "check":
                return step
            query = source.how_to_check(step.name, incident.conditions)
            return step.model_copy(update={"how": query, "attach": None}) if query else step

        steps = {
            "next_step": found.next_step and shown(found.next_step),
            "plan": tuple(map(shown, found.plan)),
        }
        return found.model_copy(update=steps)

    def _with_borrowed(self, grounds: Grounds, own: OwnAnswer) -> Diagnosis:
        """Trouble with another scene's files does not cost this one its own answer."""
        question = grounds.incident.model_copy(update={"conditions": grounds.situation.conditions})
        try:
            lenders = lenders_for(question, grounds.scene_name or "", self._recaller)
            prior, by_cause = with_borrowed(own, lenders)
            return answer(replace(grounds, prior=prior, lenders=by_cause))
        except StoreError as error:
            return answer(replace(grounds, warnings=(*grounds.warnings, cannot_borrow(error))))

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


def _results_of_looks(incident: Incident, scene: SceneView) -> Conditions:
    """The measurements of conditions that the scene knows and the incident lacks."""
    measured = {scene.kinds.spelling(name): each for name, each in incident.measurements().items()}
    given = {name_key(name) for name in incident.conditions}
    return {
        name: value
        for name, value in measured.items()
        if name in scene.kinds.confirmed_names and name_key(name) not in given
    }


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


def _observed(incident: Incident, asked: Asked, scene: str) -> Observed:
    setting = SceneSetting.of(scene, asked.view.entries)
    conditions = setting.without_ignored(asked.question.conditions)
    empty = tuple(name for name in incident.empty if name not in setting.ignored)
    return Observed(incident.text, asked.vector, conditions, empty)


def _used_by(diagnosis: Diagnosis) -> list[tuple[str, str, float]]:
    """Each episode that it cites, with a score."""
    used = []
    for cause in diagnosis.causes:
        used += [("episode", id, cause.probability) for id in cause.precedents]
    for lesson in diagnosis.lessons:
        used += [("episode", id, lesson.score) for id in lesson.episodes]
    used += [("episode", near.id, near.score) for near in diagnosis.precedents]
    if diagnosis.next_step:
        used += [("episode", id, diagnosis.next_step.chance) for id in diagnosis.next_step.episodes]
    return used
