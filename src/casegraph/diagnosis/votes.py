"""Joins a model's belief with the votes of the episodes that it has not learned."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from casegraph.index.hits import Hit
from casegraph.index.query import Query
from casegraph.index.teachers import Taught

_FAR_FROM_NEIGHBOURS = 0.01
"""Times its frequency, the chance of a cause that neither the model nor a neighbour speaks for."""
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
    """A neighbour that was confirmed or corrected since the fit votes for its own cause."""
    best, cases = neighbours[0].score, sum(counts.values())
    votes = [math.exp(query.sharpness * (hit.score - best)) for hit in neighbours]
    # The other episodes vote too, each as an ordinary one would. That matters when the question
    # tells none apart.
    ordinary_score = min(query.whole.usual, neighbours[-1].score)
    ordinary_vote = math.exp(query.sharpness * (ordinary_score - best))
    total = sum(votes) + (cases - len(votes)) * ordinary_vote

    are_news = taught.news_among([hit.teacher for hit in neighbours])
    unlearned = [
        (str(hit.cause), vote / total)
        for hit, vote, is_news in zip(neighbours, votes, are_news, strict=True)
        if is_news or hit.cause not in believed
    ]
    share = min(sum(vote for _, vote in unlearned), 1.0)

    # A cause that has been corrected away since the fit is not among the counts, and is dropped.
    chances = {}
    for cause, count in counts.items():
        if cause in believed:
            chances[cause] = (1 - share) * believed[cause] + _LEAST_CHANCE
        else:
            chances[cause] = _FAR_FROM_NEIGHBOURS * count / cases
    for cause, vote in unlearned:
        chances[cause] += vote
    return Chances(chances, share)
