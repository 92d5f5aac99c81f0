"""The reflections of similar episodes, each told once."""

import math
import re
from collections.abc import Iterable

from casegraph.diagnosis.results import Lesson
from casegraph.graph_model.models import CONFIRMATION, Episode, Reflection
from casegraph.recall.hits import RELEVANT, Hit
from casegraph.recall.terms import action_name
from casegraph.reflection_rules.rule_set import RuleSet

CONSULTED = 30
_OFFERED = 10
_NUMBER = re.compile(r"(?<![\w-])-?\d[\d,]*(\.\d+)?(e[-+]?\d+)?")


def lessons_in(hits: Iterable[Hit], rules: RuleSet) -> tuple[Lesson, ...]:
    """`hits` come best first. Suggestions of one rule that differ only in their numbers are one lesson."""
    found: dict[tuple[str, str], tuple[Reflection, dict[str, float]]] = {}
    for hit in hits:
        if hit.closeness >= RELEVANT:
            for key, reflection in _reflections(hit).items():
                if rules.offers(reflection.rule_id, reflection.rule_version):
                    found.setdefault(key, (reflection, {}))[1][hit.id] = hit.score
    lessons = (
        Lesson(
            tag_type=reflection.tag_type,
            suggestion=reflection.suggestion,
            rule_id=reflection.rule_id,
            severity=reflection.severity,
            episodes=tuple(scores),
            score=max(scores.values()) * (1 + math.log(len(scores))),
        )
        for reflection, scores in found.values()
    )
    return tuple(
        sorted(lessons, key=lambda each: (-each.score, -each.severity, each.rule_id, each.suggestion))[:_OFFERED]
    )


def _reflections(hit: Hit) -> dict[tuple[str, str], Reflection]:
    memo = hit.part.segment.memo
    if (found := memo.get(hit.position)) is None:
        if len(memo) > 10_000:
            memo.clear()
        reflections = _standing(hit.episode())
        found = memo[hit.position] = {(r.rule_id, _NUMBER.sub("#", action_name(r.suggestion))): r for r in reflections}
    return dict(found)


def _standing(episode: Episode) -> list[Reflection]:
    """A check that came too early teaches nothing once the same action has been confirmed."""
    outcomes = (
        outcome
        for decision in episode.decisions
        for confirmed in [any(each.metric == CONFIRMATION and each.success for each in decision.outcomes)]
        for outcome in decision.outcomes
        if outcome.success or not (confirmed and outcome.metric == CONFIRMATION)
    )
    return [*(reflection for outcome in outcomes for reflection in outcome.reflections), *episode.reflections]
