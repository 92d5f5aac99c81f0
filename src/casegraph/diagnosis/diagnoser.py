"""Ranks causes by their precedents."""

from collections import defaultdict
from dataclasses import replace

from casegraph.diagnosis.actions import actions_in
from casegraph.diagnosis.results import Diagnosis, LikelyCause
from casegraph.errors import InvalidInputError
from casegraph.recall.questions import Question
from casegraph.recall.recaller import Asked, Recaller
from casegraph.recall.search import Hit

_VOTERS = 15
_SHARPNESS = 8


class Diagnoser:
    def __init__(self, recaller: Recaller) -> None:
        self._recaller = recaller

    def diagnose(self, question: Question) -> Diagnosis:
        asked = self._recaller.ask(question)
        asked = self._in_one_scene(asked)
        names = [scene.name for scene in asked.view.scenes]
        votes: dict[str, list[Hit]] = defaultdict(list)
        for hit in self._recaller.hits(asked, _VOTERS):
            votes[hit.segment.catalog.causes[hit.segment.catalog.cause[hit.position]]].append(hit)
        weights = {cause: sum((hit.score + 1e-9) ** _SHARPNESS for hit in hits) for cause, hits in votes.items()}
        causes = [
            LikelyCause(
                cause=cause,
                probability=weights[cause] / sum(weights.values()),
                precedents=tuple(hit.id for hit in votes[cause]),
                actions=actions_in(hit.segment.stored(hit.position).episode() for hit in votes[cause]),
            )
            for cause in sorted(votes, key=lambda cause: (-weights[cause], cause))[: question.k]
        ]
        return Diagnosis(scene=names[0] if names else question.scene, causes=tuple(causes), abstained=not causes)

    def _in_one_scene(self, asked: Asked) -> Asked:
        """Causes belong to a scene. A question that names none is taken to be about that of its best precedent."""
        scenes = asked.view.scenes
        if len(scenes) <= 1:
            return asked
        if not asked.question.text and not asked.question.conditions:
            raise InvalidInputError(f"Name a scene: {', '.join(scene.name for scene in scenes[:20])}.")
        best = {hit.segment.stored(hit.position).scene for hit in self._recaller.hits(asked, 1)}
        return replace(asked, view=replace(asked.view, scenes=tuple(scene for scene in scenes if scene.name in best)))
