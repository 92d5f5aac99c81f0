"""Answers a question from the index."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from casegraph.graph_model.values import Clock, microseconds
from casegraph.recall.filters import Filter
from casegraph.recall.index import Index, View
from casegraph.recall.precedents import Precedent, precedent
from casegraph.recall.questions import Question
from casegraph.recall.scene_index import SceneView
from casegraph.recall.scoring import prepare
from casegraph.recall.search import Hit, Recency, top_hits
from casegraph.recall.statistics import SceneStatistics, fit_statistics
from casegraph.recall.teaching import Cut, cut_of, examples
from casegraph.recall.terms import conformed
from casegraph.recall.vector_space import EMBEDDER_KEY, VectorSpace, read_mark


@dataclass(frozen=True)
class Asked:
    """A question with its vector, and the memory as it stood when it was asked."""

    question: Question
    wanted: Filter
    vector: NDArray[np.float32]
    view: View


class Recaller:
    def __init__(self, index: Index, space: VectorSpace, clock: Clock) -> None:
        self._index = index
        self._space = space
        self._clock = clock
        self._fitted: dict[str, tuple[Cut, SceneStatistics]] = {}

    def recall(self, question: Question) -> list[Precedent]:
        asked = self.ask(question)
        return [precedent(hit, asked.question.conditions) for hit in self.hits(asked, question.k)]

    def ask(self, question: Question) -> Asked:
        wanted = question.filter()
        view = self._index.view(question.scene)
        mark = read_mark(view.entries.get(EMBEDDER_KEY))
        self._space.check(mark)
        if view.scenes:
            kinds = view.scenes[0].kinds.union(*(scene.kinds for scene in view.scenes[1:]))
            wanted = wanted.for_kinds(kinds)
            conditions = {name: conformed(name, value, kinds) for name, value in question.conditions.items()}
            question = question.model_copy(update={"conditions": conditions})
        embeds = question.text and mark and view.scenes
        vector = self._space.embed([question.text], mark)[0] if embeds else np.zeros(0, np.float32)
        return Asked(question, wanted, vector, view)

    def hits(self, asked: Asked, k: int) -> list[Hit]:
        question, latin_only = asked.question, self._space.embedder.latin_only
        parts = []
        for scene in asked.view.scenes:
            probe = prepare(question.text, asked.vector, latin_only, question.conditions, self.statistics(scene))
            parts += [(part, probe) for part in scene.parts]
        half_life = question.half_life and question.half_life / timedelta(microseconds=1)
        return top_hits(parts, asked.wanted, k, Recency(microseconds(self._clock()), half_life) if half_life else None)

    def statistics(self, scene: SceneView) -> SceneStatistics:
        before, statistics = self._fitted.get(scene.name) or (Cut(), SceneStatistics())
        cut = cut_of(scene, before)
        if cut != before:
            statistics = fit_statistics(examples(scene, cut))
            self._fitted[scene.name] = cut, statistics
        return statistics
