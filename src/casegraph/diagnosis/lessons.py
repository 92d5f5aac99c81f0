"""The reflections of similar episodes that had a likely cause, each told once."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from casegraph.diagnosis.results import Lesson
from casegraph.diagnosis.teachings import Gist, Teaching, teachings_of
from casegraph.graph_model.models import Reflection
from casegraph.index.hits import CRITICAL, RELEVANT, Hit, best_first
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.reflection_rules.rule_set import parse_rules, rules_body
from casegraph.stores.store import Entry

POSSIBLE = 0.02
"""By judgement: below this probability a cause is as good as ruled out."""
_SHARE_OF_THE_LIKELIEST = 0.2
"""By judgement: the lessons of a cause that is less likely than this distract from the leader's."""
_CONSULTED = 30
"""Episodes. Enough for a lesson to be seen recurring, and few enough to read for each question."""
_CONSULTED_FOR_A_CAUSE = 5
"""Episodes, of each likely cause whose own nearest are looked for. By judgement."""
_LEADING_CAUSES = 3
"""By judgement: the most causes for which that is done."""
_OFFERED = 10
"""By judgement: as many as a diagnosis has causes by default."""
_MOST_FROM_ONE_UNCONFIRMED = 3
"""Whoever writes one open episode can draw any number of lessons from it."""


def lessons_in(
    scene: SceneView, search: Search, entries: Mapping[str, Entry], chances: Mapping[str, float]
) -> tuple[Lesson, ...]:
    """Confirmed lessons come first, and within each part the critical ones.

    `chances` are the final probabilities by cause, and empty if no cause can be named.
    An unconfirmed lesson never displaces a confirmed one, so a critical one gets an extra place.
    """
    reading = _Reading(scene, search, entries, _Belief(chances))
    confirmed = reading.confirmed()
    lessons = _ranked(confirmed.values(), confirmed=True)[:_OFFERED]
    room = _OFFERED - len(lessons)
    others = reading.unconfirmed(routine_too=room > 0)
    new = [recurrence for gist, recurrence in others.items() if gist not in confirmed]
    unconfirmed = list(_few_from_each(_ranked(new, confirmed=False)))[:_OFFERED]
    critical = sum(lesson.critical for lesson in unconfirmed)
    return (*lessons, *unconfirmed[: max(room, critical)])


def likely_causes(chances: Mapping[str, float]) -> list[str]:
    """Those within reach of the likeliest, best first."""
    least = max(POSSIBLE, _SHARE_OF_THE_LIKELIEST * max(chances.values(), default=0.0))
    likely = [cause for cause, chance in chances.items() if chance >= least]
    return sorted(likely, key=lambda cause: (-chances[cause], cause))


class _Belief:
    """An open episode has no cause, and with no chances no cause is preferred. Both weigh 1."""

    def __init__(self, chances: Mapping[str, float]) -> None:
        self._chances = chances
        self._best = max(chances.values(), default=0.0)
        self.likely = likely_causes(chances)

    def is_possible(self, cause: str | None) -> bool:
        return not self._chances or cause is None or self._chances.get(cause, 0) >= POSSIBLE

    def likelier_than(self, cause: str | None) -> list[str]:
        """The likely causes that are. An open episode's may be any, so for it they all are."""
        chance = self._chances.get(cause, 0.0) if cause else 0.0
        return [each for each in self.likely if self._chances[each] > chance]

    def weight(self, cause: str | None, reflection: Reflection) -> float:
        """Of a reflection from an episode of a possible cause. At 0 it is left out."""
        if not self._chances or cause is None:
            return 1.0
        # That it was once mistaken for the cause now believed is worth knowing, too.
        was_mistaken = reflection.values.get("proposed") in self.likely
        if cause in self.likely or was_mistaken or reflection.severity >= CRITICAL:
            return self._chances[cause] / self._best
        return 0.0


@dataclass
class _Recurrence:
    """A reflection in the words of the episode that counts most, and what each one counts."""

    reflection: Reflection
    cause: str | None
    scores: dict[str, float] = field(default_factory=dict)


class _Weighed(NamedTuple):
    teaching: Teaching
    hit: Hit
    score: float

    @property
    def warns_against(self) -> str | None:
        """The name of the action that failed, if it is a routine lesson about one."""
        drawn = self.teaching.drawn
        return drawn.failed_action if drawn.reflection.severity < CRITICAL else None


