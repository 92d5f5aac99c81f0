"""Answers a question from the index."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.values import Clock, Conditions, microseconds
from casegraph.recall.filters import Filter
from casegraph.recall.index import Index, View
from casegraph.recall.learned import Learned, Syllabus
from casegraph.recall.precedents import Precedent, precedent
from casegraph.recall.questions import Question
from casegraph.recall.scene_index import SceneView
from casegraph.recall.scoring import prepare
from casegraph.recall.search import Hit, Recency, Scan, best_first
from casegraph.recall.statistics import SceneStatistics
from casegraph.recall.terms import conformed
from casegraph.recall.vector_space import EMBEDDER_KEY, VectorSpace, read_mark


@dataclass(frozen=True)
class Asked:
    """A question with its vector, and the memory as it stood when it was asked."""

    question: Question
    wanted: Filter
    vector: NDArray[np.float32]
    view: View

    def conditions_in(self, syllabus: Syllabus) -> Conditions:
        given = self.question.conditions
        return {name: given[name] for name in given if name not in syllabus.ignored} if syllabus.ignored else given


class Recaller:
    def __init__(self, index: Index, space: VectorSpace, learned: Learned, clock: Clock) -> None:
        self.space = space
        self.learned = learned
        self._index = index
        self._clock = clock

    def recall(self, question: Question) -> list[Precedent]:
        asked = self.ask(question)
        return [precedent(hit, asked.question.conditions) for hit in self.hits(asked, question.k)]

    def ask(self, question: Question) -> Asked:
        wanted = question.filter()
        view = self._index.view(question.scene)
        mark = read_mark(view.entries.get(EMBEDDER_KEY))
        self.space.check(mark)
        if view.scenes:
            kinds = view.scenes[0].kinds.union(*(scene.kinds for scene in view.scenes[1:]))
            wanted = wanted.for_kinds(kinds)
            conditions = {name: conformed(name, value, kinds) for name, value in question.conditions.items()}
            question = question.model_copy(update={"conditions": conditions})
        embeds = question.text and mark and view.scenes
        vector = self.space.embed([question.text], mark)[0] if embeds else np.zeros(0, np.float32)
        return Asked(question, wanted, vector, view)

    def hits(self, asked: Asked, k: int) -> list[Hit]:
        syllabuses = [self.syllabus(asked.view, scene) for scene in asked.view.scenes]
        return best_first(hit for each in syllabuses for scan in self.scans(asked, each) for hit in scan.top(k))[:k]

    def scans(self, asked: Asked, syllabus: Syllabus) -> list[Scan]:
        question, latin_only = asked.question, self.space.embedder.latin_only
        probe = prepare(
            question.text, asked.vector, latin_only, asked.conditions_in(syllabus), self.statistics(syllabus)
        )
        half_life = question.half_life and question.half_life / timedelta(microseconds=1)
        recency = Recency(microseconds(self._clock()), half_life) if half_life else None
        return [Scan(part, probe, asked.wanted, recency) for part in syllabus.scene.parts]

    def syllabus(self, view: View, scene: SceneView) -> Syllabus:
        mark = view.entries.get(EMBEDDER_KEY)
        ignored = read_curation(view.entries).ignored.get(scene.name, ())
        return self.learned.syllabus(scene, ignored, mark.body if mark else "")

    def statistics(self, syllabus: Syllabus) -> SceneStatistics:
        def fit() -> SceneStatistics:
            # SciPy is slow to import, and a cached model needs none of it.
            from casegraph.recall.weight_learning import fit_statistics

            return fit_statistics(syllabus.examples(), self.space.embedder.latin_only)

        return self.learned.get("similarity", syllabus, fit) if syllabus.cut.size else SceneStatistics()
