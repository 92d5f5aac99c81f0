"""How unfamiliar an incident is.

Strangeness is roughly in standard deviations from the scene's familiar incidents. Novelty maps it
to between 0 and 1. Every constant here is by judgement: none is fitted or taken from a paper.
"""

import math
from dataclasses import dataclass

import numpy as np

from casegraph.core.postings import Floats
from casegraph.learning.model.member import Logits
from casegraph.learning.model.stack import Stack, Weights, softmax

ABSTAINING_NOVELTY = 0.5
_UNFAMILIAR = 1.4
"""The strangeness at which novelty reaches one half, and a diagnosis abstains."""
_NOVELTY_SLOPE = 2.0
"""In log odds for each unit of strangeness."""
_STRANGEST = 10.0
"""Either way. Novelty has long been 0 or 1 by then, and exponentials stay finite."""

_LEAST_ENTROPY_SPREAD = 0.5
_LEAST_CLAIM_SPREAD = 1.0
"""In a scene that is always sure, a little doubt would otherwise look like a great deal."""
_SIGNS_OF_DOUBT = 2
_CORRELATED_SIGNS = 3
"""The signs tend to agree, so their sum is taken to vary three times as much as if they did not."""

_CLOSENESS_SPREAD = 0.3
"""The standard deviation that a familiar incident's closeness to its precedent is taken to have."""
_MOST_CLOSENESS = 1.5
"""Even a twin of a precedent outweighs only so much doubt."""
_NEAREST_ALLOWANCE = 1.2
"""With it, distance alone is unfamiliar once no precedent has a closeness above 0.22."""

_TEN_TIMES_AS_FAR = 2.3
"""Scaled numbers are logarithmic far from their centre, and this is the log of 10."""
_RANGE_SLOPE = 2.0
_STRANGEST_NUMBER = 2.2
"""A novelty of 0.83: one wild number may be only a faulty sensor."""

_IMAGINED_SINGLETONS = 0.3
"""So that a scene in which every cause has recurred still expects a new one."""
_MOST_BASE_RATE = 0.5
_UNSEEN_SLOPE = 1.8
"""Each unit of strangeness multiplies the odds of a new cause by about six."""
_UNSEEN_OFFSET = 1.0
"""An ordinary incident, of strangeness 0, gets about a third of the base odds."""
_UNSEEN_WHEN_WHOLLY_NOVEL = 0.8
_UNSEEN_FLOOR_POWER = 4
"""These two set a floor for old scenes, whose base rate is near 0. The power keeps it out of the
way of familiar incidents: it is 0.05 where a diagnosis starts to abstain."""
_LEAST_UNSEEN = 1e-4
_MOST_UNSEEN = 0.95


@dataclass(frozen=True)
class UsualSigns:
    """The signs of doubt among a scene's held-out examples."""

    mean: Floats
    spread: Floats

    @classmethod
    def among(cls, signs: Floats) -> "UsualSigns":
        least_spread = [_LEAST_ENTROPY_SPREAD, _LEAST_CLAIM_SPREAD]
        return cls(signs.mean(axis=0), np.maximum(signs.std(axis=0), least_spread))

    def doubt(self, signs: Floats) -> float:
        """The sum of one incident's standardised signs."""
        return float(((signs - self.mean) / self.spread).sum())


def signs_of_doubt(stack: Stack, weights: Weights, opinions: Logits) -> Floats:
    """By incident: the belief's entropy, and how little the members claim its leading cause.

    The second is the maximum logit score (Hendrycks and others, 2022).
    """
    belief = softmax(weights.total(opinions))
    entropy = -(belief * np.log(belief + np.finfo(float).tiny)).sum(axis=1)
    claims = weights.total(stack.bounded(opinions))
    claim_of_leader = claims[np.arange(len(belief)), belief.argmax(axis=1)]
    return np.array([entropy, -claim_of_leader]).T


def strangeness(doubt: float, trust: float, own: float, nearest: float) -> float:
    """Joins the model's doubt, as far as it can be trusted here, with distance from precedents.

    `own` is the closeness of the leading cause's best precedent, and `nearest` that of any cause's.
    A closeness of 1 is usual, and one of 0 is chance.
    """
    from_own = (1 - min(own, _MOST_CLOSENESS)) / _CLOSENESS_SPREAD
    signs = 1 + _SIGNS_OF_DOUBT * trust
    jointly = (from_own + trust * doubt) / math.sqrt(_CORRELATED_SIGNS * signs)
    from_all = (1 - nearest) / _CLOSENESS_SPREAD - _NEAREST_ALLOWANCE
    return _clipped(max(jointly, from_all), -_STRANGEST, _STRANGEST)


def out_of_range(beyond: float) -> float:
    """The strangeness of a number. Ten times as far out as any seen is unfamiliar by itself."""
    return min(_UNFAMILIAR + _RANGE_SLOPE * (beyond - _TEN_TIMES_AS_FAR), _STRANGEST_NUMBER)


def novelty_of(strange: float) -> float:
    return 1 / (1 + math.exp(-_NOVELTY_SLOPE * (strange - _UNFAMILIAR)))


def unseen_share(strange: float, cases: int, seen_once: int) -> float:
    """The chance of a new cause: the Good-Turing estimate (Good, 1953), moved by strangeness."""
    base_rate = min((seen_once + _IMAGINED_SINGLETONS) / (cases + 1), _MOST_BASE_RATE)
    odds = base_rate / (1 - base_rate) * math.exp(_UNSEEN_SLOPE * strange - _UNSEEN_OFFSET)
    floor = _UNSEEN_WHEN_WHOLLY_NOVEL * novelty_of(strange) ** _UNSEEN_FLOOR_POWER
    return _clipped(max(odds / (1 + odds), floor), _LEAST_UNSEEN, _MOST_UNSEEN)


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
