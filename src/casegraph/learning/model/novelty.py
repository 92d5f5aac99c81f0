"""How unfamiliar an incident is, in standard deviations from the scene's familiar ones."""

import math

import numpy as np

from casegraph.core.postings import Floats
from casegraph.learning.model.stack import FULL, softmax

_LEAST_SPREAD = np.array([0.5, 1.0])
"""In a scene that is always sure, a little doubt would otherwise look like a great deal."""
_CLOSENESS_SPREAD = 0.3
_UNFAMILIAR = 1.4
_UNBOUNDED = list(FULL).index("linear")


def signs_of(weights: Floats, opinions: Floats) -> Floats:
    """For each incident, two signs of doubt: the belief's entropy, and how little the members claim its leader."""
    logits = weights @ opinions
    belief = softmax(logits)
    # The linear discriminant grows surer the stranger an incident is, so it is left out of the claim.
    claims = logits - weights[_UNBOUNDED] * opinions[:, _UNBOUNDED]
    entropy = -(belief * np.log(belief + 1e-300)).sum(axis=1)
    return np.array([entropy, -claims[np.arange(len(belief)), belief.argmax(axis=1)]]).T


def usual_signs(signs: Floats) -> Floats:
    return np.array([signs.mean(axis=0), np.maximum(signs.std(axis=0), _LEAST_SPREAD)])


def strangeness(doubt: float, trust: float, own: float, nearest: float) -> float:
    """`own` and `nearest` are closeness to the leading cause's best precedent and to any: 1 is usual, and 0 is chance.

    `doubt` sums the standardised signs, and counts only as far as the model can be trusted to judge this incident.
    """
    apart = (1 - min(own, 1.5)) / _CLOSENESS_SPREAD
    joint = (apart + trust * doubt) / math.sqrt(3 * (1 + 2 * trust))
    return min(max(joint, (1 - nearest) / _CLOSENESS_SPREAD - 1.2, -10), 10)


def out_of_range(beyond: float) -> float:
    """A number about ten times as far from the centre as any seen is unfamiliar, however well the rest fits."""
    return min(_UNFAMILIAR + 2 * (beyond - 2.3), 2.2)


def novelty_of(strange: float) -> float:
    return 1 / (1 + math.exp(-2 * (strange - _UNFAMILIAR)))


def unseen_share(strange: float, cases: int, seen_once: int) -> float:
    """The Good-Turing chance of a new cause, raised or lowered by how strange this incident is."""
    base = min((seen_once + 0.3) / (cases + 1), 0.5)
    odds = base / (1 - base) * math.exp(1.8 * strange - 1)
    return min(max(odds / (1 + odds), 0.8 * novelty_of(strange) ** 4, 1e-4), 0.95)
