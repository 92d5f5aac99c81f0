"""Carries what a diagnosis has added to the model's belief over to the beliefs that may follow.

Neighbours add their votes to a belief. Failed fixes, findings and filters then multiply it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats

_LEAST = 1e-15
"""Added to a probability, so that it can be divided by."""
_POWER_OF_A_VOTE = 2
_MOST_GROWTH_OF_A_VOTE = 10
"""Searching again for each outcome would take several diagnoses' time. So a vote is taken to grow
as that power of its cause's probability, up to this factor. Both are from synthetic scenes."""
_SWING = 2
"""A close match may add this many times the votes' total to one cause. From synthetic scenes."""


class After(NamedTuple):
    """Both are by outcome and cause."""

    probabilities: Floats
    after_a_swing: Floats
    """Weights, should the neighbours swing to the cause that the outcome favours most."""


def carried_over(
    causes: Sequence[str],
    believed: Floats,
    voted: Mapping[str, float],
    chances: Mapping[str, float],
    believed_after: Floats,
) -> After:
    """`causes` start with the model's, which are all that it believes in."""
    learned = slice(len(believed))
    with_votes = np.array([voted.get(cause, 0.0) for cause in causes]) + _LEAST
    factors = np.array([chances.get(cause, 0.0) for cause in causes]) / with_votes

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
    swung = after.copy()
    swung[np.arange(len(swung)), growth.argmax(axis=1)] += _SWING * total
    after *= factors
    return After(after / after.sum(axis=1, keepdims=True), swung * factors)
