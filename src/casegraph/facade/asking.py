"""Questions, from a caller's fields to the answer and the note of what it used."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any, TypeVar

from casegraph.context.builder import Request
from casegraph.context.results import Context
from casegraph.core.answers import Answer
from casegraph.core.measuring import measured, note_lookup
from casegraph.core.validation import checked
from casegraph.diagnosis.incident import Incident
from casegraph.diagnosis.results import Diagnosis
from casegraph.facade.parts import WiredParts
from casegraph.facts.usage import Used
from casegraph.graph_model.inputs import accept
from casegraph.graph_model.readings import fitted
from casegraph.graph_model.signals import Telemetry
from casegraph.recall.precedents import Precedent
from casegraph.recall.questions import Question
from casegraph.recording.windows import alert_in, bring, release_memory
from casegraph.telemetry.sources import Paths, split_telemetry

Q = TypeVar("Q", bound=Question)


@measured("episodic", "recall")
def recall(
    parts: WiredParts, fields: Mapping[str, Any], paths: Paths | None = None
) -> Answer[Precedent]:
    began = perf_counter()
    question, _ = _with_its_reading(Question, parts, fields, paths)
    found = parts.recaller.recall(question)
    note_lookup("episodic", "recall", is_hit=any(precedent.cause for precedent in found))
    parts.references.add(precedent.id for precedent in found)
    used: list[Used] = [("episode", precedent.id, precedent.score) for precedent in found]
    query_id = parts.access_log.record("recall", (question.scene, question.text), used, began)
    return Answer(found, query_id)


def diagnose(parts: WiredParts, fields: Mapping[str, Any], paths: Paths | None = None) -> Diagnosis:
    return parts.diagnoser.diagnose(lambda: _incident(parts, fields, paths))


def _incident(parts: WiredParts, fields: Mapping[str, Any], paths: Paths | None) -> Incident:
    incident, telemetry = _with_its_reading(Incident, parts, fields, paths)
    return incident.model_copy(update={"telemetry": telemetry}) if telemetry else incident


def _with_its_reading(
    form: type[Q], parts: WiredParts, fields: Mapping[str, Any], paths: Paths | None
) -> tuple[Q, Telemetry | None]:
    """The conditions that are read in a question's telemetry join its own."""
    scrub = parts.settings.scrub_secrets
    alert = alert_in(fields, parts.clock())
    fields, telemetry = split_telemetry(fields)
    asked = {name: value for name, value in fields.items() if name != "time"}
    question = accept(form, asked, scrub_secrets=scrub)
    if not telemetry:
        return question, None
    reading = bring(telemetry, paths, alert, scrub_secrets=scrub).reading(alert)
    release_memory()
    reading = fitted(reading, question.conditions)
    conditions = question.conditions | reading.conditions
    return question.model_copy(update={"conditions": conditions}), reading.telemetry


def context(parts: WiredParts, fields: Mapping[str, Any]) -> Context:
    return parts.contexts.build(checked(Request, fields), parts.helpers.count_tokens)
