"""Chooses the next step, the steps after it, and the fixes to leave alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import median_low
from typing import NamedTuple

import numpy as np

from casegraph.core.names import name_key
from casegraph.core.postings import Floats
from casegraph.curation.costs import ESCALATE
from casegraph.diagnosis.belief import Probabilities
from casegraph.diagnosis.judgement import Judgement
from casegraph.diagnosis.reasoning import Reasoning
from casegraph.diagnosis.reasons import Reasons, failed_here, with_caveats
from casegraph.diagnosis.repairs import FIX_COST, Option, Repairs
from casegraph.diagnosis.results import Step
from casegraph.diagnosis.troubleshooting import Problem
from casegraph.learning.model.checks import costs_of

# All by judgement.
_FIXES_IN_AN_ESCALATION = 20
"""So a fix of the usual cost is worth trying while its chance is above one in twenty."""
_DEAREST_FIXES_IN_AN_ESCALATION = 3
"""So that a costly fix which is likely to work is not passed over."""
_MOST_FIXES_IN_THE_DEAREST = 100
_MOST_CAUSES = 30
_IN_THE_RUNNING = 1e-3
"""Less likely causes than this share of the leader's chance are not planned for."""
_STEPS_AHEAD = 4
_MOST_CHECKS_AHEAD = 2
_MOSTLY_UNSEEN = 0.5
_PROMISING = 0.25
"""History is a poor guide to an unfamiliar incident, so there a fix needs this chance.
Another scene's history is no guide to it at all."""
_MOSTLY_FAILS = 1 / 3
"""An action that has failed before is avoided if its chance under these conditions is less."""
_MOSTLY_WORKS = 0.5
_LIKELY = 0.25
"""The usual fix of a cause with this share of the leader's chance is never avoided."""
_FAILURES_TO_AVOID = 1.5
"""Weighted by their causes' chances: more than a single failure of a certain cause."""
_MOST_AVOIDED = 5
_DEAREST = 1e12
"""A greater cost counts as this, so that sums of costs keep their precision."""


class Plan(NamedTuple):
    next_step: Step | None
    later: tuple[Step, ...]
    avoid: tuple[Step, ...]


