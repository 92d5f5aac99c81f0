"""What a task leaves in its episode when it ends."""

from datetime import datetime
from itertools import zip_longest

from casegraph.core.values import MAX_TEXT
from casegraph.graph_model.inputs import MAX_EVIDENCE
from casegraph.graph_model.models import TASK_NOTE
from casegraph.working_memory.expectations import shown
from casegraph.working_memory.models import Delivery, Task

_TEXT_IN_A_DECISION = MAX_TEXT // 2
"""The text is scrubbed again as it is recorded, and a mask can be longer than what it hides."""


def has_findings(task: Task) -> bool:
    has_values = any(held.lands for held in task.values.values())
    return has_values or bool(task.steps or task.actions)


def landing(task: Task, ending: str, time: datetime) -> list[Delivery]:
    """One decision, or several where one cannot hold it all."""
    text = _account(task, ending)
    evidence = [item.model_dump(exclude_defaults=True) for item in task.evidence]
    texts = [text[at : at + _TEXT_IN_A_DECISION] for at in range(0, len(text), _TEXT_IN_A_DECISION)]
    citations = [evidence[at : at + MAX_EVIDENCE] for at in range(0, len(evidence), MAX_EVIDENCE)]
    deliveries = []
    for number, (words, cited) in enumerate(zip_longest(texts, citations), 1):
        fields = {
            "id": f"task-{task.run}" if number == 1 else f"task-{task.run}-{number}",
            "text": words if words and words.strip() else f"Task {task.id}, continued.",
            "decision_type": TASK_NOTE,
            "evidence": cited or [],
            "time": time.isoformat(),
        }
        deliveries.append(Delivery(fields=fields, actor=task.actor))
    return deliveries


def _account(task: Task, ending: str) -> str:
    headline = f"Task {task.id} {ending}, with confidence {task.confidence:.2f}. {task.intent}"
    lines = [headline.rstrip()]
    lines += [f"Action: {action.text} ({action.status})" for action in task.actions]
    for name, held in task.values.items():
        if held.lands:
            label = "Confirmed" if held.confirmed else "Step"
            lines.append(f"{label}: {name} = {shown(held.value)}")
    lines += [f"Step: {step.text}" for step in task.steps]
    return "\n".join(lines)
