"""How the facts of one scene settle on a value. These are pure functions."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from casegraph.errors import InvalidInputError
from casegraph.facts.models import Fact, Policy

Judge = Callable[[Sequence[Fact]], Fact | None]
Judges = Mapping[str, tuple[Judge, float]]


class PolicyVerdict(NamedTuple):
    """Without winners it is an open conflict. `why` also says why each other fact lost."""

    winners: Sequence[Fact]
    why: str
    average: float | None = None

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
    if clash := unit_clash([fact.unit for fact in facts]):
        return PolicyVerdict((), clash)
    if len({fact.answer for fact in facts}) == 1:
        return PolicyVerdict(facts, "its sources agree")
    policies = (
        {asked}
        if asked
        else {fact.policy for fact in facts if fact.policy} or {"prefer_latest_version"}
    )
    if len(policies) > 1:
        return PolicyVerdict(
            (), f"its sources ask for different policies: {', '.join(sorted(policies))}"
        )
    if "weighted_average" in policies:
        return _average(facts)
    return _judged(facts, judges) if "domain_expert_voting" in policies else _latest(facts)


def unit_clash(units: Sequence[str | None]) -> str | None:
    named = sorted({unit for unit in units if unit})
    return f"the units clash: {', '.join(named)}" if len(named) > 1 else None


def _latest(facts: Sequence[Fact]) -> PolicyVerdict:
    newest = facts[0]
    if len({fact.answer for fact in facts if fact.valid_from == newest.valid_from}) > 1:
        return PolicyVerdict((), "sources give different values from the same moment")
    return PolicyVerdict(
        [fact for fact in facts if fact.answer == newest.answer],
        f"the latest version is from {newest.source}",
    )


def _average(facts: Sequence[Fact]) -> PolicyVerdict:
    if (
        any(type(fact.value) not in (int, float) for fact in facts)
        or len({fact.unit for fact in facts}) > 1
    ):
        return PolicyVerdict((), "a weighted average needs numbers in one unit")
    total = math.fsum(fact.confidence for fact in facts)
    if not total:
        return PolicyVerdict((), "a weighted average needs a confidence above 0")
    mean = math.fsum(fact.value * (fact.confidence / total) for fact in facts)
    why = f"it is the average of {len(facts)} values, weighted by confidence"
    return PolicyVerdict(
        sorted(facts, key=lambda fact: -fact.confidence), why, float(f"{mean:.15g}")
    )


def _judged(facts: Sequence[Fact], judges: Judges) -> PolicyVerdict:
    votes: dict[str, float] = defaultdict(float)
    voters: dict[str, list[str]] = defaultdict(list)
    for name, (judge, weight) in sorted(judges.items()):
        try:
            choice = judge(tuple(facts))
        except Exception as error:
            raise InvalidInputError(
                f"The judge {name!r} failed: {type(error).__name__}: {error}"
            ) from error
        if choice is None:
            continue
        if choice not in facts:
            raise InvalidInputError(
                f"The judge {name!r} must return one of the facts that it was given, or None."
            )
        votes[choice.answer] = round(votes[choice.answer] + weight, 9)
        voters[choice.answer].append(name)
    if not votes:
        return PolicyVerdict(
            (), "no judge voted" if judges else "no judge is registered for domain_expert_voting"
        )
    best, *rest = sorted(votes, key=lambda answer: -votes[answer])
    if rest and votes[rest[0]] == votes[best]:
        return PolicyVerdict((), "the judges are tied")
    return PolicyVerdict(
        [fact for fact in facts if fact.answer == best],
        f"the judges chose it: {', '.join(voters[best])}",
    )
