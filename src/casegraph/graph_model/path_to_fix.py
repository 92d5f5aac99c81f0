"""The checks and attempts by which an investigation reached its fix."""

from datetime import datetime
from typing import Literal, NamedTuple

from casegraph.core.names import name_key
from casegraph.graph_model.credit import attempts_by_position, credit_in
from casegraph.graph_model.models import CHECK, Decision, Episode
from casegraph.graph_model.progress import attempt_of

StepKind = Literal["check", "failed", "worked", "fix"]
"""An attempt that only `worked` went as planned. The `fix` ended the incident."""


class PathStep(NamedTuple):
    kind: StepKind
    name: str
    """The conditions that were checked, or the action."""
    time: datetime


def path_to_fix(confirmed: Episode) -> list[PathStep]:
    """`confirmed` is the confirmed part of an episode. The last step is the fix.

    It is empty if nothing is known to have fixed it, or if only the fix is, as in an imported row.
    """
    if len(confirmed.decisions) == 1:
        return []
    credit = credit_in(confirmed)
    attempts = attempts_by_position(confirmed)
    cure = max(credit.cures, default=None)
    path = []
    for position, step in enumerate(confirmed.decisions[1:cure], start=1):
        attempt = attempt_of(step) if position in attempts else None
        if attempt:
            kind: StepKind = "worked" if attempt.worked else "failed"
            path.append(PathStep(kind, attempt.action, step.time))
        elif name_key(step.decision_type) == CHECK and not step.retracted:
            path.append(PathStep("check", _checked_by(step), step.time))
    if cure is not None:
        return [*path, PathStep("fix", attempts[cure].text, attempts[cure].time)]
    if path and credit.named:
        return [*path, PathStep("fix", credit.named, confirmed.confirmations[0].time)]
    return []


def _checked_by(step: Decision) -> str:
    return ", ".join((*step.added, *step.empty)) or step.text
