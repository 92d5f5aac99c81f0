"""How unfamiliar an incident is.

Strangeness is roughly in standard deviations from the scene's familiar incidents. Novelty maps it
to between 0 and 1. A constant marked "by trial" was chosen on the past cases of six public sets,
with causes left out or with few cases drawn. The others are by judgement.
"""

import math
from dataclasses import dataclass

import numpy as np

from casegraph.core.postings import Floats
from casegraph.core.softmax import softmax
from casegraph.learning.model.member import Logits
from casegraph.learning.model.stack import Stack, Weights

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
_DISTANCE_BESIDE_DOUBT = 0.5
"""What distance counts for where the model's doubt can be trusted, the better sign. By trial."""
_CREDIT_FOR_A_LEAD = 0.25
"""Where it cannot, a precedent counts as closer by this share of its lead over other causes'."""
_TOO_FAR = 0.22
"""Distance alone is unfamiliar once no precedent has a closeness above this."""
_TOO_FAR_SLOPE = 2.0
"""Steep, so that distance alone has no say about an incident that is not far. By trial."""

_TEN_TIMES_AS_FAR = 2.3
"""Scaled numbers are logarithmic far from their centre, and this is the log of 10."""
_RANGE_SLOPE = 2.0
_STRANGEST_NUMBER = 2.2
"""A novelty of 0.83: one wild number may be only a faulty sensor."""

_IMAGINED_SINGLETONS = 0.3
"""So that a scene in which every cause has recurred still expects a new one."""
_IMAGINED_CASES = 0.5
"""The half count that is usually added (Jeffreys, 1946)."""
_MOST_BASE_RATE = 0.83
"""Where no cause has recurred yet, the next incident still had a known one 10 to 35% of the time.
By trial."""
_YOUNG_UNSEEN_SLOPE = 0.3
_GROWN_UNSEEN_SLOPE = 1.3
"""In log odds of a new cause for each unit of strangeness, by trial. Among a few cases nearly
every incident is strange, whether its cause is new or not."""
_HALF_GROWN = 100
"""The cases at which the slope is half of the way from one to the other."""
_STRANGENESS_OF_THE_BASE_RATE = 0.8
"""An incident this strange gets the base rate itself. By trial."""
_REPEAT = -0.35
_REPEAT_SLOPE = 7.0
"""Below this strangeness an incident starts to be a repeat of a precedent, and the log odds fall
this much faster. That overcomes the base rate even where no cause has yet recurred."""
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


def strangeness(doubt: float, trust: float, own: float, lead: float, nearest: float) -> float:
    """Joins the model's doubt, as far as it can be trusted here, with distance from precedents.

    `own` is the closeness of the leading cause's best precedent, and `nearest` that of any cause's.
    A closeness of 1 is usual, and one of 0 is chance. `lead` is how far `own` is above any rival's.
    """
    closeness = min(own + (1 - trust) * _CREDIT_FOR_A_LEAD * lead, _MOST_CLOSENESS)
    distance = (1 - closeness) / _CLOSENESS_SPREAD
    distance_weight = 1 - trust * (1 - _DISTANCE_BESIDE_DOUBT)
    variance = _CORRELATED_SIGNS * (distance_weight**2 + _SIGNS_OF_DOUBT * trust)
    jointly = (distance_weight * distance + trust * doubt) / math.sqrt(variance)
    from_all = _UNFAMILIAR + _TOO_FAR_SLOPE * (_TOO_FAR - nearest) / _CLOSENESS_SPREAD
    return _clipped(max(jointly, from_all), -_STRANGEST, _STRANGEST)


def out_of_range(beyond: float) -> float:
    """The strangeness of a number. Ten times as far out as any seen is unfamiliar by itself."""
    return min(_UNFAMILIAR + _RANGE_SLOPE * (beyond - _TEN_TIMES_AS_FAR), _STRANGEST_NUMBER)


def novelty_of(strange: float) -> float:
    return 1 / (1 + math.exp(-_NOVELTY_SLOPE * (strange - _UNFAMILIAR)))


def unseen_share(strange: float, cases: int, seen_once: int) -> float:
    """The chance of a new cause: the Good-Turing estimate (Good, 1953), moved by strangeness."""
    singleton_share = (seen_once + _IMAGINED_SINGLETONS) / (cases + _IMAGINED_CASES)
    base_rate = min(singleton_share, _MOST_BASE_RATE)
    maturity = cases / (cases + _HALF_GROWN)
    slope = _YOUNG_UNSEEN_SLOPE + (_GROWN_UNSEEN_SLOPE - _YOUNG_UNSEEN_SLOPE) * maturity
    evidence = slope * (strange - _STRANGENESS_OF_THE_BASE_RATE)
    evidence -= _REPEAT_SLOPE * max(_REPEAT - strange, 0)
    odds = base_rate / (1 - base_rate) * math.exp(evidence)
    floor = _UNSEEN_WHEN_WHOLLY_NOVEL * novelty_of(strange) ** _UNSEEN_FLOOR_POWER
    return _clipped(max(odds / (1 + odds), floor), _LEAST_UNSEEN, _MOST_UNSEEN)


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
