"""Wasted cost: what is spent on an incident before the fix that works.

Each cause has one fix, which always works. An incident starts from its text and telemetry, and
a check shows what its case recorded of that condition, or nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TypeVar

from casegraph.diagnosis.results import Diagnosis
from casegraph.evaluation.results import WastedCost
from casegraph.evaluation.solved import Solved
from casegraph.facade import asking
from casegraph.memory import Memory
from casegraph.recall.questions import MAX_K

Item = TypeVar("Item")

REPAIRS = 100
"""By judgement. Each takes some ten diagnoses, so not every asked case is repaired."""
CHECK_COST = 1
WRONG_FIX_COST = 10
"""These are also what a diagnosis assumes where it is given no costs."""


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]


@dataclass
class _Investigation:
    """One case, as far as it has been looked into."""

    memory: Memory
    case: Solved
    checked: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def diagnose(self, k: int) -> Diagnosis:
        held = self.case.conditions
        found = {name: held[name] for name in self.checked if name in held}
        incident = {
            "text": self.case.text,
            "scene": self.case.scene,
            "conditions": self.case.read_conditions | found,
            "telemetry": self.case.telemetry,
            "empty": [name for name in self.checked if name not in held],
            "failed": self.failed,
            "k": k,
        }
        return asking.diagnose(self.memory.parts, incident)

    @property
    def spent(self) -> int:
        return CHECK_COST * len(self.checked) + WRONG_FIX_COST * len(self.failed)


@dataclass(frozen=True)
class Repairer:
    """Repairs the cases of one scene, by each of several policies."""

    memory: Memory
    commonest: Sequence[str]
    """All the causes that the scene was taught, the commonest first."""

    def wasted_cost(self, cases: Sequence[Solved], *, hindsight: bool) -> WastedCost:
        """The policy that is chosen in `hindsight` takes longer than all the others together."""
        return WastedCost(
            repaired=len(cases),
            next_step=fmean(map(self.following_next_step, cases)),
            fixed_checks=min(self._by_number_of_checks(cases)) if hindsight else None,
            all_known=fmean(map(self._knowing_everything, cases)),
            commonest_cause=fmean(self._fixing_in_order(case, ranked=[]) for case in cases),
        )

    def following_next_step(self, case: Solved) -> float:
        """Escalating is not free: the fixes that are left are then tried, the likeliest first."""
        investigation = _Investigation(self.memory, case)
        tried: set[str | None] = set()
        step = investigation.diagnose(k=1).next_step
        while step and step.kind != "escalate":
            if step.kind == "fix" and step.cause == case.cause:
                return investigation.spent
            done = investigation.checked if step.kind == "check" else investigation.failed
            assert step.name not in done, f"The plan repeats {step.name!r}."
            done.append(step.name)
            if step.kind == "fix":
                tried.add(step.cause)
            step = investigation.diagnose(k=1).next_step
        ranked = _causes(investigation.diagnose(MAX_K))
        return investigation.spent + self._fixing_in_order(case, ranked, tried)

    def _by_number_of_checks(self, cases: Sequence[Solved]) -> list[float]:
        """The mean waste of making 0, 1, 2 ... of the most informative checks, and then fixing.

        It ends where the checks alone cost as much as the best so far, or none is offered.
        """
        investigations = [_Investigation(self.memory, case) for case in cases]
        wasted = [0.0] * len(cases)
        going_on = dict(enumerate(investigations))
        means: list[float] = []
        while going_on:
            for at, investigation in list(going_on.items()):
                found = investigation.diagnose(MAX_K)
                fixing = self._fixing_in_order(investigation.case, _causes(found))
                wasted[at] = investigation.spent + fixing
                if found.next_checks:
                    best = max(found.next_checks, key=lambda check: check.bits)
                    investigation.checked.append(best.condition)
                else:
                    del going_on[at]
            means.append(fmean(wasted))
            at_least = [
                each.spent if at in going_on else wasted[at]
                for at, each in enumerate(investigations)
            ]
            if fmean(at_least) >= min(means):
                break
        return means

    def _knowing_everything(self, case: Solved) -> float:
        investigation = _Investigation(self.memory, case, [*case.conditions, *case.empty])
        return self._fixing_in_order(case, _causes(investigation.diagnose(MAX_K)))

    def _fixing_in_order(
        self, case: Solved, ranked: Sequence[str], tried: Collection[str | None] = ()
    ) -> float:
        """The causes that are not ranked come last. For one that is unknown, every fix fails."""
        order = [each for each in dict.fromkeys([*ranked, *self.commonest]) if each not in tried]
        wrong = order.index(case.cause) if case.cause in order else len(order)
        return WRONG_FIX_COST * wrong


def _causes(diagnosis: Diagnosis) -> list[str]:
    return [each.cause for each in diagnosis.causes]


def overall(scenes: Sequence[WastedCost]) -> WastedCost | None:
    """The means over all their repairs."""
    if not scenes:
        return None
    fixed_checks = [each.fixed_checks for each in scenes if each.fixed_checks is not None]
    counts = [each.repaired for each in scenes]
    return WastedCost(
        repaired=sum(counts),
        next_step=fmean([each.next_step for each in scenes], counts),
        fixed_checks=fmean(fixed_checks, counts) if fixed_checks else None,
        all_known=fmean([each.all_known for each in scenes], counts),
        commonest_cause=fmean([each.commonest_cause for each in scenes], counts),
    )
