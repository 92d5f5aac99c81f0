"""The results of checks that may be worth stating, and the values at which each is tried.

The profile's table is quick and rough, so it only proposes them. The whole model then has the last
word, in `check_results`. Every constant here is by judgement.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np

from casegraph.core.values import ConditionValue
from casegraph.learning.model.checks import Check, Offer
from casegraph.learning.model.features import Matrix

RARE_RESULT = 0.02
"""A result with a smaller chance is not told."""
_PROMISING_LEAD = 1.5
"""A leader's chance over the next cause's, in the table. A nearer one is not worth trying."""
_SAFE_LEAD = 4
"""With less, the lead may be lost before a range's last example, so a result stops halfway."""


class Outcome(NamedTuple):
    """One value that a check may find."""

    condition: str
    value: ConditionValue | None
    """None for nothing found."""
    chance_below: float = 0.0
    """For a number, the chance of a lower one."""
    chance_up_to: float = 0.0
    """For a number, the chance of it or a lower one."""


class Candidate(NamedTuple):
    """A result that is stated as far as its outcomes agree."""

    check: Check
    result: Any
    """As in `CheckResult`."""
    chance: float
    outcomes: Sequence[Outcome]
    """A range's are its two ends and some values between, in order."""


def candidates_of(offers: Sequence[Offer], most_outcomes: int) -> list[Candidate]:
    """In the order in which they are told. The first checks' likeliest results are served first."""
    chosen: list[Candidate] = []
    left = most_outcomes
    for offer in offers:
        if not left:
            break
        proposed = [each for each in _proposed(offer) if each.chance >= RARE_RESULT]
        kept = []
        for at in sorted(range(len(proposed)), key=lambda at: -proposed[at].chance):
            if len(proposed[at].outcomes) <= left:
                left -= len(proposed[at].outcomes)
                kept.append(at)
        chosen += [proposed[at] for at in sorted(kept)]
    return chosen


def _proposed(offer: Offer) -> Iterator[Candidate]:
    check = offer.check
    joint = offer.joint[:, :-1] if check.may_be_empty else offer.joint
    chances = joint.sum(axis=0).tolist()

    def tried_at(values: Sequence[Any], result: Any, chance: float) -> Candidate:
        return Candidate(check, result, chance, [Outcome(check.condition, each) for each in values])

    if check.kind == "word":
        # "Any other word", whose chance comes last, is not told.
        for word, chance in zip(check.marks, chances, strict=False):
            yield tried_at([word], word, chance)
    elif check.kind == "tag":
        (tag,) = check.marks
        has_it, lacks_it = chances
        if check.lists_with:
            yield tried_at([[tag], *map(list, check.lists_with)], {"has": tag}, has_it)
        if check.lists_without:
            yield tried_at([[], *map(list, check.lists_without)], {"lacks": tag}, lacks_it)
    elif check.marks:
        yield from _ranges(check, joint, chances)
    else:
        # The number never varies, so all that matters is whether it is found.
        yield tried_at(check.typical, {}, sum(chances))
    if check.may_be_empty:
        yield tried_at([None], None, float(offer.joint[:, -1].sum()))


def _ranges(check: Check, joint: Matrix, chances: Sequence[float]) -> Iterator[Candidate]:
    """One for each run of the table's ranges in which one cause leads."""
    second, best = np.sort(joint, axis=0)[-2:]
    leaders = np.where(best > _PROMISING_LEAD * second, joint.argmax(axis=0), -1).tolist()
    is_safe = (best > _SAFE_LEAD * second).tolist()
    below = [0.0, *accumulate(chances)]
    for leader, run in groupby(range(len(chances)), key=leaders.__getitem__):
        ranges = list(run)
        if leader < 0 or below[ranges[-1] + 1] - below[ranges[0]] < RARE_RESULT:
            continue
        outcomes = _along(check, ranges, below, is_safe)
        low, high = outcomes[0], outcomes[-1]
        result = between(low, high)
        if check.may_be_empty and len(ranges) == len(chances):
            result, outcomes = {}, _with_values_beyond(check, outcomes)
        yield Candidate(check, result, high.chance_up_to - low.chance_below, outcomes)


def _with_values_beyond(check: Check, outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Before "any number" is stated, one is tried that is well below all seen, and one above."""
    lowest, highest = check.lowest[0], check.highest[-1]
    span = highest - lowest
    below, above = Outcome(check.condition, lowest - span), Outcome(check.condition, highest + span)
    return [below, *outcomes, above]


def between(low: Outcome, high: Outcome) -> dict[str, Any]:
    return {"gte": low.value, "lte": high.value}


def _along(
    check: Check, ranges: Sequence[int], below: Sequence[float], is_safe: Sequence[bool]
) -> list[Outcome]:
    """A run's ends, which are values that examples had, and the cuts inside it most in doubt."""
    first, last = ranges[0], ranges[-1]

    def within(at: int, value: float) -> Outcome:
        halfway = (below[at] + below[at + 1]) / 2
        chance_below = below[at] if value == check.lowest[at] else halfway
        chance_up_to = below[at + 1] if value == check.highest[at] else halfway
        return Outcome(check.condition, value, chance_below, chance_up_to)

    starts_freely = first == 0 or first - 1 in check.gaps or is_safe[first]
    stops_freely = last == len(check.marks) or last in check.gaps or is_safe[last]
    low = check.lowest[first] if starts_freely else check.typical[first]
    high = check.highest[last] if stops_freely else check.typical[last]
    if low == high:
        return [within(first, low)]

    inner = ranges[:-1]
    cuts = [cut for cut in inner if cut in check.gaps]
    if inner and not cuts:
        cuts = [min(inner, key=lambda cut: abs(check.marks[cut] - (low + high) / 2))]
    inside = [
        Outcome(check.condition, check.marks[cut], below[cut + 1], below[cut + 1]) for cut in cuts
    ]
    return [within(first, low), *inside, within(last, high)]
