"""Puts the planner's choices as steps, each with its reason and the episodes that it rests on."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from casegraph.core.postings import Floats
from casegraph.diagnosis.belief import Probabilities
from casegraph.diagnosis.incident import Success
from casegraph.diagnosis.repairs import Option, Repairs, Trial
from casegraph.diagnosis.results import Step, Suspect
from casegraph.diagnosis.troubleshooting import Problem, Try, Worthwhile
from casegraph.diagnosis.votes import PRECEDENTS
from casegraph.graph_model.signals import Signal
from casegraph.learning.model.features import Matrix
from casegraph.learning.model.novelty import ABSTAINING_NOVELTY

_LIKELY = 0.5
_LONGEST_QUOTE = 80
_CAUSES_COMPARED = 6
"""The likeliest, among which the two that a check best tells apart are named."""
_ALSO_CURES = 0.1
"""A further cause is mentioned if it makes up this share of a fix's chance. By judgement."""


@dataclass(frozen=True)
class Reasons:
    probabilities: Probabilities
    causes: Sequence[str]
    """Those in the running. A belief has one weight more, for all others."""
    repairs: Repairs
    precedents: Mapping[str, Sequence[str]]
    problem: Problem

    def check(
        self, condition: str, worthwhile: Worthwhile, cost: float, results: Matrix, belief: Floats
    ) -> Step:
        compared = self._best_told_apart(results, belief)
        told = " from ".join(map(self._with_chance, compared))
        how, episodes = self.repairs.own.how_checked(condition) if self.repairs.own else (None, ())
        nearest = [ids[0] for cause in compared if (ids := self.precedents.get(cause))]
        return Step(
            kind="check",
            name=condition,
            how=how,
            reason=(
                f"It helps to tell {told}. It costs {cost:g}, and is expected to save "
                f"{worthwhile.saving:.1f} in fixes that would not work."
            ),
            chance=worthwhile.chance_of_a_change,
            cost=cost,
            episodes=tuple(episodes[:PRECEDENTS] or nearest),
        )

    def fix(self, option: Option, attempt: Try, first: bool) -> Step:
        cause = self.causes[attempt.cause]
        fixes = self.repairs.of(cause)
        key = fixes.key(option.name)
        worked, failed = option.worked[attempt.cause], option.failed[attempt.cause]
        named = self._with_chance(cause) if first else cause
        episodes = fixes.episodes(key, cause, worked=True, most=PRECEDENTS)
        if worked:
            reason = f"It worked in {_count_of(worked, worked + failed)} with {named}."
        elif option.is_recorded:
            reason = f"It has worked for other causes, and may for {named}."
            episodes = fixes.episodes(key, None, worked=True, most=PRECEDENTS)
        else:
            reason = f"No confirmed episode says how {named} was fixed. See its precedents."
        when = fixes.condition_for(key, cause)
        if when:
            reason += f" It works best when {when}."
        return Step(
            kind="fix",
            name=option.name,
            reason=reason + self._also_cured(option, but_for=cause),
            chance=attempt.chance,
            cost=option.cost,
            cause=cause,
            episodes=episodes or tuple(self.precedents.get(cause, ())),
        )

    def mostly_fails(self, option: Option, belief: Floats) -> Step:
        column = int((option.failed * belief[:-1]).argmax())
        cause, worked, failed = self.causes[column], option.worked[column], option.failed[column]
        fixes = self.repairs.of(cause)
        key = fixes.key(option.name)
        reason = f"It failed in {_count_of(failed, worked + failed)} with {cause}."
        when = fixes.condition_for(key, cause)
        return Step(
            kind="fix",
            name=option.name,
            reason=f"{reason} It works only when {when}." if when else reason,
            chance=float(option.chances @ belief[:-1]),
            cost=min(option.cost, self.problem.cost_of_escalating),
            cause=cause,
            episodes=fixes.episodes(key, cause, worked=False, most=PRECEDENTS),
        )

    def escalation(self, belief: Floats, untried: Sequence[Option]) -> Step:
        """As the next step."""
        return self._escalation(self._why_escalate(untried), self._chance_of_no_cure(belief))

    def last_resort(self, belief: Floats, tries: Sequence[Try]) -> Step:
        """Should all the `tries` fail."""
        failing = max(math.prod(1 - each.chance for each in tries), sys.float_info.min)
        chance = self._chance_of_no_cure(belief) / failing
        return self._escalation("No other known fix is likely enough to work.", chance)

    def _why_escalate(self, untried: Sequence[Option]) -> str:
        ruled_out = self.repairs.incident.ruled_out
        if not self.causes:
            if ruled_out:
                return "No known cause is left."
            return "No confirmed episode is a guide to this incident."
        if self.probabilities.unseen >= _LIKELY:
            new = f"its cause is probably a new one ({_percentage(self.probabilities.unseen)})"
            if ruled_out or any(trial.failures for trial in self.repairs.tried):
                return f"After what has been tried, {new}."
            return f"It is unlike the confirmed episodes, so {new}."
        if self.probabilities.by_cause[self.causes[0]] >= _LIKELY:
            leader = self._with_chance(self.causes[0])
            if self.repairs.have_all_failed(self.causes)[0]:
                return f"The cause may still be {leader}, but its known fixes have failed."
            best = max(untried, key=lambda each: each.chances[0], default=None)
            if best and best.cost == math.inf:
                return f'The cause is probably {leader}, but "{best.name}" has an infinite cost.'
            return f"The cause is probably {leader}, but no known fix is worth its cost here."
        return "No known fix is likely enough to work to be worth its cost."

    def _escalation(self, reason: str, chance: float) -> Step:
        nearest = self.precedents.get(self.causes[0], ()) if self.causes else ()
        return Step(
            kind="escalate",
            name="Escalate",
            reason=reason,
            chance=min(chance, 1.0),
            cost=self.problem.cost_of_escalating,
            episodes=tuple(nearest),
        )

    def _chance_of_no_cure(self, belief: Floats) -> float:
        return float((1 - self.problem.chances).prod(axis=0) @ belief)

    def _best_told_apart(self, results: Matrix, belief: Floats) -> list[str]:
        """The two likely causes whose results differ most."""
        count = min(len(self.causes), _CAUSES_COMPARED)
        likely, chances = results[:count], belief[:count]
        differences = abs(likely[:, None] - likely).sum(axis=2) * chances * chances[:, None]
        pair = sorted(divmod(int(differences.argmax()), count))
        return [self.causes[column] for column in dict.fromkeys(pair)]

    def _also_cured(self, option: Option, but_for: str) -> str:
        shares = option.chances * [self.probabilities.by_cause[cause] for cause in self.causes]
        is_told = (option.worked > 0) & (shares >= _ALSO_CURES * shares.sum())
        others = [cause for cause in compress(self.causes, is_told) if cause != but_for]
        return f" It has also worked for {' and '.join(others[:2])}." if others else ""

    def _with_chance(self, cause: str) -> str:
        return f"{cause} ({_percentage(self.probabilities.by_cause[cause])})"


