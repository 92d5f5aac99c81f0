"""Which cause would lead after each result of a check.

The model is asked about each of a result's outcomes as if it had been recorded, and only that on
which they agree is stated. Every constant here is by judgement.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from casegraph.learning.model.candidates import RARE_RESULT, Candidate, Outcome, between
from casegraph.learning.model.carrying_over import After
from casegraph.learning.model.checks import Offer
from casegraph.learning.results import CheckResult, NextCheck

_CLEAR_LEAD = 1.15
"""A leader's probability over the next cause's. Nearer than this, they may well change places."""
_CLEAR_LEAD_IN_A_RANGE = 2
"""The lead also has to last from each value that is tried to the next."""


class Forecast(NamedTuple):
    """What a diagnosis would say after an outcome."""

    outcome: Outcome
    cause: str | None
    """None if no cause would clearly lead."""
    probability: float


def forecasts_of(
    candidates: Sequence[Candidate], causes: Sequence[str], after: After
) -> list[Forecast]:
    outcomes: list[Outcome] = []
    leads: list[float] = []
    for each in candidates:
        is_a_range = each.check.kind == "number" and len(each.outcomes) > 1
        outcomes += each.outcomes
        leads += [_CLEAR_LEAD_IN_A_RANGE if is_a_range else _CLEAR_LEAD] * len(each.outcomes)
    in_order = np.sort(after.probabilities, axis=1)
    best, second = in_order[:, -1], in_order[:, -2]
    leaders = after.probabilities.argmax(axis=1)
    are_clear = (best > second * leads) & (leaders == after.after_a_swing.argmax(axis=1))
    are_clear &= after.is_firm[np.arange(len(leaders)), leaders]
    named = [
        causes[at] if is_clear else None for at, is_clear in zip(leaders, are_clear, strict=True)
    ]
    return list(map(Forecast, outcomes, named, best.tolist()))


def with_results(
    offers: Sequence[Offer], candidates: Sequence[Candidate], forecasts: Sequence[Forecast]
) -> tuple[NextCheck, ...]:
    """`forecasts` follow the candidates' outcomes."""
    results: dict[str, list[CheckResult]] = {offer.check.condition: [] for offer in offers}
    remaining = iter(forecasts)
    for candidate in candidates:
        its_own = list(islice(remaining, len(candidate.outcomes)))
        results[candidate.check.condition] += _stated(candidate, its_own)
    return tuple(
        NextCheck(condition=condition, bits=offer.bits, cost=offer.cost, results=tuple(stated))
        for offer, (condition, stated) in zip(offers, results.items(), strict=True)
    )


def _stated(candidate: Candidate, forecasts: Sequence[Forecast]) -> Iterator[CheckResult]:
    """The whole candidate if its outcomes agree, or else the parts of a range where they do."""
    if len({each.cause for each in forecasts}) == 1:
        yield from _if_clear(candidate.result, candidate.chance, forecasts)
        return
    if candidate.check.kind != "number":
        return
    # "Any number" was also tried beyond both ends of what the scene has seen.
    seen = forecasts if candidate.result else forecasts[1:-1]
    for _, agreeing in groupby(seen, key=lambda each: each.cause):
        run = list(agreeing)
        low, high = run[0].outcome, run[-1].outcome
        yield from _if_clear(between(low, high), high.chance_up_to - low.chance_below, run)


def _if_clear(result: Any, chance: float, agreeing: Sequence[Forecast]) -> Iterator[CheckResult]:
    cause = agreeing[0].cause
    if cause is not None and chance >= RARE_RESULT:
        probability = sum(each.probability for each in agreeing) / len(agreeing)
        yield CheckResult(result=result, chance=chance, cause=cause, probability=probability)
