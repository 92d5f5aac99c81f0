"""The reflections of similar episodes, each told once, and confirmed ones first."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from casegraph.core.instructions import takeover_in
from casegraph.core.terms import action_name
from casegraph.diagnosis.results import Lesson
from casegraph.graph_model.models import CONFIRMATION, Episode, Reflection
from casegraph.graph_model.trust import confirmed_part
from casegraph.index.hits import RELEVANT, Hit
from casegraph.index.scene import SceneView
from casegraph.index.search import Search
from casegraph.reflection_rules.rule_set import RuleSet

_CONSULTED = 30
"""Episodes. Enough for a lesson to be seen recurring, and few enough to read for each question."""
_OFFERED = 10
"""By judgement: as many as a diagnosis has causes by default."""
_MOST_FROM_ONE_UNCONFIRMED = 3
"""Whoever writes one open episode can draw any number of lessons from it."""
_LIKELY = 0.05
"""By judgement: below this probability a cause's lessons mislead more often than they help."""
_MOST_REMEMBERED = 10_000
"""Episodes, for all the scenes of a process together."""
_NUMBER = re.compile(r"(?<![\w-])-?\d[\d,]*(\.\d+)?(e[-+]?\d+)?")

Gist = tuple[str, str]
"""A rule's id, and its suggestion without the numbers. Reflections of one gist are one lesson."""

_remembered: dict[tuple[int, bool], dict[Gist, Reflection]] = {}
"""By the hash of a record, so that a question need not parse thirty episodes."""


@dataclass
class _Recurrence:
    """A reflection in the words of the nearest episode, and each citing episode's score."""

    reflection: Reflection
    scores: dict[str, float] = field(default_factory=dict)


def lessons_in(
    scene: SceneView, search: Search, rules: RuleSet, chances: Mapping[str, float]
) -> tuple[Lesson, ...]:
    """Unconfirmed lessons take only the places that confirmed ones leave.

    `chances` are the final probabilities by cause, and empty if no cause can be named.
    """
    confirmed = _recurring(scene, search, rules, chances, confirmed=True)
    lessons = _ranked(confirmed.values(), confirmed=True)
    if len(lessons) < _OFFERED:
        others = _recurring(scene, search, rules, chances, confirmed=False)
        new = [recurrence for gist, recurrence in others.items() if gist not in confirmed]
        lessons += _few_from_each(_ranked(new, confirmed=False))
    return tuple(lessons[:_OFFERED])


def _recurring(
    scene: SceneView,
    search: Search,
    rules: RuleSet,
    chances: Mapping[str, float],
    *,
    confirmed: bool,
) -> dict[Gist, _Recurrence]:
    found: dict[Gist, _Recurrence] = {}
    for hit in search.top(_CONSULTED, "confirmed lessons" if confirmed else "unconfirmed lessons"):
        if hit.closeness < RELEVANT:
            continue
        if chances and hit.cause and chances.get(hit.cause, 0) < _LIKELY:
            continue
        for gist, reflection in _reflections(scene, hit, confirmed).items():
            if rules.offers(reflection.rule_id, reflection.rule_version):
                found.setdefault(gist, _Recurrence(reflection)).scores[hit.id] = hit.score
    return found


def _ranked(recurrences: Iterable[_Recurrence], *, confirmed: bool) -> list[Lesson]:
    # Each further episode adds less than the one before, so nearness still counts.
    lessons = [
        Lesson(
            tag_type=each.reflection.tag_type,
            suggestion=each.reflection.suggestion,
            rule_id=each.reflection.rule_id,
            severity=each.reflection.severity,
            episodes=tuple(each.scores),
            score=max(each.scores.values()) * (1 + math.log(len(each.scores))),
            confirmed=confirmed,
        )
        for each in recurrences
    ]
    lessons.sort(key=lambda each: (-each.score, -each.severity, each.rule_id, each.suggestion))
    return lessons


def _few_from_each(lessons: Iterable[Lesson]) -> Iterator[Lesson]:
    taken: Counter[str] = Counter()
    for lesson in lessons:
        nearest = lesson.episodes[0]
        taken[nearest] += 1
        if taken[nearest] <= _MOST_FROM_ONE_UNCONFIRMED:
            yield lesson


def _reflections(scene: SceneView, hit: Hit, confirmed: bool) -> dict[Gist, Reflection]:
    """Those of the episode's confirmed part, or else all of them."""
    key = hit.revision, confirmed
    found = _remembered.get(key)
    if found is None:
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        whole = scene.episode(hit.place)
        episode = (confirmed_part(whole) or whole) if confirmed else whole
        found = {
            _gist(reflection): reflection
            for reflection in _standing(episode)
            if not _quotes_a_takeover(reflection, episode)
        }
        _remembered[key] = found
    return found


def _gist(reflection: Reflection) -> Gist:
    return reflection.rule_id, _NUMBER.sub("#", action_name(reflection.suggestion))


def _standing(episode: Episode) -> Iterator[Reflection]:
    """A check that came too early teaches nothing once the same action is seen to take effect."""
    for decision in episode.decisions:
        checks = [each for each in decision.outcomes if each.metric == CONFIRMATION]
        took_effect = any(check.success for check in checks)
        for outcome in decision.outcomes:
            was_too_early = took_effect and outcome.metric == CONFIRMATION and not outcome.success
            if not was_too_early:
                yield from outcome.reflections
    yield from episode.reflections


def _quotes_a_takeover(reflection: Reflection, episode: Episode) -> bool:
    """Whether a rule repeats stored words that try to command the reader. Its own words may."""
    if not takeover_in(reflection.suggestion):
        return False
    without_reflections: dict[str, Any] = {
        "reflections": True,
        "decisions": {"__all__": {"outcomes": {"__all__": {"reflections"}}}},
    }
    written = episode.with_added_conditions().model_dump_json(exclude=without_reflections)
    return takeover_in(written) is not None
