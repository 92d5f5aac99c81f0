"""Which unknown condition to look at next.

Checks are ranked by the information that their result is expected to give about the cause
(Lindley, 1956), divided by their cost. Every constant here is by judgement.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.features import Matrix

_OFFERED = 5
_LEAST_BITS = 0.005
_LEAST_SHARE_OF_ENTROPY = 0.03
"""A check is worth a look only if it gives both that many bits and this share of what is unsure."""
_IN_THE_RUNNING = 1e-4
"""Causes with less than this share of the leader's chance are left out, which saves time."""
_DEFAULT_COST = 1.0
NEARLY_FREE = 1e-9
"""Stands for a cost of 0, so that free steps are still put in order."""
_NEARLY_IMPOSSIBLE = np.float32(1e-20)
"""Added to every chance, so that it has a log."""


@dataclass(frozen=True)
class Check:
    """One way to look at a condition."""

    condition: str
    kind: Literal["number", "word", "tag"]
    marks: Sequence[Any]
    """A number's cut points, whose results are the ranges below, between and above them;
    a word's values, whose results are those and then any other;
    or one tag, whose results are that it is there and that it is not."""
    may_be_empty: bool = False
    """Whether it has a last result more: that nothing is found."""
    typical: Sequence[float] = ()
    """For a number, the median of the examples in each range."""
    lowest: Sequence[float] = ()
    highest: Sequence[float] = ()
    """For a number, the ends of the examples in each range."""
    gaps: Sequence[int] = ()
    """For a number, which of its cut points lie in a wide stretch that has no examples."""
    lists_with: Sequence[Sequence[Any]] = ()
    lists_without: Sequence[Sequence[Any]] = ()
    """For a tag, examples' lists that have it and that lack it, one from each cause.
    With none, that result is not stated."""


class Offer(NamedTuple):
    """A check that is worth a look."""

    check: Check
    bits: float
    cost: float
    joint: Matrix
    """The chance of each cause that is in the running together with each of its results."""


class Outlook(NamedTuple):
    """What may come of every check, over the causes that are still in the running."""

    causes: list[str]
    prior: Floats
    """It adds up to 1."""
    joint: Matrix
    """The chance of each cause together with each result."""
    learned_share: float
    """The chance that the cause is one of the model's. A check says nothing of the others."""


@dataclass(frozen=True)
class Checks:
    checks: Sequence[Check]
    starts: Longs
    """Where each check's results start among the columns, and where the last end."""
    chances: Matrix
    """By the profile's component, then by result."""

    def outlook(
        self, causes: Sequence[str], belief: Floats, component_starts: Longs, shares: Floats
    ) -> Outlook | None:
        """None unless two causes are in the running. `belief` may add up to less than 1."""
        running = np.flatnonzero(belief > _IN_THE_RUNNING * belief.max()).tolist()
        if len(running) < 2:
            return None
        prior = belief / belief[running].sum()
        weights = (shares * np.repeat(prior, np.diff(component_starts))).astype(np.float32)
        joint = summed_by_cause(self.chances, weights, component_starts, running)
        return Outlook(
            causes=[causes[cause] for cause in running],
            prior=prior[running],
            joint=joint + _NEARLY_IMPOSSIBLE,
            learned_share=belief.sum(),
        )

    def best(
        self,
        outlook: Outlook,
        known: Collection[str],
        costs: Mapping[str, float],
        first: str | None = None,
    ) -> list[Offer]:
        """At most one for each condition. That of `first` leads, however little it tells."""
        entropy = -outlook.prior @ np.log2(outlook.prior)
        bits = (entropy - self._entropy_after(outlook.joint)) * outlook.learned_share
        least_bits = max(_LEAST_BITS, _LEAST_SHARE_OF_ENTROPY * float(entropy))
        cost = costs_of((check.condition for check in self.checks), costs, known)
        best_first = np.argsort(-bits / np.maximum(cost, NEARLY_FREE), kind="stable")
        is_worth_it = (bits >= least_bits) & (cost < np.inf)
        ranked = best_first[is_worth_it[best_first]].tolist()
        if first is not None:
            wanted = [at for at in best_first.tolist() if self.checks[at].condition == first]
            ranked = wanted + ranked

        offered: dict[str, Offer] = {}
        for at in ranked:
            check = self.checks[at]
            if check.condition in known or check.condition in offered:
                continue
            joint = outlook.joint[:, self.starts[at] : self.starts[at + 1]]
            offered[check.condition] = Offer(check, max(bits[at], 0), cost[at], joint)
            if len(offered) == _OFFERED:
                break
        return list(offered.values())

    def _entropy_after(self, joint: Matrix) -> Floats:
        """By check, the entropy of the cause given its result: H(cause, result) - H(result)."""
        of_result = joint.sum(axis=0)
        by_result = of_result * np.log2(of_result) - (joint * np.log2(joint)).sum(axis=0)
        return np.add.reduceat(by_result, self.starts[:-1], dtype=np.float64)


def summed_by_cause(
    by_component: Matrix, weights: Matrix, component_starts: Longs, causes: Iterable[int]
) -> Matrix:
    """For each of the causes, the weighted sum of its components' rows."""
    starts = component_starts.tolist()
    spans = [slice(starts[cause], starts[cause + 1]) for cause in causes]
    return np.array([weights[span] @ by_component[span] for span in spans])


def costs_of(
    conditions: Iterable[str], given: Mapping[str, float], known: Collection[str]
) -> Floats:
    """Of checking each. That of a condition which is already known is infinite."""
    costs = {**given, **dict.fromkeys(known, np.inf)}
    return np.array([costs.get(condition, _DEFAULT_COST) for condition in conditions])
