"""Where an outcome stands among the steps and outcomes that came before it."""

from decimal import Decimal
from itertools import takewhile

from casegraph.core.names import name_key
from casegraph.core.values import is_number
from casegraph.graph_model.findings import is_a_look
from casegraph.graph_model.models import CHECK, OPENING, Decision, Episode, Outcome

GOOD_RELEVANCE = 0.5
"""By judgement: evidence below it is more likely to be beside the point than not."""
_MAX_DEVIATION = 1e100
"""The largest number that can be stored. Dividing by a tiny one could give more."""


def deviation_of(measured: object, hoped_for: object) -> float | None:
    """Their distance as a share of what was hoped for. None unless both are numbers."""
    if not (is_number(measured) and is_number(hoped_for)):
        return None
    # In floats, 1.15 would be a hair less than 15% from 1, and 0.85 a hair more.
    value = Decimal(str(measured))
    expected = Decimal(str(hoped_for))
    if expected == 0:
        return 0.0 if value == 0 else 1.0
    return min(float(abs(value - expected) / abs(expected)), _MAX_DEVIATION)


def outcomes_before(decision: Decision, outcome: Outcome) -> list[Outcome]:
    return list(takewhile(lambda each: each.id != outcome.id, decision.outcomes))


def is_new_failure(decision: Decision, outcome: Outcome) -> bool:
    """Whether it is the first outcome to say that this action failed."""
    if outcome.success is not False or not decision.is_action or decision.retracted:
        return False
    return all(each.success is not False for each in outcomes_before(decision, outcome))


def is_expected_metric(decision: Decision, outcome: Outcome) -> bool:
    """An expectation names no metric, so it is taken to be about the first that is a number."""
    measured = (each.metric for each in decision.outcomes if is_number(each.value))
    return name_key(next(measured, outcome.metric)) == name_key(outcome.metric)


def failed_before(episode: Episode, position: int) -> list[Decision]:
    """The actions before the decision at `position` that failed."""
    earlier = episode.decisions[1:position]
    return [step for step in earlier if step.is_action and step.succeeded is False]


def groundwork(episode: Episode, position: int) -> int:
    """How many steps, up to the one at `position`, found something out."""
    return sum(_finds_out(step) for step in episode.decisions[: position + 1])


def _finds_out(step: Decision) -> bool:
    if step.retracted:
        return False
    if step.decision_type == CHECK or step.added or step.empty or step.rules_out:
        return True
    # An opening's conditions are as good a ground as those that a check adds.
    if (step.id.endswith(OPENING) and step.conditions) or (step.outcomes and is_a_look(step)):
        return True
    return any(item.status == "ok" and item.relevance >= GOOD_RELEVANCE for item in step.evidence)