@dataclass(frozen=True)
class Planner:
    reasoning: Reasoning
    judgement: Judgement | None
    precedents: Mapping[str, Sequence[str]]
    """Ids, by cause."""
    costs: Mapping[str, float]
    """Those of checks are in the scene's spelling."""

    def plan(self, probabilities: Probabilities, repairs: Repairs) -> Plan:
        """`probabilities` are what the reasoning makes of these repairs."""
        failed = tuple(failed_here(trial) for trial in repairs.tried if not trial.worked)
        if _is_settled(probabilities, repairs):
            return Plan(None, (), failed)
        later, hopeless = self._steps(probabilities, repairs)
        next_step = next(later)
        if next_step.kind == "fix":
            # So the plan opens with what the next diagnosis would say, which may be a check.
            after = repairs.after_failure_of(next_step.name)
            later, _ = self._steps(self.reasoning.given(after), after)

        others = (each for each in hopeless if each.name != next_step.name)
        avoid = list(islice(others, _MOST_AVOIDED))
        avoided = {each.name for each in avoid}
        wanted = (each for each in later if each.kind != "fix" or each.name not in avoided)
        next_step = with_caveats(next_step, probabilities, repairs.incident.success())
        return Plan(next_step, tuple(islice(wanted, _STEPS_AHEAD)), (*failed, *avoid))

    def _steps(
        self, probabilities: Probabilities, repairs: Repairs
    ) -> tuple[Iterator[Step], Iterator[Step]]:
        """Those to take, and the fixes that mostly fail. Each is put in words when it is wanted."""
        causes = _in_the_running(probabilities)
        chances = [probabilities.by_cause[cause] for cause in causes]
        belief = np.array([*chances, max(1 - sum(chances), 0.0)])
        untried = repairs.untried(repairs.options(causes), causes)
        allowed = [each for each in untried if each.cost < math.inf]
        # No known fix cures the last column, which stands for all other causes.
        cures = np.zeros((len(allowed), len(belief)))
        for row, each in enumerate(allowed):
            cures[row, :-1] = each.chances
        problem = Problem(
            chances=cures,
            costs=np.array([min(each.cost, _DEAREST) for each in allowed]),
            cost_of_escalating=_cost_of_escalating(allowed, self.costs),
        )
        reasons = Reasons(probabilities, causes, repairs, self.precedents, problem)
        hopeless = (
            reasons.mostly_fails(each, belief)
            for each in untried
            if each.is_recorded and _mostly_fails(each, belief)
        )

        tries = problem.sequence(belief, _STEPS_AHEAD)
        fixes = (reasons.fix(allowed[each.fix], each, first=each is tries[0]) for each in tries)
        is_own = bool(tries) and causes[tries[0].cause] not in repairs.borrowed
        is_promising = is_own and tries[0].chance >= _PROMISING
        is_new = self.reasoning.is_unfamiliar and probabilities.unseen > _MOSTLY_UNSEEN
        if is_new and not is_promising:
            return chain([reasons.escalation(belief, untried)], fixes), hopeless
        checks = self._checks(problem, belief, reasons)
        if not checks and not tries:
            return iter([reasons.escalation(belief, untried)]), hopeless
        last = [reasons.last_resort(belief, tries)] if len(tries) < _STEPS_AHEAD else []
        return chain(checks, fixes, last), hopeless

    def _checks(self, problem: Problem, belief: Floats, reasons: Reasons) -> list[Step]:
        """Those that save more than they cost, and at most one of each condition."""
        judgement = self.judgement
        if judgement is None or judgement.belief.shares is None:
            return []
        model, situation = judgement.model, judgement.situation
        conditions, starts = model.forecast.conditions, model.forecast.starts
        costs = costs_of(conditions, self.costs, known={*situation.conditions, *situation.empty})
        cheapest = costs.min(initial=math.inf)
        if cheapest == math.inf or problem.saving_of_certainty(belief) <= cheapest:
            return []
        results = model.results_of_checks(judgement.belief, reasons.causes, belief)
        if results is None:
            return []
        steps: dict[str, Step] = {}
        for worthwhile in problem.worthwhile_checks(belief, results, starts, costs):
            at = worthwhile.check
            if conditions[at] not in steps and len(steps) < _MOST_CHECKS_AHEAD:
                its_results = results[:, starts[at] : starts[at + 1]]
                step = reasons.check(conditions[at], worthwhile, costs[at], its_results, belief)
                steps[step.name] = step
        return list(steps.values())


def _in_the_running(probabilities: Probabilities) -> list[str]:
    likeliest = probabilities.ranked()[:_MOST_CAUSES]
    chances = probabilities.by_cause
    return [each for each in likeliest if chances[each] >= _IN_THE_RUNNING * chances[likeliest[0]]]


def _cost_of_escalating(options: Sequence[Option], costs: Mapping[str, float]) -> float:
    given = [cost for name, cost in costs.items() if name_key(name) == ESCALATE]
    if given:
        return min(given[-1], _DEAREST)
    fix_costs = [min(each.cost, _DEAREST) for each in options if each.cost] or [FIX_COST]
    usual = median_low(fix_costs)
    # One fix that costs a fortune must not make every long shot worth trying.
    dearest = min(max(fix_costs), _MOST_FIXES_IN_THE_DEAREST * usual)
    return max(_FIXES_IN_AN_ESCALATION * usual, _DEAREST_FIXES_IN_AN_ESCALATION * dearest)


def _is_settled(probabilities: Probabilities, repairs: Repairs) -> bool:
    """An action that met its measure may have been a step on the way, unless it is a known fix."""
    success = repairs.incident.success()
    if success is None:
        return False
    return success.is_said_to_fix or repairs.is_a_cure(success.action, list(probabilities.by_cause))


def _mostly_fails(option: Option, belief: Floats) -> bool:
    """One that is unlikely only because its own cause is unlikely needs no warning."""
    chances = belief[:-1]
    if option.failed.dot(chances) < _FAILURES_TO_AVOID:
        return False
    is_likely = chances >= _LIKELY * chances.max()
    if (option.chances[is_likely] > _MOSTLY_WORKS).any():
        return False
    has_failed = option.failed > 0
    where_it_failed = np.average(option.chances[has_failed], weights=chances[has_failed])
    return bool(where_it_failed < _MOSTLY_FAILS and option.chances @ chances < _MOSTLY_FAILS)
