"""What the tools for language models share: their arguments, and recording a step with its outcome."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from casegraph.api import compact
from casegraph.graph_model.inputs import GivenDecision, GivenOutcome, accept
from casegraph.memory import Memory

Fields = dict[str, Any]
Conditions = Annotated[Fields | None, Field(description='What is known, such as {"load": 0.65, "alerts": ["p7 low"]}.')]
Scene = Annotated[str | None, Field(description="The kind of system, such as cooling.")]
Where = Annotated[Fields | None, Field(description='Filters on conditions, such as {"load": {"gte": 0.6}}.')]
Sources = Annotated[
    list[Fields] | None, Field(description='Such as [{"source_type": "log", "source_id": "x", "summary": "..."}].')
]
Outcome = Annotated[Fields | None, Field(description='Such as {"metric": "pressure", "value": 3.4, "success": true}.')]


class Step(GivenDecision):
    outcome: GivenOutcome | None = None


def record_step_in(memory: Memory, episode_id: str, step: Mapping[str, Any], id: str | None) -> compact.Reply:
    """The step is checked whole first, so a bad outcome leaves no decision behind."""
    accept(Step, step, scrub_secrets=False)
    fields = {name: value for name, value in step.items() if name != "outcome" and value is not None}
    decision, outcome = memory.episode(episode_id).decide(**{"id": id, **fields}), step.get("outcome")
    reflections = decision.observe(**{**outcome, "id": outcome.get("id") or "outcome"}) if outcome else []
    return {"step_id": decision.id, "lessons": compact.lessons(reflections)}
