"""How the facts of one scene settle on a value. These are pure functions."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from casegraph.core.values import is_number
from casegraph.errors import InvalidInputError
from casegraph.facts.models import Fact, Policy

Judge = Callable[[Sequence[Fact]], Fact | None]
WEIGHT_DECIMALS = 9
"""Sums of weights are rounded to this, so that 0.1 + 0.2 ties with 0.3."""


class WeightedJudge(NamedTuple):
    choose: Judge
    weight: float


Judges = Mapping[str, WeightedJudge]


class PolicyVerdict(NamedTuple):
    """Without winners it is an open conflict. `why` also says why each other fact lost."""

    winners: Sequence[Fact]
    why: str
    average: float | None = None
    is_disputed: bool = False
    """Whether the sources disagree, and nobody chose how to settle that."""

    @property
    def value(self) -> Any:
        return self.winners[0].value if self.average is None else self.average

    @property
    def unit(self) -> str | None:
        return next((fact.unit for fact in self.winners if fact.unit), None)

    @property
    def answer(self) -> str:
        return self.winners[0].model_copy(update={"value": self.value}).answer


def settle_scene(facts: Sequence[Fact], asked: Policy | None, judges: Judges) -> PolicyVerdict:
    """`facts` are equally trusted, and newest first."""
    if len(facts) == 1:
        return PolicyVerdict(facts, "it is the scene's only value")
    clash = unit_clash([fact.unit for fact in facts])
    if clash:
        return PolicyVerdict((), clash)
    if len({fact.answer for fact in facts}) == 1:
        return PolicyVerdict(facts, "its sources agree")
    policies = {asked} if asked else {fact.policy for fact in facts if fact.policy}
    if len(policies) > 1:
        names = ", ".join(sorted(policies))
        return PolicyVerdict((), f"its sources ask for different policies: {names}")
    if "weighted_average" in policies:
        return _average(facts)
    if "domain_expert_voting" in policies:
        return _judged(facts, judges)
    verdict = _latest(facts)
    return verdict._replace(is_disputed=bool(verdict.winners) and not policies)


def unit_clash(units: Sequence[str | None]) -> str | None:
    named = sorted({unit for unit in units if unit})
    return f"the units clash: {', '.join(named)}" if len(named) > 1 else None


def _latest(facts: Sequence[Fact]) -> PolicyVerdict:
    newest = facts[0]
    if len({fact.answer for fact in facts if fact.valid_from == newest.valid_from}) > 1:
        return PolicyVerdict((), "sources give different values from the same moment")
    winners = [fact for fact in facts if fact.answer == newest.answer]
    return PolicyVerdict(winners, f"the latest version is from {newest.source}")


def _average(facts: Sequence[Fact]) -> PolicyVerdict:
    are_numbers = all(is_number(fact.value) for fact in facts)
    if not are_numbers or len({fact.unit for fact in facts}) > 1:
        return PolicyVerdict((), "a weighted average needs numbers in one unit")
    total = math.fsum(fact.confidence for fact in facts)
    if not total:
        return PolicyVerdict((), "a weighted average needs a confidence above 0")
    mean = math.fsum(fact.value * (fact.confidence / total) for fact in facts)
    return PolicyVerdict(
        winners=sorted(facts, key=lambda fact: -fact.confidence),
        why=f"it is the average of {len(facts)} values, weighted by confidence",
        # Only the digits that a float holds exactly, so that no 0.30000000000000004 is shown.
        average=float(f"{mean:.{sys.float_info.dig}g}"),
    )


def _judged(facts: Sequence[Fact], judges: Judges) -> PolicyVerdict:
    if not judges:
        return PolicyVerdict((), "no judge is registered for domain_expert_voting")
    votes: dict[str, float] = defaultdict(float)
    voters: dict[str, list[str]] = defaultdict(list)
    for name, judge in sorted(judges.items()):
        choice = _choice_of(name, judge.choose, facts)
        if choice is not None:
            votes[choice.answer] = round(votes[choice.answer] + judge.weight, WEIGHT_DECIMALS)
            voters[choice.answer].append(name)
    if not votes:
        return PolicyVerdict((), "no judge voted")
    best, *rest = sorted(votes, key=lambda answer: -votes[answer])
    if any(votes[answer] == votes[best] for answer in rest):
        return PolicyVerdict((), "the judges are tied")
    winners = [fact for fact in facts if fact.answer == best]
    return PolicyVerdict(winners, f"the judges chose it: {', '.join(voters[best])}")


def _choice_of(name: str, judge: Judge, facts: Sequence[Fact]) -> Fact | None:
    try:
        choice = judge(tuple(facts))
    except Exception as error:
        raise InvalidInputError(
            f"The judge {name!r} failed: {type(error).__name__}: {error}"
        ) from error
    if choice is not None and choice not in facts:
        raise InvalidInputError(
            f"The judge {name!r} must return one of the facts that it was given, or None."
        )
    return choice
