"""Which cause would lead after each result of a check.

The model is asked about each of a result's outcomes as if it had been recorded, and only that on
which they agree is stated. Every constant here is by judgement.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from casegraph.learning.model.candidates import RARE_RESULT, Candidate, Outcome, between
from casegraph.learning.model.carrying_over import After
from casegraph.learning.model.checks import Offer
from casegraph.learning.results import CheckResult, NextCheck

_CLEAR_LEAD = 1.15
"""A leader's probability over the next cause's. Nearer than this, they may well change places."""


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
    """The whole candidate if its outcomes agree, or else the parts of a range over which they do."""
    for cause, agreeing in groupby(forecasts, key=lambda each: each.cause):
        run = list(agreeing)
        result, chance = candidate.result, candidate.chance
        if len(run) < len(forecasts):
            if candidate.check.kind != "number":
                return
            low, high = run[0].outcome, run[-1].outcome
            result, chance = between(low, high), high.chance_up_to - low.chance_below
        if cause is not None and chance >= RARE_RESULT:
            probability = sum(each.probability for each in run) / len(run)
            yield CheckResult(result=result, chance=chance, cause=cause, probability=probability)
