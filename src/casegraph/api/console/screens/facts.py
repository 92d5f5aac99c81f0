"""Facts, their history and conflicts, and the review queue.

Who may see or decide on a fact is left to the API's own operations.
"""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple, get_args

from casegraph.api.console.paging import whole_number
from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Page, Redirect, Visit
from casegraph.api.http import facts, llm
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.facts.models import DOCUMENT, Fact, Kind, value_text
from casegraph.llm.proposed_facts import episodes_behind
from casegraph.llm.review import Suggestion
from casegraph.pages.filters import link

screen = Screen("Facts", "/facts")

_PAGE_LENGTH = 20
"""A few screenfuls, by judgement."""


class _Paged(NamedTuple):
    shown: Sequence[Any]
    total: int
    number: int
    has_more: bool


class _Proposal(NamedTuple):
    """A held fact, what the LLM suggested, or a fact that is both."""

    fact: Fact | None
    suggestion: Suggestion | None


@screen("GET", "/facts", "reader")
def search_page(visit: Visit) -> Page:
    text = visit.optional("text")
    filters: dict[str, Any] = {"kind": visit.optional("kind"), "owner": visit.optional("owner")}
    values: dict[str, Any] = {"text": text, "kinds": get_args(Kind), "hits": (), "problem": ""}
    try:
        if text:
            values["hits"] = visit.memory.facts.search(
                text, scenes=_scenes(visit), roles=visit.who.grant.roles, k=_PAGE_LENGTH, **filters
            )
    except InvalidInputError as error:
        values["problem"] = str(error)
        return _page("facts/search.html", values, HTTPStatus.UNPROCESSABLE_ENTITY)
    return _page("facts/search.html", values)


@screen("GET", "/facts/version", "reader")
def version_page(visit: Visit) -> Page:
    fact = facts.get_fact(visit.who, visit.required("id"))
    return _history(visit, fact.subject, fact.predicate, fact)


@screen("GET", "/facts/history", "reader")
def history_page(visit: Visit) -> Page:
    return _history(visit, visit.required("subject"), visit.required("predicate"), None)


@screen("POST", "/facts/retire", "curator")
def retire(visit: Visit) -> Redirect:
    fact = facts.retire_fact(visit.who, visit.required("id"))
    return Redirect(link("/facts/version", id=fact.id), "Retired. It stays in the history.")


@screen("GET", "/facts/conflicts", "reader")
def conflicts_page(visit: Visit) -> Page:
    conflicts = facts.fact_conflicts(visit.who, _scenes(visit))
    return _page("facts/conflicts.html", {"paged": _paged(visit, conflicts)})


@screen("GET", "/facts/review", "curator")
def review_page(visit: Visit) -> Page:
    suggestions = {each.id: each for each in llm.llm_suggestions(visit.who)}
    held = facts.review_queue(visit.who)
    proposals = [_Proposal(fact, suggestions.pop(fact.id, None)) for fact in held]
    proposals += [_Proposal(None, suggestion) for suggestion in suggestions.values()]
    paged = _paged(visit, proposals)
    shown = [each.fact for each in paged.shown if each.fact]
    values = {
        "paged": paged,
        "rivals": {fact.id: _in_force(visit, fact) for fact in shown},
        "episodes": {fact.id: episodes_behind(fact, visit.memory.parts.index) for fact in shown},
    }
    return _page("facts/review.html", values)


@screen("POST", "/facts/approve", "curator")
def approve(visit: Visit) -> Redirect:
    if visit.optional("fact"):
        facts.approve_fact(visit.who, visit.required("fact"))
    else:
        llm.accept_suggestion(visit.who, visit.required("suggestion"))
    return Redirect(link("/facts/review", page=visit.optional("page")), "Approved.")


@screen("POST", "/facts/reject", "curator")
def reject(visit: Visit) -> Redirect:
    if visit.optional("fact"):
        facts.reject_fact(visit.who, visit.required("fact"))
    else:
        llm.reject_suggestion(visit.who, visit.required("suggestion"))
    return Redirect(link("/facts/review", page=visit.optional("page")), "Rejected.")


def _page(template: str, values: dict[str, Any], status: HTTPStatus = HTTPStatus.OK) -> Page:
    return Page(template, {**values, "value_text": value_text}, status)


def _history(visit: Visit, subject: str, predicate: str, chosen: Fact | None) -> Page:
    newest_first = facts.fact_history(visit.who, subject, predicate, scene=[])[::-1]
    if not newest_first:
        raise NotFoundError(f"Nothing is known of {subject!r}, {predicate!r}.")
    now = visit.memory.parts.clock()
    in_force = [fact for fact in newest_first if fact.holds_at(now)]
    fact = chosen or (in_force or newest_first)[0]
    values = {
        "fact": fact,
        "in_force": len(in_force),
        # The newest need not be the one that wins, so none is put forward.
        "is_undecided": chosen is None and len(in_force) > 1,
        "is_document": fact.kind == DOCUMENT,
        "paged": _paged(visit, newest_first),
        "now": now,
    }
    return _page("facts/history.html", values)


def _in_force(visit: Visit, proposed: Fact) -> list[Fact]:
    """What a proposal would displace or stand beside."""
    versions = facts.fact_history(visit.who, proposed.subject, proposed.predicate, scene=[])
    now = visit.memory.parts.clock()
    return [fact for fact in versions if fact.holds_at(now)][-_PAGE_LENGTH:]


def _scenes(visit: Visit) -> list[str]:
    return [scene for scene in visit.fields.getlist("scene") if scene.strip()]


def _paged(visit: Visit, everything: Sequence[Any]) -> _Paged:
    """A page past the end is the last one, as when its only proposal has just been decided."""
    asked = whole_number(visit, "page") or 1
    last = (len(everything) - 1) // _PAGE_LENGTH + 1
    number = max(min(asked, last), 1)
    end = number * _PAGE_LENGTH
    return _Paged(everything[end - _PAGE_LENGTH : end], len(everything), number, number < last)
