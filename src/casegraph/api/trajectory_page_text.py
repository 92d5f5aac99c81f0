"""Stored values as the trajectory page spells them."""

import re
from html import escape

from casegraph.graph_model.models import Decision, Outcome

CAUSE_ANCHOR = "cause"

# Control characters, marks that reverse the direction of text, and lone surrogates.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def step_anchor(position: int) -> str:
    """Where a row of the graph leads to in the timeline."""
    return f"step-{position}"


def step_heading(step: Decision, position: int) -> str:
    return f"{position} · {step.decision_type}" + (" · retracted" if step.retracted else "")


def as_text(text: str) -> str:
    """Safe in an element or a quoted attribute, and on a terminal."""
    return escape(_CONTROL.sub("\ufffd", text))


def spelled(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(spelled, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def measured(outcome: Outcome) -> str:
    return f"{outcome.metric} = {spelled(outcome.value)} {outcome.unit or ''}".rstrip()


def verdict(outcome: Outcome) -> str:
    return {True: "worked", False: "failed", None: "measured"}[outcome.success]


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
