"""The expected cost of a repair, and what a check would save of it.

This is decision-theoretic troubleshooting (Heckerman, Breese and Rommelse, 1995). Fixes are tried
in the order of their chance over their cost, and a check is made if it saves more than it costs.
A belief here is a weight for each cause, and a last one for all causes that have no known fix.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.learning.model.checks import NEARLY_FREE
from casegraph.learning.model.features import Matrix

_CHECKS_VALUED = 8
"""The most promising, by a bound that is quick to find. The number is by judgement."""
_LEAST_SAVING = 0.01
"""Of a fix's cost. Even a free check must save that much, or it would be made for nothing."""


class Try(NamedTuple):
    fix: int
    chance: float
    """That it works, should all before it have failed."""
    cause: int
    """The one that it would most likely cure."""


class Worthwhile(NamedTuple):
    check: int
    saving: float
    """Before its own cost."""
    chance_of_a_change: float
    """That its result changes which fix comes first."""


@dataclass(frozen=True)
class Problem:
    chances: Floats
    """That each fix works, by fix and cause."""
    costs: Floats
    """By fix."""
    cost_of_escalating: float

    def sequence(self, belief: Floats, most: int) -> list[Try]:
        """The fixes that are worth trying with no further check, in order."""
        tries: list[Try] = []
        per_cost = 1 / np.maximum(self.costs, NEARLY_FREE)
        while len(tries) < min(most, len(self.costs)):
            chances = self.chances @ belief / belief.sum()
            fix = int((chances * per_cost).argmax())
            if not per_cost[fix] or chances[fix] * self.cost_of_escalating <= self.costs[fix]:
                break
            cause = int((self.chances[fix] * belief).argmax())
            tries.append(Try(fix, float(chances[fix]), cause))
            belief = belief * (1 - self.chances[fix])
            per_cost[fix] = 0
        return tries

    def saving_of_certainty(self, belief: Floats) -> float:
        """What knowing the cause would save. No check can save more."""
        if not len(self.costs):
            return 0.0
        cured = self._cures * belief
        cost, _ = self._cost_of_repair(
            np.vstack([cured.sum(axis=1), cured.T]), np.append(belief.sum(), belief)
        )
        return float(cost[0] - cost[1:].sum())

    def worthwhile_checks(
        self, belief: Floats, results: Matrix, starts: Longs, costs: Floats
    ) -> list[Worthwhile]:
        """Those that save more than they cost, best first.

        `results` are chances by cause and result, and `starts` where each check's begin and the
        last end. A check whose cost is infinite is not made.
        """
        if not len(self.costs):
            return []
        weights = belief.astype(np.float32)
        cured = (self._cures * weights) @ results
        reached = weights @ results
        promising = self._most_promising(belief, cured, starts, costs)
        if not promising:
            return []
        spans = [np.arange(starts[check], starts[check + 1]) for check in promising]
        firsts = np.cumsum([0, *map(len, spans[:-1])])
        columns = np.concatenate(spans)
        cured_now = self._cures @ belief
        cost, first_fix = self._cost_of_repair(
            np.vstack([cured_now, cured[:, columns].T]), np.append(belief.sum(), reached[columns])
        )
        savings = cost[0] - np.add.reduceat(cost[1:], firsts)
        changes = np.add.reduceat(reached[columns] * (first_fix[1:] != first_fix[0]), firsts)
        least = _LEAST_SAVING * self.costs.min()
        return [
            Worthwhile(check, float(saving), min(float(change), 1.0))
            for check, saving, change in zip(promising, savings, changes, strict=True)
            if saving > max(costs[check], least)
        ]

    @cached_property
    def _cures(self) -> Matrix:
        """By fix and cause, the chance that it is the one to work if that cause's best come first.

        With these a whole sequence is costed at once, and two fixes for one cause share it.
        """
        per_cost = self.chances / np.maximum(self.costs, NEARLY_FREE)[:, None]
        order = np.argsort(-per_cost, axis=0, kind="stable")
        causes = np.arange(self.chances.shape[1])
        in_order = self.chances[order, causes]
        in_order[1:] *= np.cumprod(1 - in_order[:-1], axis=0)
        cures = np.empty(self.chances.shape, np.float32)
        cures[order, causes] = in_order
        return cures

    def _most_promising(
        self, belief: Floats, cured: Matrix, starts: Longs, costs: Floats
    ) -> list[int]:
        """By a smooth bound on the cost of guessing (Arikan, 1996).

        Unlike the saving itself, it gives credit for narrowing the field towards a later check.
        """
        roots = np.sqrt(np.maximum(self.costs, NEARLY_FREE), dtype=np.float32)
        before = (roots @ np.sqrt(self._cures @ belief)) ** 2
        after = np.add.reduceat((roots @ np.sqrt(cured)) ** 2, starts[:-1])
        promise = (before - after) / np.maximum(costs, NEARLY_FREE)
        best_first = np.argsort(-promise, kind="stable")
        promising: list[int] = best_first[promise[best_first] > 0][:_CHECKS_VALUED].tolist()
        return promising

    def _cost_of_repair(self, cured: Floats, reached: Floats) -> tuple[Floats, Longs]:
        """For each row of the weights that the fixes would cure: the cost, and the first fix.

        It escalates at the point where that is cheapest.
        """
        order = np.argsort(-cured / np.maximum(self.costs, NEARLY_FREE), axis=1, kind="stable")
        in_order = np.take_along_axis(cured, order, axis=1)
        left = reached[:, None] - in_order.cumsum(axis=1)
        spent = (self.costs[order] * (left + in_order)).cumsum(axis=1)
        cheapest = (spent + self.cost_of_escalating * left).min(axis=1)
        return np.minimum(cheapest, self.cost_of_escalating * reached), order[:, 0]