class _Reading:
    """One question's look through the episodes that have lessons."""

    def __init__(
        self, scene: SceneView, search: Search, entries: Mapping[str, Entry], belief: _Belief
    ) -> None:
        self._scene = scene
        self._search = search
        self._entries = entries
        self._rules = parse_rules(rules_body(entries))
        self._belief = belief
        self._critical: list[Hit] = []
        if scene.has_critical_lessons:
            self._critical = search.top(_CONSULTED, "critical lessons")
        self._fixes: dict[str, set[str]] = {cause: set() for cause in belief.likely}
        """What worked for each likely cause, in the confirmed episodes that have been read."""

    def confirmed(self) -> dict[Gist, _Recurrence]:
        nearest = self._search.top(_CONSULTED, "confirmed lessons")
        hits = [*nearest, *(hit for hit in self._critical if hit.cause)]
        if len(nearest) == _CONSULTED:
            # A failed fix changes the belief and not what is near, so these may all be beside it.
            hits += self._nearest_of_causes(but_for={hit.cause for hit in nearest})
        return self._lessons_of(hits, confirmed=True)

    def unconfirmed(self, *, routine_too: bool) -> dict[Gist, _Recurrence]:
        hits = list(self._critical)
        if routine_too:
            hits += self._search.top(_CONSULTED, "unconfirmed lessons")
        return self._lessons_of(hits, confirmed=False)

    def _lessons_of(self, hits: Iterable[Hit], *, confirmed: bool) -> dict[Gist, _Recurrence]:
        """That an action failed for another cause is no lesson, where it fixes a likelier one."""
        weighed = list(self._weighed(hits, confirmed=confirmed))
        sources = {each.hit.cause for each in weighed if each.warns_against}
        if any(self._belief.likelier_than(cause) for cause in sources):
            known = {cause for cause, fixes in self._fixes.items() if fixes}
            for hit in self._nearest_of_causes(but_for=known):
                self._read(hit, confirmed=True)
        spared = {
            cause: set().union(*(self._fixes[each] for each in self._belief.likelier_than(cause)))
            for cause in sources
        }
        return _recurring(
            each for each in weighed if each.warns_against not in spared.get(each.hit.cause, ())
        )

    def _weighed(self, hits: Iterable[Hit], *, confirmed: bool) -> Iterator[_Weighed]:
        for hit in best_first({hit.id: hit for hit in hits}.values()):
            if hit.closeness < RELEVANT or not self._belief.is_possible(hit.cause):
                continue
            for teaching in self._read(hit, confirmed=confirmed):
                weight = self._belief.weight(hit.cause, teaching.drawn.reflection)
                if weight and self._stands(teaching):
                    yield _Weighed(teaching, hit, weight * hit.score)

    def _read(self, hit: Hit, *, confirmed: bool) -> tuple[Teaching, ...]:
        teachings = teachings_of(self._scene, hit, self._entries, confirmed=confirmed)
        if confirmed and hit.cause in self._fixes:
            self._fixes[hit.cause] |= teachings.fixes
        return teachings.lessons

    def _stands(self, teaching: Teaching) -> bool:
        reflection = teaching.drawn.reflection
        version = reflection.rule_id, reflection.rule_version
        if teaching.drawn.overturned and self._rules.is_built_in(*version):
            return False
        return self._rules.offers(*version)

    def _nearest_of_causes(self, but_for: Collection[str | None]) -> list[Hit]:
        """The nearest episodes of the leading causes, whether or not they have lessons."""
        leading = self._belief.likely[:_LEADING_CAUSES]
        causes = [cause for cause in leading if cause not in but_for]
        if not causes:
            return []
        by_cause = self._search.top_by_cause(causes, _CONSULTED_FOR_A_CAUSE)
        return [hit for hits in by_cause.values() for hit in hits]


def _recurring(weighed: Iterable[_Weighed]) -> dict[Gist, _Recurrence]:
    """A lesson cites only episodes of one cause: the one for which it counts most."""
    found: dict[Gist, _Recurrence] = {}
    for teaching, hit, score in sorted(weighed, key=lambda each: -each.score):
        if teaching.gist not in found:
            found[teaching.gist] = _Recurrence(teaching.drawn.reflection, hit.cause)
        if found[teaching.gist].cause == hit.cause:
            found[teaching.gist].scores.setdefault(hit.id, score)
    return found


def _ranked(recurrences: Iterable[_Recurrence], *, confirmed: bool) -> list[Lesson]:
    lessons = [_lesson(each, confirmed=confirmed) for each in recurrences]
    lessons.sort(key=lambda each: (not each.critical, -each.score, each.rule_id, each.suggestion))
    return lessons


def _lesson(recurrence: _Recurrence, *, confirmed: bool) -> Lesson:
    reflection, scores = recurrence.reflection, recurrence.scores
    # Each further episode adds less than the one before, so nearness still counts.
    support = max(scores.values()) * (1 + math.log(len(scores)))
    return Lesson(
        tag_type=reflection.tag_type,
        suggestion=reflection.suggestion,
        rule_id=reflection.rule_id,
        severity=reflection.severity,
        episodes=tuple(scores),
        score=support * reflection.severity,
        cause=recurrence.cause,
        confirmed=confirmed,
    )


def _few_from_each(lessons: Iterable[Lesson]) -> Iterator[Lesson]:
    taken: Counter[str] = Counter()
    for lesson in lessons:
        nearest = lesson.episodes[0]
        taken[nearest] += 1
        if taken[nearest] <= _MOST_FROM_ONE_UNCONFIRMED:
            yield lesson
