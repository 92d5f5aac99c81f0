"""Records what a model or a graph's state reports, so that a repeat under one id adds nothing."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from casegraph.api import compact
from casegraph.api.compact import Reply
from casegraph.api.tools.forms import Fields
from casegraph.api.tools.session import Session
from casegraph.api.tools.values import (
    has_markers,
    kinds_as_first_read,
    quantity,
    read_conditions,
    without_markers_over,
)
from casegraph.core.keys import key_of
from casegraph.errors import NotFoundError
from casegraph.facade.handles import EpisodeHandle
from casegraph.graph_model.empty_checks import in_words, said_to_be_empty, without
from casegraph.graph_model.inputs import (
    DEFAULT_SCENE,
    Case,
    Given,
    GivenDecision,
    GivenOutcome,
    accept,
)
from casegraph.graph_model.models import CHECK, OPENING
from casegraph.index.kinds import Kinds
from casegraph.recording.windows import Brought, accept_case, bring
from casegraph.telemetry.sources import split_telemetry


class ReportedStep(GivenDecision):
    outcome: GivenOutcome | None = None


def content_hash(session: Session, model: type[Given], fields: Mapping[str, Any]) -> str:
    """Checks the fields, and gives a hash of them that no secret went into."""
    return accept(model, fields, scrub_secrets=session.memory.settings.scrub_secrets).write_hash()


def read_case(session: Session, opening: Fields) -> tuple[Case, Brought | None]:
    """Checked and without secrets, with any telemetry that it brings."""
    memory = session.memory
    scrub_secrets = memory.settings.scrub_secrets
    return accept_case(opening, memory.paths, memory.parts.clock(), scrub_secrets=scrub_secrets)


def case_hash(session: Session, opening: Fields) -> str:
    case, _ = read_case(session, opening)
    return case.write_hash()


def attachment_hash(session: Session, episode: EpisodeHandle, telemetry: Fields) -> str:
    memory = session.memory
    _, given = split_telemetry(telemetry)
    scrub_secrets = memory.settings.scrub_secrets
    return bring(given, memory.paths, episode.get().time, scrub_secrets=scrub_secrets).reference.id


def open_episode(session: Session, opening: Fields, id: str | None) -> EpisodeHandle:
    given = opening.get("conditions") or {}

    def held() -> Kinds:
        # A repeat is read as it was the first time, whatever the scene has come to hold since.
        if id is not None:
            with suppress(NotFoundError):
                return kinds_as_first_read(session.memory.episode(id).get().conditions, given)
        return session.kinds(opening.get("scene") or DEFAULT_SCENE)

    conditions = read_conditions(given, held)
    fields: Fields = {**opening, "conditions": conditions, "id": id}
    return session.memory.start(**fields)


def open_with_checks(session: Session, opening: Fields, id: str | None) -> EpisodeHandle:
    """An opening holds only values, so what is given as "nothing found" becomes a first step."""
    given = opening.get("conditions") or {}
    empty = said_to_be_empty(given)
    if not empty:
        return open_episode(session, opening, id)
    step: Fields = {
        "text": f"Check {', '.join(empty)}",
        "decision_type": CHECK,
        "conditions": dict.fromkeys(empty),
    }
    # A step that would be refused must leave no episode behind.
    accept(GivenDecision, step, scrub_secrets=False)
    opening = {**opening, "conditions": without(given, empty)}
    if not opening["text"] and not opening["conditions"]:
        opening["text"] = in_words(empty)
    episode = open_episode(session, opening, id)
    episode.decide(**step, id=f"d-{key_of(episode.id, OPENING, CHECK):x}")
    return episode


def unclipped_action(episode: EpisodeHandle, action: str) -> str:
    """A reply cuts a long name short. Recorded so, it would be another fix, and advised again."""
    if not action.endswith(compact.ELLIPSIS):
        return action
    diagnosis = episode.diagnose()
    offered = [diagnosis.next_step, *diagnosis.plan, *diagnosis.avoid]
    names = [step.name for step in offered if step] + episode.get().texts
    return next((name for name in names if compact.clipped(name) == action), action)


def add_step(session: Session, episode: EpisodeHandle, step: Fields, id: str | None) -> Reply:
    """The step is checked whole first, so a bad outcome leaves no decision behind."""
    checked_step = accept(ReportedStep, step, scrub_secrets=False)
    id = checked_step.id or id
    given = step.get("conditions") or {}
    if has_markers(given):
        given = without_markers_over(episode.get().decisions[-1].conditions, given)

    def held() -> Kinds:
        stored = episode.get()
        for decision in stored.decisions:
            if decision.id == id:
                added = {name: decision.conditions[name] for name in decision.added}
                return kinds_as_first_read(added, given)
        return session.kinds(stored.scene)

    fields = {name: value for name, value in step.items() if value is not None}
    outcome = fields.pop("outcome", None)
    fields["id"] = id
    fields["conditions"] = read_conditions(given, held)
    empty = said_to_be_empty(given)
    if empty:
        fields["decision_type"] = CHECK
        fields["conditions"].update(dict.fromkeys(empty))
    fields["expected"] = quantity(fields.get("expected"))
    decision = episode.decide(**fields)
    reflections = []
    if outcome:
        observed = {"id": "outcome", **outcome, "value": quantity(outcome["value"])}
        reflections = decision.observe(**observed)
    return {"step_id": decision.id, "lessons": compact.lessons(reflections)}
