"""Conditions that only a reading of telemetry can give. Nobody can look one up by hand."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import inf

from casegraph.diagnosis.planner import Plan
from casegraph.diagnosis.results import Step
from casegraph.graph_model.read_conditions import is_change_of_a_metric, source_of_read
from casegraph.graph_model.signals import Source


@dataclass(frozen=True)
class Attaching:
    read: Collection[str]
    """The scene's conditions that no caller has ever given."""
    attached: Collection[str]
    """The kinds of telemetry that the incident has."""
    can_fetch_series: bool

    def costs_of_steps(self, costs: Mapping[str, float]) -> dict[str, float]:
        """What a reading did not find in its kind of telemetry is not there to be found."""
        if not self.attached:
            return dict(costs)
        return {
            **costs,
            **{name: inf for name in self.read if source_of_read(name) in self.attached},
        }

    def costs_of_other_checks(
        self, costs: Mapping[str, float], step: Step | None
    ) -> dict[str, float]:
        """Beside the next step, it lists only a missing metric, or what a query answers."""
        fetched = {"series"} if self.can_fetch_series else set()
        unanswered = {name for name in self.read if source_of_read(name) not in fetched}
        if step:
            unanswered.discard(step.name)
        never = self.costs_of_steps({}) | dict.fromkeys(unanswered, inf)
        return {**costs, **{name: inf for name in never if not is_change_of_a_metric(name)}}

    def told_plainly(self, plan: Plan) -> Plan:
        """Each check of such a condition says what to attach, and no kind is asked for twice."""
        if plan.next_step is None:
            return plan
        steps: list[Step] = []
        for step in map(self._told_plainly, (plan.next_step, *plan.later)):
            if step.attach is None or all(each.attach != step.attach for each in steps):
                steps.append(step)
        next_step, *later = steps
        return plan._replace(next_step=next_step, later=tuple(later))

    def _told_plainly(self, step: Step) -> Step:
        if step.kind != "check" or step.name not in self.read:
            return step
        kind: Source = source_of_read(step.name)
        how = f"Attach the {kind}, from a normal stretch before the fault until now."
        return step.model_copy(update={"attach": kind, "how": how})
