"""Routes that record, recall and diagnose."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Body, Query
from pydantic import Field, WithJsonSchema

from casegraph.api.alertmanager import record_alert
from casegraph.api.attempts import Attempted, record_attempt
from casegraph.api.forms import telemetry_fields
from casegraph.api.http.bodies import MAX_K, REQUIRED, Form, K, Row, form
from casegraph.api.http.routing import Created, Routes, Who
from casegraph.core.validation import Model, checked
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.facade.handles import DecisionHandle, EpisodeHandle
from casegraph.graph_model.inputs import Case
from casegraph.graph_model.models import Episode, Reflection, Status
from casegraph.index.browsing import Page, Related, SceneSummary
from casegraph.memory import Memory
from casegraph.recall.precedents import Precedent

route = Routes("episodes")
Limit = Annotated[int, Query(ge=1, le=MAX_K)]

# A question has the form of a case, whose other fields are not read.
_UNREAD_NAMES = {*Case.model_fields, "trajectory"} - {"text", "scene", "conditions"}
_UNREAD: Row = dict.fromkeys(sorted(_UNREAD_NAMES), (Any, Field(None, description="Not read.")))

_VALUE = Field(None, description="Null or absent if the check found nothing.")
_CONTENTS = (
    "A file's contents, never its path: text, JSON, or "
    '{"base64": "..."} for Parquet and gzip. A list holds several.'
)
_TELEMETRY: Row = {
    "series": (Any, Field(None, description=_CONTENTS)),
    "logs": (Any, Field(None, description=_CONTENTS)),
    "traces": (Any, Field(None, description=_CONTENTS)),
    "topology": (Any, Field(None, description="Pairs of a caller and its callee.")),
}
_ALERT: Row = {"time": (Any, Field(None, description="The alert's. Read only with telemetry."))}

_Recall = form(
    "Recall",
    Memory.recall,
    k=(K, 5),
    by_agent=(str | None, None),
    **(_UNREAD | _TELEMETRY | _ALERT),
)
_Diagnose = form("Diagnose", Memory.diagnose, k=(K, 10), **(_UNREAD | _TELEMETRY | _ALERT))
_DiagnoseEpisode = form("DiagnoseEpisode", EpisodeHandle.diagnose, k=(K, 10))
_Start = form("Start", Memory.start, **_TELEMETRY)
_Attach = form("Attach", EpisodeHandle.attach, **_TELEMETRY)
_Decide = form("Decide", EpisodeHandle.decide)
_Check = form("Check", EpisodeHandle.check, value=(Any, _VALUE))
_Attempt = form("Attempt", EpisodeHandle.attempt)
_RuleOut = form("RuleOut", EpisodeHandle.rule_out)
_Retract = form("Retract", EpisodeHandle.retract, omit=["by", "as_curator"])
_Observe = form("Observe", DecisionHandle.observe, value=(bool | int | float | str, REQUIRED))
_Propose = form("Propose", EpisodeHandle.propose, omit=["by"])
_Confirm = form("Confirm", EpisodeHandle.resolve, omit=["by"])
_CASE = {
    "type": "object",
    "examples": [{"text": "Pump pressure low", "conditions": {"load": 0.65}, "cause": "drift"}],
}


class Imported(Model):
    added: int
    updated: int
    unchanged: int
    erased: int
    notes: tuple[str, ...]


class Recalled(Model):
    id: Any
    precedents: list[Precedent]
    query_id: str


class Diagnosed(Diagnosis):
    id: Any


class Alerted(Model):
    """Both are null for the alerts of an erased episode."""

    episode_id: str | None
    diagnosis: Diagnosis | None


@route("POST", "/cases", "agent")
def import_cases(
    who: Who, cases: list[Annotated[Row, WithJsonSchema(_CASE)]], update: bool = False
) -> Imported:
    """Import cases or exported trajectories. Causes, trajectories and `update` need a curator."""
    if update or any(_confirms_a_cause(case) for case in cases):
        who.require("curator", "Confirming a cause or replacing a case")
    report = who.memory.import_cases(cases, update=update)
    return Imported(
        added=report.added,
        updated=report.updated,
        unchanged=report.unchanged,
        erased=report.erased,
        notes=report.notes,
    )


@route("POST", "/recall", "reader", takes_turns=True)
def recall(who: Who, body: _Recall) -> Recalled:
    """The best precedents."""
    telemetry = telemetry_fields(body.given())
    unread = body.given().keys() & _UNREAD_NAMES
    # Among a case's other fields it is plainly the case's. Alone, it was meant as a filter.
    if unread - {"id"} == {"agent"}:
        raise InvalidInputError(
            "agent is a case's field, which a question does not read. To filter, use by_agent."
        )
    question = _question(body) | telemetry
    agent = question.pop("by_agent", None)
    found = who.memory.recall(agent=agent, **question)
    return Recalled(id=_echoed(body.id), precedents=found, query_id=found.query_id)


@route("POST", "/diagnose", "reader", takes_turns=True)
def diagnose(who: Who, body: _Diagnose) -> Diagnosed:
    """The next step and the likely causes of an incident. Nothing is recorded."""
    found = who.diagnose(**(_question(body) | telemetry_fields(body.given())))
    return Diagnosed(id=_echoed(body.id), **dict(found))


@route("POST", "/episodes", "agent")
def start(who: Who, body: _Start) -> Created:
    """Open an investigation."""
    episode = who.memory.start(**_signed(who, body))
    return Created(id=episode.id)


@route("GET", "/episodes", "reader")
def list_episodes(
    who: Who,
    scene: str | None = None,
    status: Status | None = None,
    limit: Limit = 50,
    cursor: str | None = None,
) -> Page:
    """A page of episodes, newest first."""
    return who.memory.episodes(scene=scene, status=status, limit=limit, cursor=cursor)


@route("GET", "/episodes/{id:path}", "reader")
def get_episode(who: Who, id: str) -> Episode:
    """A trajectory."""
    return who.memory.get(id)


@route("POST", "/episodes/{id:path}/diagnose", "reader")
def diagnose_episode(who: Who, id: str, body: _DiagnoseEpisode | None = None) -> Diagnosis:
    """Diagnose from all that the episode knows so far."""
    options = body.given() if body else {}
    return who.diagnose_episode(id, **options)


@route("POST", "/episodes/{id:path}/decisions", "agent")
def decide(who: Who, id: str, body: _Decide) -> Created:
    """Record a decision."""
    decision = who.memory.episode(id).decide(**_signed(who, body))
    return Created(id=decision.id)


@route("POST", "/episodes/{id:path}/checks", "agent")
def check(who: Who, id: str, body: _Check) -> Created:
    """Record what a look at one condition found."""
    fields: Row = {"value": None, **_signed(who, body)}
    return Created(id=who.memory.episode(id).check(**fields).id)


@route("POST", "/episodes/{id:path}/attach", "agent")
def attach(who: Who, id: str, body: _Attach) -> Created:
    """Add telemetry, which is read together with what the episode has."""
    return Created(id=who.memory.episode(id).attach(**_signed(who, body)).id)


@route("POST", "/episodes/{id:path}/attempts", "agent")
def attempt(who: Who, id: str, body: _Attempt) -> Attempted:
    """Record a fix and whether it worked, and get its reflections."""
    return record_attempt(who.memory.episode(id), **_signed(who, body))


@route("POST", "/episodes/{id:path}/rule-out", "agent")
def rule_out(who: Who, id: str, body: _RuleOut) -> Created:
    """Take a cause out of the episode's diagnoses."""
    return Created(id=who.memory.episode(id).rule_out(**_signed(who, body)).id)


