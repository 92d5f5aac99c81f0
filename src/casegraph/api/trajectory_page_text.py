"""Stored values as the trajectory page spells them."""

from casegraph.graph_model.models import Decision, Outcome
from casegraph.pages.diagnoses import spelled

CAUSE_ANCHOR = "cause"


def step_anchor(position: int) -> str:
    """Where a row of the graph leads to in the timeline."""
    return f"step-{position}"


def step_heading(step: Decision, position: int) -> str:
    return f"{position} · {step.decision_type}" + (" · retracted" if step.retracted else "")


def measured(outcome: Outcome) -> str:
    return f"{outcome.metric} = {spelled(outcome.value)} {outcome.unit or ''}".rstrip()


def verdict(outcome: Outcome) -> str:
    return {True: "worked", False: "failed", None: "measured"}[outcome.success]
