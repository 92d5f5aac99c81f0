"""Answers a question from the index."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from casegraph.core.values import Clock, Conditions, microseconds
from casegraph.embedding.embedders import DEFAULT_MODEL
from casegraph.embedding.vector_space import EMBEDDER_KEY, VectorSpace, read_embedder_id
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.models import Episode
from casegraph.index.filtering import Filter
from casegraph.index.hits import RELEVANT, Hit, Recency, Search, best_first
from casegraph.index.kinds import Kinds
from casegraph.index.plain_search import PlainSearch
from casegraph.index.scene import SceneView
from casegraph.index.scoring import prepare
from casegraph.index.segment import failure_key
from casegraph.index.tenant import Index, View
from casegraph.learning.models import Learned, Syllabus
from casegraph.learning.training_set import opening_vector
from casegraph.recall.precedents import Precedent, precedent
from casegraph.recall.questions import Question
from casegraph.recall.statistics import SceneStatistics

_NEAREST = 10
LARGE_SCENE = 10_000


@dataclass(frozen=True)
class Asked:
    """A question with its vector, and the memory as it stood when it was asked."""

    question: Question
    wanted: Filter
    vector: NDArray[np.float32]
    view: View

    def conditions_in(self, syllabus: Syllabus) -> Conditions:
        given = self.question.conditions
        return (
            {name: given[name] for name in given if name not in syllabus.ignored}
            if syllabus.ignored
            else given
        )


class Recaller:
    def __init__(self, index: Index, space: VectorSpace, learned: Learned, clock: Clock) -> None:
        self.space = space
        self.learned = learned
        self.index = index
        self._clock = clock

    def recall(self, question: Question) -> list[Precedent]:
        asked = self.ask(question)
        conditions = asked.question.conditions
        hits = self.hits(asked, question.k)
        return [precedent(hit, conditions, confirmed_only=question.confirmed) for hit in hits]

    def ask(self, question: Question) -> Asked:
        wanted = question.filter()
        view = self.index.view(question.scene)
        mark = read_embedder_id(view.entries.get(EMBEDDER_KEY))
        self.space.check(mark)
        if view.scenes:
            kinds = Kinds.joined([scene.kinds for scene in view.scenes])
            wanted = wanted.for_kinds(kinds)
            conditions = kinds.conditions(question.conditions)
            question = question.model_copy(update={"conditions": conditions})
        embeds = question.text and mark and view.scenes
        vector = self.space.embed([question.text], mark)[0] if embeds else np.zeros(0, np.float32)
        return Asked(question, wanted, vector, view)

    def hits(self, asked: Asked, k: int) -> list[Hit]:
        syllabuses = [self.syllabus(asked.view, scene) for scene in asked.view.scenes]
        return best_first(hit for each in syllabuses for hit in self.search(asked, each).top(k))[:k]

    def failed_precedents(self, episode: Episode, position: int, until: datetime) -> int:
        """In how many of the episode's nearest earlier ones the action at `position` failed."""
        decision, view = episode.decisions[position], self.index.view(episode.scene)
        key = failure_key(decision.text)
        parts = [part.without([episode.id]) for scene in view.scenes for part in scene.parts]
        if not any(part.alive[part.segment.catalog.links.holding(key)].any() for part in parts):
            return 0
        # The opening's vector is stored, so recording an outcome never needs the embedder.
        found = (
            part.segment.stored(at)
            for part in view.scenes[0].parts
            if (at := part.position(episode.id)) is not None
        )
        vector = next(
            (opening_vector(stored, stored.episode()) for stored in found), np.zeros(0, np.float32)
        )
        question = Question(text=episode.text, conditions=decision.conditions)
        just_after = until + timedelta(microseconds=1)
        earlier = Filter(until=just_after, exclude=episode.id, late_steps=False)
        hits = self.hits(Asked(question, earlier, vector, view), _NEAREST)
        failed = (
            hit for hit in hits if hit.position in hit.part.segment.catalog.links.holding(key)
        )
        return sum(hit.closeness >= RELEVANT for hit in failed)

    def search(self, asked: Asked, syllabus: Syllabus) -> Search:
        question, latin_only = asked.question, _latin_only(syllabus)
        probe = prepare(
            question.text,
            asked.vector,
            latin_only,
            asked.conditions_in(syllabus),
            self.statistics(syllabus),
        )
        half_life = question.half_life and question.half_life / timedelta(microseconds=1)
        recency = Recency(microseconds(self._clock()), half_life) if half_life else None
        # The two round differently in the last bits, so the choice depends on nothing but the scene's data.
        if sum(part.count for part in syllabus.scene.parts) < LARGE_SCENE:
            return PlainSearch(syllabus.scene.parts, probe, asked.wanted, recency)
        from casegraph.index.kernels.search import CompiledSearch

        return CompiledSearch(syllabus.scene.parts, probe, asked.wanted, recency)

    def syllabus(self, view: View, scene: SceneView) -> Syllabus:
        mark = read_embedder_id(view.entries.get(EMBEDDER_KEY))
        ignored = read_curation(view.entries).ignored.get(scene.name, ())
        return self.learned.syllabus(scene, ignored, mark.fingerprint if mark else "")

    def statistics(self, syllabus: Syllabus) -> SceneStatistics:
        def fit() -> SceneStatistics:
            # SciPy is slow to import, and a cached model needs none of it.
            from casegraph.learning.similarity import fit_statistics

            return fit_statistics(syllabus.examples(), _latin_only(syllabus))

        return (
            self.learned.get("similarity", syllabus, fit)
            if syllabus.cut.size
            else SceneStatistics()
        )


def _latin_only(syllabus: Syllabus) -> bool:
    """By the stored vectors' embedder, since a process that only records may have been given another."""
    return syllabus.embedder.startswith(f"{DEFAULT_MODEL}/")
