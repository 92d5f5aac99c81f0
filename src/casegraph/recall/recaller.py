"""Answers a question from the index."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from casegraph.core.keys import id_key
from casegraph.core.values import Clock, microseconds
from casegraph.embedding.vector_space import (
    EMBEDDER_KEY,
    EmbedderId,
    VectorBy,
    VectorSpace,
    opening_vector,
    read_embedder_id,
)
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.hierarchy import causes_under
from casegraph.graph_model.models import Episode
from casegraph.graph_model.progress import ruled_out_in
from casegraph.graph_model.renames import Renames, read_renames
from casegraph.index.hits import RELEVANT, Hit, best_first
from casegraph.index.kinds import Kinds
from casegraph.index.query import Filter, Query, Recency
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.index.tenant import Index, View
from casegraph.recall.filters import in_terms_of
from casegraph.recall.focus import focusing
from casegraph.recall.past_failures import PastFailures, confirmed_failures
from casegraph.recall.precedents import Precedent, precedent
from casegraph.recall.questions import Question
from casegraph.recall.scoring import query_of
from casegraph.recall.setting import SceneSetting
from casegraph.recall.statistics import SceneStatistics

T = TypeVar("T")

_NEAREST = 10
"""The episodes among which `failed_precedents` counts, as the manual's rule variables say."""
_OPENINGS_REMEMBERED = 64
"""By judgement: a few pages of the inbox, and the incidents that agents are working on."""
_NO_VECTOR = np.zeros(0, np.float32)
_MICROSECOND = timedelta(microseconds=1)


class StatisticsSource(Protocol):
    def statistics(self, view: View) -> Sequence[SceneStatistics]:
        """What each of the view's scenes has learned about similarity."""


@dataclass(frozen=True)
class Asked:
    """A question with its vector, and the memory as it stood when it was asked."""

    question: Question
    wanted: Filter
    vector: NDArray[np.float32]
    view: View


WithVector = Callable[[Asked], Asked]
"""Puts a question's vector in the place of the zeros that stood for it."""


class _Weighed(NamedTuple):
    """A question, as one scene weighs it."""

    scene: SceneView
    statistics: SceneStatistics
    query: Query


def _vector_for(asked: Asked, vector_by: VectorBy) -> NDArray[np.float32]:
    embedder = read_embedder_id(asked.view.entries.get(EMBEDDER_KEY))
    return vector_by(embedder) if embedder and len(asked.vector) else _NO_VECTOR


def _best_of(searches: Sequence[Search], k: int) -> list[Hit]:
    return best_first(hit for search in searches for hit in search.top(k))[:k]


def _in_present_names(question: Question, view: View, renames: Renames) -> Question:
    """A former name that another of the view's scenes still holds is left to mean that one."""
    held = {name for scene in view.scenes for name in scene.names}

    def renamed(given: dict[str, Any]) -> dict[str, Any]:
        standing = {name: value for name, value in given.items() if name in held}
        others = {name: value for name, value in given.items() if name not in held}
        for scene in view.scenes:
            others = renames.of_conditions(scene.name, others)
        return others | standing

    where = question.where and renamed(dict(question.where))
    return question.model_copy(update={"conditions": renamed(question.conditions), "where": where})


