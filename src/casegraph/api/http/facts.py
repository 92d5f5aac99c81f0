"""Routes for facts. A token's roles decide which facts it sees."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import Field, create_model

from casegraph.api.caller import Caller
from casegraph.api.http.bodies import Form, K, Row, form
from casegraph.api.http.routing import Routes, Who
from casegraph.audit.explaining import Explanation
from casegraph.core.validation import Model
from casegraph.facts.evaluation import FactEvaluation
from casegraph.facts.facade import Facts
from casegraph.facts.models import Fact, GivenFact, State
from casegraph.facts.results import FactHit, FactImport, Flushed, Resolution

route = Routes("facts")
_MOST_QUESTIONS = 1000
"""Keeps one request to some seconds."""
Scenes = Annotated[list[str], Query(default_factory=list)]
_Resolve = form("Resolve", Facts.resolve, omit=["roles"])
_Search = form("Search", Facts.search, omit=["roles"], k=(K, 5))
_FIELDS: dict[str, Any] = {
    name: (field.annotation, field) for name, field in GivenFact.model_fields.items()
}
_Add: Any = create_model("AddFact", __base__=Form, replaces=(str | None, None), **_FIELDS)
_Enqueue: Any = create_model("QueueFact", __base__=Form, **_FIELDS)
_Flush = form("FlushFacts", Facts.flush)
_Evaluate = form(
    "EvaluateFacts",
    Facts.evaluate,
    omit=["options", "as_roles"],
    questions=(Annotated[list[Row], Field(max_length=_MOST_QUESTIONS)], ...),
)


class Queued(Model):
    waiting: int


class Added(Model):
    id: str
    version: int
    state: State
    held_because: str | None


class FoundFacts(Model):
    hits: list[FactHit]
    query_id: str


@route("POST", "/facts", "agent")
def add_fact(who: Who, body: _Add) -> Added:
    """Record a value or a document. An agent's are untrusted."""
    fact = who.memory.facts.add(**_vouched(who, body.given()), as_roles=who.grant.roles)
    return Added(id=fact.id, version=fact.version, state=fact.state, held_because=fact.held_because)


@route("POST", "/facts/queue", "agent")
def enqueue_fact(who: Who, body: _Enqueue) -> Queued:
    """Check a value and queue it durably. An agent's are untrusted."""
    fields = _vouched(who, body.given())
    if who.memory.settings.facts_url:
        # Such a server's home may hold only caches, and be lost with its container.
        who.memory.facts.add(**fields, as_roles=who.grant.roles)
        return Queued(waiting=0)
    return Queued(waiting=who.memory.facts.enqueue(**fields, as_roles=who.grant.roles))


@route("POST", "/facts/flush", "curator")
def flush_facts(who: Who, body: _Flush) -> Flushed:
    """Record the queued values."""
    return who.memory.facts.flush(**body.given())


@route("POST", "/facts/evaluate", "curator")
def evaluate_facts(who: Who, body: _Evaluate) -> FactEvaluation:
    """Score the search on questions and their expected answers."""
    return who.memory.facts.evaluate(**body.given(), as_roles=who.grant.roles)


@route("POST", "/facts/import", "agent")
def import_facts(who: Who, facts: list[Row]) -> FactImport:
    """Import a list of facts. An agent's are untrusted."""
    rows = [_vouched(who, fact) for fact in facts]
    return who.memory.facts.import_facts(rows, as_roles=who.grant.roles)


@route("POST", "/facts/resolve", "reader")
def resolve_fact(who: Who, body: _Resolve) -> Resolution:
    """The value for a task, and why it won."""
    return who.memory.facts.resolve(**body.given(), roles=who.grant.roles)


@route("POST", "/facts/search", "reader")
def search_facts(who: Who, body: _Search) -> FoundFacts:
    """Current facts and parts of documents."""
    hits = who.memory.facts.search(**body.given(), roles=who.grant.roles)
    return FoundFacts(hits=hits, query_id=hits.query_id)


@route("GET", "/facts/history", "reader")
def fact_history(who: Who, subject: str, predicate: str, scene: Scenes) -> list[Fact]:
    """Every version from every source."""
    return who.memory.facts.history(subject, predicate, scenes=scene, roles=who.grant.roles)


@route("GET", "/facts/conflicts", "reader")
def fact_conflicts(who: Who, scene: Scenes) -> list[Resolution]:
    """The open conflicts."""
    return who.memory.facts.conflicts(scenes=scene, roles=who.grant.roles)


@route("GET", "/facts/review", "curator")
def review_queue(who: Who) -> list[Fact]:
    """The facts that wait for review."""
    return [fact for fact in who.memory.facts.pending() if _may_see(who, fact.role)]


@route("GET", "/facts/export", "curator")
def export_facts(who: Who) -> list[Row]:
    """Every version, in the form that the import reads."""
    return [line for line in who.memory.facts.export() if _may_see(who, line.get("role"))]


@route("GET", "/facts/versions/{id:path}", "reader")
def get_fact(who: Who, id: str) -> Fact:
    """One version."""
    return who.memory.facts.get(id, roles=who.grant.roles)


@route("POST", "/facts/versions/{id:path}/approve", "curator")
def approve_fact(who: Who, id: str) -> Fact:
    """Accept a held fact."""
    visible = get_fact(who, id)
    return who.memory.facts.approve(visible.id)


@route("POST", "/facts/versions/{id:path}/reject", "curator")
def reject_fact(who: Who, id: str) -> Fact:
    """Turn a held fact down."""
    visible = get_fact(who, id)
    return who.memory.facts.reject(visible.id)


@route("POST", "/facts/versions/{id:path}/retire", "curator")
def retire_fact(who: Who, id: str) -> Fact:
    """End a version now."""
    visible = get_fact(who, id)
    return who.memory.facts.retire(visible.id)


@route("POST", "/facts/versions/{id:path}/use", "agent")
def use_fact(who: Who, id: str) -> Fact:
    """Say that a fact was of use."""
    return who.memory.facts.use(id, roles=who.grant.roles)


@route("GET", "/queries/{id}", "reader")
def explain(who: Who, id: str) -> Explanation:
    """Which memories an answer used."""
    return who.memory.explain(id, roles=who.grant.roles)


def _may_see(who: Caller, role: str | None) -> bool:
    return role is None or role in who.grant.roles


def _vouched(who: Caller, fields: Row) -> Row:
    """An agent that could choose its own trust would need no review."""
    if fields.get("trust") not in (None, "untrusted"):
        who.require("curator", "A trusted fact")
    return fields if who.grant.allows("curator") else fields | {"trust": "untrusted"}
