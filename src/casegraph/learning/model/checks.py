"""Which unknown condition to look at next: the one whose result is expected to say most about the cause."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import numpy as np

from casegraph.core.postings import Floats, Longs
from casegraph.diagnosis.results import CheckResult, NextCheck
from casegraph.learning.model.features import Matrix

_OFFERED = 5
_WORTH_A_LOOK = 0.005
"""In bits."""
_IN_THE_RUNNING = 1e-4
_RARE_RESULT = 0.02


@dataclass(frozen=True)
class Test:
    """One way to look at a condition. `marks` are a number's cut points, the words it can be, or the one tag."""

    condition: str
    kind: Literal["number", "word", "tag"]
    marks: Sequence[Any]


@dataclass(frozen=True)
class Checks:
    tests: Sequence[Test]
    starts: Longs
    """Where each test's results start among the columns, and where the last end."""
    chances: Matrix
    """By component, then by result."""

    def best(
        self,
        causes: Sequence[str],
        belief: Floats,
        components: tuple[Longs, Floats],
        known: Collection[str],
        costs: Mapping[str, float],
    ) -> tuple[NextCheck, ...]:
        """`belief` may add up to under 1. `components` is where each cause's components start, and their shares."""
        (first, shares), leading = (
            components,
            np.flatnonzero(belief > _IN_THE_RUNNING * belief.max()).tolist(),
        )
        if len(leading) < 2:
            return ()
        weights = (shares * np.repeat(belief / belief[leading].sum(), np.diff(first))).astype(
            np.float32
        )
        spans = [slice(first[cause], first[cause + 1]) for cause in leading]
        joint = np.array([weights[span] @ self.chances[span] for span in spans]) + np.float32(1e-20)
        result, prior = joint.sum(axis=0), belief[leading] / belief[leading].sum()
        surprise = (joint * np.log2(joint)).sum(axis=0) - result * np.log2(result)
        bits = np.add.reduceat(surprise, self.starts[:-1], dtype=np.float64) - prior @ np.log2(
            prior
        )
        bits, least = bits * belief.sum(), max(_WORTH_A_LOOK, -0.03 * prior @ np.log2(prior))
        price = (
            np.array([costs.get(test.condition, 1.0) for test in self.tests])
            if costs
            else np.ones(len(bits))
        )

        offered: dict[str, NextCheck] = {}
        names = [causes[cause] for cause in leading]
        for at in np.argsort(-bits / np.maximum(price, 1e-9), kind="stable").tolist():
            test = self.tests[at]
            if (
                bits[at] < least
                or price[at] == np.inf
                or test.condition in known
                or test.condition in offered
            ):
                continue
            results = _results(test, joint[:, self.starts[at] : self.starts[at + 1]], names)
            offered[test.condition] = NextCheck(
                condition=test.condition, bits=bits[at], cost=price[at], results=results
            )
            if len(offered) == _OFFERED:
                break
        return tuple(offered.values())


def _results(test: Test, joint: Matrix, causes: Sequence[str]) -> tuple[CheckResult, ...]:
    """Neighbouring ranges of a number that point the same way are told as one."""
    leaders, chances, shares = (
        joint.argmax(axis=0).tolist(),
        joint.sum(axis=0).tolist(),
        joint.max(axis=0).tolist(),
    )
    runs = [[at] for at in range(len(leaders))]
    if test.kind == "number":
        runs = [list(run) for _, run in groupby(range(len(leaders)), leaders.__getitem__)]
    results = []
    for run in runs:
        low, high, chance = run[0], run[-1], sum(chances[at] for at in run)
        if chance < _RARE_RESULT or (test.kind == "word" and low == len(test.marks)):
            continue
        where: Any
        if test.kind == "number":
            where = {"gte": test.marks[low - 1]} if low else {}
            where |= {"lt": test.marks[high]} if high < len(test.marks) else {}
        else:
            where = (
                test.marks[low]
                if test.kind == "word"
                else {"lacks" if low else "has": test.marks[0]}
            )
        probability = min(sum(shares[at] for at in run) / chance, 1)
        results.append(
            CheckResult(
                result=where, chance=chance, cause=causes[leaders[low]], probability=probability
            )
        )
    return tuple(results)
