"""Chooses the next step, the steps after it, and the fixes to leave alone."""

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from casegraph.core.names import name_key
from casegraph.core.postings import Floats
from casegraph.diagnosis.belief import Probabilities
from casegraph.diagnosis.judgement import Judgement
from casegraph.diagnosis.reasons import Reasons
from casegraph.diagnosis.repairs import ESCALATE, FIX_COST, Option, Repairs
from casegraph.diagnosis.results import Step
from casegraph.diagnosis.troubleshooting import Problem
from casegraph.learning.model.checks import costs_of

# All by judgement.
_FIXES_IN_AN_ESCALATION = 20
"""So a fix of the usual cost is worth trying while its chance is above one in twenty."""
_DEAREST_FIXES_IN_AN_ESCALATION = 3
"""So that a costly fix which is likely to work is not passed over."""
_MOST_CAUSES = 30
_IN_THE_RUNNING = 1e-3
"""Less likely causes than this share of the leader's chance are not planned for."""
_STEPS_AHEAD = 4
_MOST_CHECKS_AHEAD = 2
_MOSTLY_UNSEEN = 0.5
_PROMISING = 0.25
"""History is a poor guide to an unfamiliar incident, so there a fix needs this chance."""
_MOSTLY_FAILS = 1 / 3
"""An action is avoided if it has worked in less than this share of its tries on likely causes."""
_FAILURES_TO_AVOID = 1.5
"""Weighted by their causes' chances: more than a single failure of a certain cause."""
_MOST_AVOIDED = 5


class Plan(NamedTuple):
    next_step: Step | None
    later: tuple[Step, ...]
    avoid: tuple[Step, ...]


def plan(
    probabilities: Probabilities,
    was_unfamiliar: bool,
    repairs: Repairs,
    judgement: Judgement | None,
    precedents: Mapping[str, Sequence[str]],
    costs: Mapping[str, float],
) -> Plan:
    """`was_unfamiliar` is by the text and conditions alone, and `precedents` are ids by cause.

    `costs` hold those of checks, in the scene's spelling.
    """
    causes = _in_the_running(probabilities)
    chances = [probabilities.by_cause[cause] for cause in causes]
    belief = np.array([*chances, max(1 - sum(chances), 0.0)])
    options = repairs.options(causes)
    untried = repairs.untried(options, causes)
    affordable = [each for each in untried if each.cost < math.inf]
    problem = Problem(
        chances=np.array([[*each.chances, 0] for each in affordable]).reshape(-1, len(belief)),
        costs=np.array([each.cost for each in affordable]),
        cost_of_escalating=_cost_of_escalating(affordable, costs),
    )
    reasons = Reasons(probabilities, causes, repairs, precedents, problem)
    failed_here = [reasons.failed_here(trial) for trial in repairs.tried if not trial.worked]
    if _is_settled(probabilities, repairs):
        return Plan(None, (), tuple(failed_here))

    tries = problem.sequence(belief, _STEPS_AHEAD + 1)
    fixes = [reasons.fix(affordable[each.fix], each, first=each is tries[0]) for each in tries]
    is_promising = bool(tries) and tries[0].chance >= _PROMISING
    if was_unfamiliar and probabilities.unseen > _MOSTLY_UNSEEN and not is_promising:
        steps = [reasons.escalation(belief), *fixes]
    else:
        checks = _checks(problem, belief, causes, judgement, costs, reasons)
        steps = [*checks, *fixes]
        steps.append(reasons.last_resort(belief, tries) if steps else reasons.escalation(belief))

    next_step, *later = steps
    hopeless = [each for each in untried if _mostly_fails(each, belief[:-1])]
    avoid = [reasons.mostly_fails(each, belief) for each in hopeless if each.name != next_step.name]
    avoided = {each.name for each in avoid}
    later = [each for each in later if each.kind != "fix" or each.name not in avoided]
    return Plan(next_step, tuple(later[:_STEPS_AHEAD]), (*failed_here, *avoid[:_MOST_AVOIDED]))


def _checks(
    problem: Problem,
    belief: Floats,
    causes: Sequence[str],
    judgement: Judgement | None,
    costs: Mapping[str, float],
    reasons: Reasons,
) -> list[Step]:
    """Those that save more than they cost, and at most one of each condition."""
    if judgement is None or judgement.belief.shares is None:
        return []
    model, situation = judgement.model, judgement.situation
    results = model.results_of_checks(judgement.belief, causes, belief)
    if results is None:
        return []
    conditions, starts = model.forecast.conditions, model.forecast.starts
    check_costs = costs_of(conditions, costs, known={*situation.conditions, *situation.empty})
    steps: dict[str, Step] = {}
    for worthwhile in problem.worthwhile_checks(belief, results, starts, check_costs):
        at = worthwhile.check
        condition = conditions[at]
        if condition not in steps and len(steps) < _MOST_CHECKS_AHEAD:
            own_results = results[:, starts[at] : starts[at + 1]]
            steps[condition] = reasons.check(
                condition, worthwhile, check_costs.item(at), own_results, belief
            )
    return list(steps.values())


def _in_the_running(probabilities: Probabilities) -> list[str]:
    likeliest = probabilities.ranked()[:_MOST_CAUSES]
    chances = probabilities.by_cause
    return [each for each in likeliest if chances[each] >= _IN_THE_RUNNING * chances[likeliest[0]]]


def _cost_of_escalating(options: Sequence[Option], costs: Mapping[str, float]) -> float:
    given = [cost for name, cost in costs.items() if name_key(name) == ESCALATE]
    if given:
        return min(given[-1], np.finfo(np.float32).max.item())
    fix_costs = [each.cost for each in options if each.cost] or [FIX_COST]
    return max(
        _FIXES_IN_AN_ESCALATION * median(fix_costs),
        _DEAREST_FIXES_IN_AN_ESCALATION * max(fix_costs),
    )


def _is_settled(probabilities: Probabilities, repairs: Repairs) -> bool:
    """An action that went well may have been only a step on the way, unless it is a known fix."""
    worked = (trial for trial in repairs.tried if trial.worked)
    return any(repairs.is_understood(trial.wording, probabilities.by_cause) for trial in worked)


def _mostly_fails(option: Option, chances: Floats) -> bool:
    worked, failed = option.worked @ chances, option.failed @ chances
    is_rare = option.chances @ chances < _MOSTLY_FAILS
    return bool(failed >= _FAILURES_TO_AVOID and is_rare and worked < failed)
