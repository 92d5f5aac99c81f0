"""Carries what a diagnosis has added to the model's belief over to the beliefs that may follow.

Neighbours add their votes to a belief. Failed fixes, findings and filters then multiply it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Mask

_LEAST = 1e-15
"""Added to a probability, so that it can be divided by."""
_POWER_OF_A_VOTE = 2
_MOST_GROWTH_OF_A_VOTE = 10
"""Searching again for each outcome would take several diagnoses' time. So a vote is taken to grow
as that power of its cause's probability, up to this factor. Both are from synthetic scenes."""
_SHARE_OF_A_NEIGHBOUR = 0.25
"""Of all the votes, for a near one. From synthetic scenes."""
_SWING = 2
"""A close match may add this many times the votes' total to one cause. From synthetic scenes."""
SUREST = 0.97
"""However sure the belief was, a direct look is weighed against no more than this.

A model that is sure is wrong more often than it thinks, and such a look is what shows it.
"""


Rethink = Callable[[Sequence[str], Floats], Floats]
"""Given the causes and rows of probabilities, it raises those that a failure brings back in."""


class Standing(NamedTuple):
    """How a diagnosis went on from the model's belief. It may name causes that were not learned."""

    voted: Mapping[str, float]
    """The belief, with the neighbours' votes."""
    rethink: Rethink
    chances: Mapping[str, float]
    """In the end. They need not add up to 1."""
    findings: Mapping[str, float]
    """What findings added to the log of each cause's belief."""
    stated: Collection[str]
    """The causes that a finding reports in so many words."""


class After(NamedTuple):
    """All are by outcome and cause."""

    probabilities: Floats
    after_a_swing: Floats
    """Weights, should the neighbours swing to the cause that the outcome favours most, and
    findings count as much in a cause's favour as they can."""
    is_firm: Mask
    """Whether it is more than one neighbour's vote could give. What is left of a belief whose
    leader was ruled out may not be."""


def carried_over(
    causes: Sequence[str],
    believed: Floats,
    standing: Standing,
    believed_after: Floats,
) -> After:
    """`causes` start with the model's, which are all that it believes in."""
    learned = slice(len(believed))
    with_votes = np.array([standing.voted.get(cause, 0.0) for cause in causes]) + _LEAST

    believed = believed + _LEAST
    left_to_the_model = (with_votes[learned] / believed).min()
    votes = with_votes.copy()
    votes[learned] -= left_to_the_model * believed

    # Votes move towards the causes that an outcome favours, and their total stays.
    after = np.tile(votes.clip(min=0) + _LEAST, (len(believed_after), 1))
    total = after[0].sum()
    growth = (believed_after / believed) ** _POWER_OF_A_VOTE
    after[:, learned] *= growth.clip(_LEAST, _MOST_GROWTH_OF_A_VOTE)
    after *= total / after.sum(axis=1, keepdims=True)
    after[:, learned] += left_to_the_model * believed_after

    is_firm = after > _SHARE_OF_A_NEIGHBOUR * total
    before_steps = np.vstack([with_votes, after])
    now_and_after = standing.rethink(causes, before_steps)
    now, after = now_and_after[0], now_and_after[1:]
    factors = np.array([standing.chances.get(cause, 0.0) for cause in causes]) / now
    swung = after.copy()
    swung[np.arange(len(swung)), growth.argmax(axis=1)] += _SWING * total
    after = after * factors
    if standing.findings:
        raised, lowered = _findings_reweighed(causes, standing, before_steps * (factors > 0))
        after *= np.where([cause in standing.stated for cause in causes], raised, 1) / lowered
        swung *= raised
    return After(after / after.sum(axis=1, keepdims=True), swung * factors, is_firm)


def _findings_reweighed(
    causes: Sequence[str], standing: Standing, beliefs: Floats
) -> tuple[Floats, Floats]:
    """By outcome and cause, how much more than now a direct look would raise it, and lower it.

    A look counts for more the surer the belief that it goes against. `beliefs` start with today's.
    """
    shares = beliefs / beliefs.sum(axis=1, keepdims=True)
    odds = (shares + _LEAST) / (1 - shares + _LEAST)
    surest_odds = SUREST / (1 - SUREST)
    ratios = np.array([standing.findings.get(cause, 0.0) for cause in causes])
    is_favoured = np.array([cause in standing.stated for cause in causes])
    is_favoured[ratios.argmax()] = ratios.max() > 0
    raised = np.where(is_favoured, np.maximum(1 / (odds * surest_odds), 1), 1)
    lowered = np.where(ratios < 0, np.maximum(odds / surest_odds, 1), 1)
    return raised[1:] / raised[0], lowered[1:] / lowered[0]