class Recaller:
    def __init__(
        self, index: Index, space: VectorSpace, learned: StatisticsSource, clock: Clock
    ) -> None:
        self.index = index
        self._space = space
        self._learned = learned
        self._clock = clock

        @lru_cache(maxsize=_OPENINGS_REMEMBERED)
        def remembered_vector(text: str, maker: EmbedderId) -> NDArray[np.float32]:
            return np.asarray(space.embed([text], maker)[0])

        self._opening_vector = remembered_vector

    def recall(self, question: Question) -> list[Precedent]:
        """All that needs no vector is done during embedding. Focus and the scan need it.

        Focus ranks better, but it takes the cause to be a known one. So whatever judges how
        familiar an incident is, by a hit's closeness, must use `searches`, which has no focus.
        """

        def weigh() -> tuple[Asked, list[Callable[[NDArray[np.float32]], Query]]]:
            asked = self._without_vector(question)
            weighed = self._weighed(asked)
            return asked, [focusing(each.query, each.statistics.vocabulary) for each in weighed]

        (asked, focuses), vector_by = self._embed_during(question, weigh)
        vector = _vector_for(asked, vector_by)
        searches = [
            self._search(asked, scene, focus(vector))
            for scene, focus in zip(asked.view.scenes, focuses, strict=True)
        ]
        scenes = {scene.name: scene for scene in asked.view.scenes}
        return [
            precedent(hit, scenes[hit.scene].episode(hit.place), asked.question)
            for hit in _best_of(searches, question.k)
        ]

    def ask(self, question: Question) -> Asked:
        """The store is asked what has changed, and the conditions are read, during embedding."""
        asked, vector_by = self._embed_during(question, partial(self._without_vector, question))
        return replace(asked, vector=_vector_for(asked, vector_by))

    def ask_during(self, question: Question, work: Callable[[Asked], T]) -> tuple[T, WithVector]:
        """For a caller with more to do during embedding. `work` is given zeros for the vector."""
        result, vector_by = self._embed_during(
            question, lambda: work(self._without_vector(question))
        )

        def with_vector(asked: Asked) -> Asked:
            if asked.vector.any():
                return asked
            return replace(asked, vector=_vector_for(asked, vector_by))

        return result, with_vector

    def search_to_come(self, asked: Asked) -> Callable[[NDArray[np.float32]], Search]:
        """Weighs the question for the view's one scene. Given the vector, it makes the search."""
        ((scene, _, query),) = self._weighed(asked)
        return lambda vector: self._search(asked, scene, replace(query, vector=vector))

    def _embed_during(self, question: Question, work: Callable[[], T]) -> tuple[T, VectorBy]:
        if question.exclude:
            # An episode asks with the same opening after each of its steps.
            return work(), partial(self._opening_vector, question.text)
        return self._space.embed_during(question.text, work)

    def _without_vector(self, question: Question) -> Asked:
        """Where a vector is to come, zeros of its width stand in for it."""
        wanted = question.filter()
        view = self.index.view(question.scene)
        renames = read_renames(view.entries)
        if renames.conditions:
            question = _in_present_names(question, view, renames)
            wanted = question.filter()
        embedder = read_embedder_id(view.entries.get(EMBEDDER_KEY))
        self._space.check(embedder)
        if not view.scenes:
            return Asked(question, wanted, _NO_VECTOR, view)
        if wanted.clauses or question.conditions:
            kinds = Kinds.joined([scene.kinds for scene in view.scenes])
            wanted = in_terms_of(wanted, kinds)
            conditions = kinds.conditions(question.conditions)
            question = question.model_copy(update={"conditions": conditions})
        width = embedder.width if question.text and embedder else 0
        return Asked(question, wanted, np.zeros(width, np.float32), view)

    def hits(self, asked: Asked, k: int) -> list[Hit]:
        return _best_of(self.searches(asked), k)

    def searches(self, asked: Asked) -> list[Search]:
        """One for each of the view's scenes."""
        return [self._search(asked, each.scene, each.query) for each in self._weighed(asked)]

    def failed_precedents(self, episode: Episode, position: int, until: datetime) -> PastFailures:
        """In how many of the episode's nearest earlier ones the action at `position` failed."""
        decision, view = episode.decisions[position], self.index.view(episode.scene)
        if not view.scenes:
            return PastFailures()
        (scene,) = view.scenes
        names = read_curation(view.entries).action_names(scene.name)
        failures = scene.failures_of(decision.text, episode.id, names)
        curation = read_curation(view.entries)
        # The index knows nothing of merges, so it may hold a failure under another wording.
        if not failures and not curation.action_names(scene.name).aliases:
            return PastFailures()
        # The opening's vector is stored, so recording an outcome never needs the embedder.
        vector = _NO_VECTOR
        for listed in scene.find([id_key(episode.id)]):
            stored = scene.stored(listed.place)
            vector = opening_vector(stored, stored.episode())
        question = Question(text=episode.text, conditions=decision.conditions)
        earlier = Filter(until=until + _MICROSECOND, exclude=episode.id, late_steps=False)
        (search,) = self.searches(Asked(question, earlier, vector, view))
        similar = [hit for hit in search.top(_NEAREST) if hit.closeness >= RELEVANT]
        teaching = [hit for hit in search.top(_NEAREST, "teaching") if hit.closeness >= RELEVANT]
        name_of = partial(curation.action, scene.name)
        ruled_out = {curation.canonical(scene.name, cause) for cause in ruled_out_in(episode)}
        ruled_out |= {cause for group in ruled_out for cause in causes_under(group, scene.causes)}
        return PastFailures(
            similar=sum(hit.place in failures for hit in similar),
            confirmed=confirmed_failures(scene, teaching, decision.text, name_of, ruled_out),
        )

    def _weighed(self, asked: Asked) -> list[_Weighed]:
        question, view = asked.question, asked.view
        weighed = []
        for scene, learned in zip(view.scenes, self._learned.statistics(view), strict=True):
            setting = SceneSetting.of(scene.name, view.entries)
            conditions = setting.without_ignored(question.conditions)
            query = query_of(question.text, asked.vector, setting.latin_only, conditions, learned)
            weighed.append(_Weighed(scene, learned, query))
        return weighed

    def _search(self, asked: Asked, scene: SceneView, query: Query) -> Search:
        question = asked.question
        recency = None
        if question.half_life:
            recency = Recency(microseconds(self._clock()), question.half_life / _MICROSECOND)
        return scene.search(query, asked.wanted, recency)
