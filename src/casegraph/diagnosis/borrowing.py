"""Adds to a young scene's diagnosis the causes that other scenes have confirmed.

Every constant here is by judgement.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from casegraph.diagnosis.lenders import Lender
from casegraph.diagnosis.results import Diagnosis, LikelyCause
from casegraph.diagnosis.votes import PRECEDENTS, vote_shares
from casegraph.learning.model.clues import shared_clues
from casegraph.learning.model.features import Situation
from casegraph.learning.model.novelty import ABSTAINING_NOVELTY

_GROWN = 50
"""Confirmed episodes. Borrowing fades to nothing as a scene reaches so many."""
_UNRELATED = 0.5
_FAMILIAR = 1.0
"""A lender's closeness. Between these two, its word counts from not at all to fully."""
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

    diagnosis: Diagnosis
    cases: int = 0
    closeness: float = 0.0

    @property
    def youth(self) -> float:
        """From 1, with nothing confirmed, to 0. It falls slowly at first."""
        return max(1 - (self.cases / _GROWN) ** 2, 0.0)

    @property
    def would_borrow(self) -> bool:
        return self.youth * self.diagnosis.unseen >= _LEAST_PROBABILITY


def with_borrowed(
    own: OwnAnswer, lenders: Sequence[Lender], situation: Situation, k: int
) -> Diagnosis:
    """`lenders` come closest first."""
    related = [lender for lender in lenders if lender.closeness > _UNRELATED]
    if not related:
        return own.diagnosis
    found, closeness = own.diagnosis, related[0].closeness
    familiarity = min((closeness - _UNRELATED) / (_FAMILIAR - _UNRELATED), 1.0)
    # Borrowed causes take a share of `unseen`, and of the scene's own only if clearly closer.
    from_unseen = own.youth * familiarity * _CARRIES_OVER
    from_own = from_unseen * min(max(closeness - own.closeness, 0) / _CLEARLY_CLOSER, 1.0)
    lent = from_unseen * found.unseen + from_own * (1 - found.unseen)

    loans = _loans(related, lent)
    if not loans:
        return found
    kept = {cause.cause: cause.probability * (1 - from_own) for cause in found.causes}
    chances = dict(kept)
    for name, loan in loans.items():
        chances[name] = kept.get(name, 0.0) + loan.probability

    own_causes = {cause.cause: cause for cause in found.causes}
    causes = []
    for name in sorted(chances, key=lambda name: (-chances[name], name))[:k]:
        if name in loans and loans[name].probability > kept.get(name, 0.0):
            cause = _borrowed(name, loans[name], situation)
        else:
            cause = own_causes[name]
        causes.append(cause.model_copy(update={"probability": chances[name]}))

    unseen = 1 - (1 - found.unseen) * (1 - from_own) - sum(e.probability for e in loans.values())
    changes: dict[str, object] = {"causes": tuple(causes), "unseen": unseen}
    if causes[0].borrowed_from:
        novelty = min(found.novelty, 1 - from_unseen)
        changes.update(novelty=novelty, abstained=novelty >= ABSTAINING_NOVELTY, calibrated=False)
    return found.model_copy(update=changes)


class _Loan(NamedTuple):
    probability: float
    lender: Lender
    """The one that gave most of it."""


def _loans(lenders: Sequence[Lender], lent: float) -> Mapping[str, _Loan]:
    """Divides `lent` among the lenders, and each one's part among its neighbours' causes."""
    best = lenders[0].closeness
    weights = [math.exp(_PREFERENCE_FOR_CLOSER * (each.closeness - best)) for each in lenders]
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


def _borrowed(cause: str, loan: _Loan, situation: Situation) -> LikelyCause:
    scene = loan.lender.scene
    hits = loan.lender.search.top_by_cause([cause], PRECEDENTS)[cause]
    weight = math.log(scene.teachers.count / scene.taught_causes[cause])
    return LikelyCause(
        cause=cause,
        probability=loan.probability,
        precedents=tuple(hit.id for hit in hits),
        actions=loan.lender.fixes.actions(cause),
        supporting=shared_clues(situation, scene.episode(hits[0].place), weight),
        opposing=(),
        borrowed_from=scene.name,
    )
