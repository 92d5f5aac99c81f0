"""Joins a model's belief with its neighbours' votes, where they know better.

They do for an episode that the model has not learned, and for a cause that has happened only once
or twice, from which no classifier can generalise. The constants were chosen on the public sets'
past cases, with some given a cause of their own and asked again in part, unless they say otherwise.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from casegraph.index.hits import Hit
from casegraph.index.query import Query
from casegraph.index.teachers import Taught

NEIGHBOURS = 20
"""By judgement. They vote, and show what is familiar."""
PRECEDENTS = 3
"""Cited for each cause: what a reader takes in at a glance."""

_RARE = 2
"""Episodes of a cause. With more, its neighbours' say falls by the square of their number."""
_TOO_FEW_TO_STAND_OUT = 10
"""Episodes. In so small a scene every cause is rare, and their neighbours have half the say."""
_USUAL_SAY = 0.1
"""The part of its vote that a rare cause's episode casts where the nearest is only as usual."""
_SAY_SLOPE = 2.0
"""It casts all of it once the nearest is about halfway from usual to a perfect match."""

_ABOVE_ANY_SCORE = 1.1
"""Stands for a perfect 1, so that a hair's breadth between near-perfect scores is no lead."""
_EVEN_LEAD = 0.12
"""With this lead, the incident is as likely as not a repeat of the nearest episode."""
_LEAD_POWER = 3
"""Twice the lead gives eight times the odds."""
_OTHER_CAUSE = 0.05
"""By judgement, the chance that a repeat of the symptoms has one of the next neighbours' causes."""
_LEAST_CHANCE = 1e-12
"""So that a filter which leaves only hopeless causes can still rank them."""


class Chances(NamedTuple):
    by_cause: dict[str, float]
    """For each cause that the scene teaches. They add up to about 1."""
    unlearned: float
    """The share of the neighbours' vote that the model had not learned."""


def with_neighbours(
    believed: Mapping[str, float],
    taught: Taught,
    neighbours: Sequence[Hit],
    query: Query,
    counts: Mapping[str, int],
) -> Chances:
    """`counts` are the episodes of each cause. One that is only `believed` was corrected away."""
    cases = sum(counts.values())
    votes, ordinary_vote = _votes(neighbours, query, cases)
    say = _say_of_the_rare(neighbours[0], query)
    are_news = taught.news_among([hit.teacher for hit in neighbours])

    voted = {
        cause: 0.0 if cause in believed else count * ordinary_vote
        for cause, count in counts.items()
    }
    unlearned = 0.0
    for hit, vote, is_news in zip(neighbours, votes, are_news, strict=True):
        cause = str(hit.cause)
        if cause not in believed:
            voted[cause] += vote - ordinary_vote
            unlearned += vote
        elif is_news:
            voted[cause] += vote
            unlearned += vote
        else:
            voted[cause] += vote * say * _rarity(counts[cause], cases)
    left_to_the_model = max(1 - sum(voted.values()), 0.0)

    nearest = str(neighbours[0].cause)
    repeat = _chance_of_a_repeat(neighbours) * _rarity(counts[nearest], cases)
    chances = {
        cause: (1 - repeat) * (vote + left_to_the_model * believed.get(cause, 0.0)) + _LEAST_CHANCE
        for cause, vote in voted.items()
    }
    rivals = [hit for hit in neighbours if hit.cause != nearest]
    chances[nearest] += repeat * (1 - _OTHER_CAUSE)
    for cause, share in vote_shares(rivals or neighbours, query).items():
        chances[cause] += repeat * _OTHER_CAUSE * share
    return Chances(chances, min(unlearned, 1.0))


def vote_shares(neighbours: Sequence[Hit], query: Query) -> dict[str, float]:
    """By cause, where there is no model to join. They add up to 1."""
    votes, _ = _votes(neighbours, query, cases=len(neighbours))
    shares: dict[str, float] = defaultdict(float)
    for hit, vote in zip(neighbours, votes, strict=True):
        shares[str(hit.cause)] += vote
    return shares


def _votes(neighbours: Sequence[Hit], query: Query, cases: int) -> tuple[list[float], float]:
    """Each neighbour's share of the scene's whole vote, and that of any other episode.

    The others matter when the question tells none apart.
    """
    best = neighbours[0].score
    votes = [math.exp(query.sharpness * (hit.score - best)) for hit in neighbours]
    ordinary_score = min(query.whole.usual, neighbours[-1].score)
    ordinary_vote = math.exp(query.sharpness * (ordinary_score - best))
    total = sum(votes) + (cases - len(votes)) * ordinary_vote
    return [vote / total for vote in votes], ordinary_vote / total


def _rarity(count: int, cases: int) -> float:
    """From 0 to 1, how far a cause with so many episodes is left to its neighbours."""
    return min(_RARE / count, 1.0) ** 2 * cases / (cases + _TOO_FEW_TO_STAND_OUT)


def _say_of_the_rare(nearest: Hit, query: Query) -> float:
    unusually_near = max(_lead(nearest.score, over=query.whole.near), 0.0)
    return min(_USUAL_SAY + _SAY_SLOPE * unusually_near, 1.0)


def _chance_of_a_repeat(neighbours: Sequence[Hit]) -> float:
    """By how far the nearest stands out from any other cause's: the ratio test of Lowe (2004)."""
    nearest = neighbours[0]
    rival = next((hit for hit in neighbours if hit.cause != nearest.cause), neighbours[-1])
    odds = (_lead(nearest.score, over=rival.score) / _EVEN_LEAD) ** _LEAD_POWER
    return odds / (1 + odds)


def _lead(score: float, over: float) -> float:
    """The share of the way from another score to a perfect one."""
    return (score - over) / (_ABOVE_ANY_SCORE - over)
