"""Adds to a young scene's diagnosis the causes that other scenes have confirmed.

Every constant here is by judgement.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from casegraph.diagnosis.belief import Probabilities
from casegraph.diagnosis.lenders import UNRELATED, Lender
from casegraph.diagnosis.votes import vote_shares

_GROWN = 50
"""Confirmed episodes. Borrowing fades to nothing as a scene reaches so many."""
_FAMILIAR = 1.0
"""A lender's closeness. From `UNRELATED` to this, its word counts from not at all to fully."""
_SUBJECT_POWER = 2
"""So one strange word in three halves what is lent, and the diagnosis abstains."""
_CARRIES_OVER = 0.85
"""The chance that an incident which is familiar elsewhere has a cause that is known there."""
_CLEARLY_CLOSER = 0.5
"""A lender that is this much closer than the scene's own episodes may overrule them."""
_PREFERENCE_FOR_CLOSER = 8.0
"""In nats for each unit of closeness: a lender that is 0.3 closer counts ten times as much."""
_LEAST_PROBABILITY = 0.01
"""A borrowed cause with less would only be noise from another scene."""


class OwnAnswer(NamedTuple):
    """What the scene can say by itself."""

    probabilities: Probabilities
    cases: int = 0
    closeness: float = 0.0

    @property
    def youth(self) -> float:
        """From 1, with nothing confirmed, to 0. It falls slowly at first."""
        return max(1 - (self.cases / _GROWN) ** 2, 0.0)

    @property
    def would_borrow(self) -> bool:
        return self.youth * self.probabilities.unseen >= _LEAST_PROBABILITY


def with_borrowed(
    own: OwnAnswer, lenders: Sequence[Lender]
) -> tuple[Probabilities, dict[str, Lender]]:
    """With the lender of each cause that is mostly borrowed. `lenders` come closest first."""
    found = own.probabilities
    familiarity = max(map(_familiarity, lenders), default=0.0)
    if not familiarity:
        return found, {}
    closeness = lenders[0].closeness
    # Borrowed causes take a share of `unseen`, and of the scene's own only if clearly closer.
    from_unseen = own.youth * familiarity * _CARRIES_OVER
    from_own = from_unseen * min(max(closeness - own.closeness, 0) / _CLEARLY_CLOSER, 1.0)
    lent = from_unseen * found.unseen + from_own * (1 - found.unseen)

    loans = _loans(lenders, lent)
    if not loans:
        return found, {}
    chances = {cause: chance * (1 - from_own) for cause, chance in found.by_cause.items()}
    borrowed = {}
    for cause, loan in loans.items():
        if loan.probability > chances.get(cause, 0.0):
            borrowed[cause] = loan.lender
        chances[cause] = chances.get(cause, 0.0) + loan.probability

    unseen = 1 - (1 - found.unseen) * (1 - from_own) - sum(e.probability for e in loans.values())
    joined = Probabilities(chances, unseen, found.novelty)
    if joined.ranked()[0] in borrowed:
        joined = joined._replace(novelty=min(found.novelty, 1 - from_unseen))
    return joined, borrowed


def _familiarity(lender: Lender) -> float:
    nearness = min((lender.closeness - UNRELATED) / (_FAMILIAR - UNRELATED), 1.0)
    return nearness * lender.same_subject**_SUBJECT_POWER


class _Loan(NamedTuple):
    probability: float
    lender: Lender
    """The one that gave most of it."""


def _loans(lenders: Sequence[Lender], lent: float) -> Mapping[str, _Loan]:
    """Divides `lent` among the lenders, and each one's part among its neighbours' causes."""
    best = lenders[0].closeness
    weights = [
        math.exp(_PREFERENCE_FOR_CLOSER * (each.closeness - best)) * _familiarity(each)
        for each in lenders
    ]
    offers: dict[str, list[_Loan]] = defaultdict(list)
    for lender, weight in zip(lenders, weights, strict=True):
        for cause, share in vote_shares(lender.neighbours, lender.search.query).items():
            offers[cause].append(_Loan(lent * share * weight / sum(weights), lender))
    loans = {}
    for cause, parts in offers.items():
        total = sum(part.probability for part in parts)
        if total >= _LEAST_PROBABILITY:
            loans[cause] = _Loan(total, max(parts, key=lambda part: part.probability).lender)
    return loans