def failed_here(trial: Trial) -> Step:
    times = {1: "", 2: " twice"}.get(trial.failures, f" {trial.failures} times")
    reason = f"It has already failed{times} in this incident."
    return Step(kind="fix", name=trial.wording, reason=reason, chance=0.0)


def with_caveats(step: Step, probabilities: Probabilities, success: Success | None) -> Step:
    reason = step.reason
    if step.kind != "escalate" and probabilities.novelty >= ABSTAINING_NOVELTY:
        reason += f" The cause may also be a new one ({_percentage(probabilities.unseen)})."
    if success:
        reason = f'Only if "{success.action[:_LONGEST_QUOTE]}" has not settled it. {reason}'
    return step.model_copy(update={"reason": reason})


def with_the_telemetry(
    step: Step | None, suspects: Sequence[Suspect], signals: Sequence[Signal], is_quiet: bool
) -> Step | None:
    """Whoever takes over an incident with telemetry is told where to look."""
    if step is None or step.kind != "escalate":
        return step
    sentences = [step.reason]
    if suspects:
        first = suspects[0]
        why = (first.reason or first.signals[0].text).rstrip(".")
        sentences.append(
            f"Look first at {first.component} ({_percentage(first.probability)}): {why}."
        )
    if signals:
        lead = "Also in the telemetry" if suspects else "In the telemetry"
        sentences.append(f"{lead}: {signals[0].text.rstrip('.')}.")
    if is_quiet:
        sentences.append("Nothing stands out in the telemetry.")
    return step.model_copy(update={"reason": " ".join(sentences)})


def _count_of(some: float, tries: float) -> str:
    return f"{some:,.0f} of {tries:,.0f} tries" if tries > 1 else "its one try"


def _percentage(chance: float) -> str:
    if chance < 0.005:
        return "under 1%"
    return f"{min(chance, 0.99):.0%}"