@route("POST", "/episodes/{id:path}/retract", "agent")
def retract(who: Who, id: str, body: _Retract) -> Created:
    """Take back a mistaken step. Only a curator's token changes what is confirmed."""
    retraction = who.memory.episode(id).retract(
        **_signed(who, body), by=who.grant.name, as_curator=who.grant.allows("curator")
    )
    return Created(id=retraction.id)


@route("POST", "/decisions/{id:path}/outcomes", "agent")
def observe(who: Who, id: str, body: _Observe) -> list[Reflection]:
    """Record an outcome, and get its reflections."""
    return who.memory.decision(id).observe(**body.given())


@route("POST", "/episodes/{id:path}/propose", "agent")
def propose(who: Who, id: str, body: _Propose) -> Created:
    """Record a guess at the cause."""
    who.memory.episode(id).propose(**body.given(), by=who.grant.name)
    return Created(id=id)


@route("POST", "/episodes/{id:path}/resolve", "curator")
def confirm(who: Who, id: str, body: _Confirm) -> list[Reflection]:
    """Confirm or correct the cause."""
    return who.memory.episode(id).resolve(**body.given(), by=who.grant.name)


@route("GET", "/related/{id:path}", "reader")
def related(who: Who, id: str, depth: int = 1, limit: Limit = MAX_K) -> list[Related]:
    """Episodes that share a cause or a source of evidence."""
    return who.memory.related(id, depth, limit=limit)


@route("GET", "/scenes", "reader")
def scenes(who: Who) -> Sequence[SceneSummary]:
    """Each scene, with its counts and conditions."""
    return who.memory.scenes()


@route("POST", "/alertmanager", "agent")
def alertmanager(who: Who, payload: Annotated[Row, Body()], scene: str | None = None) -> Alerted:
    """Alertmanager's or Grafana's webhook: record the alerts, and diagnose their episode."""
    try:
        episode = record_alert(who.memory, payload, scene=scene)
    except NotFoundError:
        return Alerted(episode_id=None, diagnosis=None)
    if who.fetcher:
        who.fetcher.notice(episode.id, who.memory.parts.clock())
    return Alerted(episode_id=episode.id, diagnosis=who.diagnose_episode(episode.id))


def _confirms_a_cause(case: Row) -> bool:
    cause = case.get("cause")
    # A cause may be a code, and the number 0 is one.
    names_a_cause = cause == 0 or bool(str(cause or "").strip())
    return names_a_cause or "trajectory" in case


def _question(body: Form) -> Row:
    return {name: value for name, value in body.given().items() if name not in _UNREAD_NAMES}


def _signed(who: Who, body: Form) -> Row:
    """The agent is the token's name, unless the body names one."""
    return {"agent": who.grant.name, **body.given()}


def _echoed(id: Any) -> Any:
    """A question's id as a case would store it, except that an integer stays one."""
    if id is None or type(id) is int:
        return id
    return checked(Case, {"id": id, "text": "-"}).id
