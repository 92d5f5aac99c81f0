"""How a check may turn out, and which cause would then lead.

Each outcome has a typical value, which the model is asked about as if it had been recorded. So what
is stated is what the next diagnosis will say. Every constant here is by judgement.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from casegraph.core.values import ConditionValue
from casegraph.learning.model.carrying_over import After
from casegraph.learning.model.checks import Check, Offer
from casegraph.learning.model.features import Matrix
from casegraph.learning.results import CheckResult, NextCheck

_RARE_RESULT = 0.02
"""A result with a smaller chance is not told."""
_CLEAR_LEAD = 1.15
"""A leader's probability over the next cause's. Nearer than this, they may well change places."""


class Outcome(NamedTuple):
    """One way that a check may turn out."""

    condition: str
    value: ConditionValue | None
    """A typical one, or None for nothing found."""
    chance: float
    result: Any
    """All the values that it stands for, as in `CheckResult`."""


def outcomes_of(offer: Offer, most: int) -> list[Outcome]:
    """In the order in which they are told. Beside finding nothing, there are at most `most`."""
    check = offer.check
    joint = offer.joint[:, :-1] if check.may_be_empty else offer.joint
    chances = joint.sum(axis=0).tolist()
    if check.kind == "number":
        outcomes = _ranges(check, chances, _cuts_to_keep(joint, most - 1))
    elif check.kind == "word":
        outcomes = _words(check, chances, most)
    else:
        (tag,) = check.marks
        has_it, lacks_it = chances
        outcomes = [
            Outcome(check.condition, [tag], has_it, {"has": tag}),
            Outcome(check.condition, [], lacks_it, {"lacks": tag}),
        ]
    if check.may_be_empty:
        outcomes.append(Outcome(check.condition, None, float(offer.joint[:, -1].sum()), None))
    return outcomes


def _words(check: Check, chances: Sequence[float], most: int) -> list[Outcome]:
    """The likeliest. "Any other word", whose chance comes last, is not told."""
    likeliest = sorted(range(len(check.marks)), key=lambda at: -chances[at])[:most]
    return [
        Outcome(check.condition, check.marks[at], chances[at], check.marks[at])
        for at in sorted(likeliest)
        if chances[at] >= _RARE_RESULT
    ]


def _cuts_to_keep(joint: Matrix, most: int) -> list[int]:
    """The ranges that start where the profile's verdict changes most, in order."""
    given_range = joint / joint.sum(axis=0)
    leaders = given_range.argmax(axis=0)
    distance = np.abs(given_range[:, 1:] - given_range[:, :-1]).max(axis=0)
    change = distance + (leaders[1:] != leaders[:-1])
    return sorted((np.argsort(-change, kind="stable")[:most] + 1).tolist())


def _ranges(check: Check, chances: Sequence[float], cuts: Sequence[int]) -> list[Outcome]:
    lowest, highest = check.ends
    starts = [lowest, *check.marks]
    outcomes = []
    for first, stop in pairwise([0, *cuts, len(chances)]):
        end = {"lt": starts[stop]} if stop < len(starts) else {"lte": highest}
        typical = check.typical[(first + stop - 1) // 2]
        bounds = {"gte": starts[first], **end}
        outcomes.append(Outcome(check.condition, typical, sum(chances[first:stop]), bounds))
    return outcomes


class Forecast(NamedTuple):
    """What a diagnosis would say after an outcome."""

    outcome: Outcome
    cause: str | None
    """None if no cause would clearly lead."""
    probability: float


def forecasts_of(
    outcomes: Sequence[Outcome], causes: Sequence[str], after: After
) -> list[Forecast]:
    in_order = np.sort(after.probabilities, axis=1)
    best, second = in_order[:, -1], in_order[:, -2]
    leaders = after.probabilities.argmax(axis=1)
    are_clear = (best > _CLEAR_LEAD * second) & (leaders == after.after_a_swing.argmax(axis=1))
    are_clear &= after.is_firm[np.arange(len(leaders)), leaders]
    named = [
        causes[at] if is_clear else None for at, is_clear in zip(leaders, are_clear, strict=True)
    ]
    return list(map(Forecast, outcomes, named, best.tolist()))


def next_check(offer: Offer, forecasts: Sequence[Forecast]) -> NextCheck:
    """`forecasts` may be those of other checks too."""
    condition = offer.check.condition
    its_own = [each for each in forecasts if each.outcome.condition == condition]
    results = _stated(offer.check, its_own)
    return NextCheck(condition=condition, bits=offer.bits, cost=offer.cost, results=results)


def _stated(check: Check, forecasts: Sequence[Forecast]) -> tuple[CheckResult, ...]:
    """Neighbouring ranges that point to one cause are told as one."""
    results = []
    for run in _told_together(check, forecasts):
        first, last = run[0], run[-1]
        chance = sum(each.outcome.chance for each in run)
        if first.cause is None or chance < _RARE_RESULT:
            continue
        result = last.outcome.result
        if len(run) > 1:
            result = {**result, "gte": first.outcome.result["gte"]}
        if check.may_be_empty and check.ends and result == _whole_range(check):
            # All that matters is whether a number is found.
            result = {}
        probability = sum(each.outcome.chance * each.probability for each in run) / chance
        results.append(
            CheckResult(result=result, chance=chance, cause=first.cause, probability=probability)
        )
    return tuple(results)


def _whole_range(check: Check) -> dict[str, float]:
    lowest, highest = check.ends
    return {"gte": lowest, "lte": highest}


def _told_together(check: Check, forecasts: Sequence[Forecast]) -> list[list[Forecast]]:
    if check.kind != "number":
        return [[each] for each in forecasts]
    runs = groupby(forecasts, key=lambda each: (each.cause, each.outcome.value is None))
    return [list(run) for _, run in runs]
