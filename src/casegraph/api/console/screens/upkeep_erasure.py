"""Erasure: what it would take, the erasure itself, and its receipt."""

from http import HTTPStatus
from typing import NamedTuple

from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Page, Redirect, Visit
from casegraph.api.http.problems import status_of
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.pages.filters import link

screen = Screen("Upkeep")

_RECEIPTS_SHOWN = 20
"""By judgement. Retention leaves one a day, and each keeps its own link."""


class _Subject(NamedTuple):
    episode: str | None
    owner: str | None
    tenant: bool


@screen("GET", "/upkeep/erasure", "curator")
def choose(visit: Visit) -> Page:
    return _choice(visit)


@screen("POST", "/upkeep/erasure/preview", "curator")
def preview(visit: Visit) -> Page:
    """It changes nothing, but in an address an owner's name would stay in logs and histories."""
    try:
        return _preview(visit)
    except (InvalidInputError, NotFoundError) as error:
        return _choice(visit, str(error), status_of(error))


@screen("POST", "/upkeep/erasure", "curator")
def erase(visit: Visit) -> Page | Redirect:
    subject = _subject(visit)
    if subject.tenant and visit.optional("tenant") != visit.who.grant.tenant.strip():
        problem = "That is not the tenant's name, so nothing was erased."
        return _preview(visit, problem, HTTPStatus.UNPROCESSABLE_ENTITY)
    done = visit.memory.erase(episode=subject.episode, owner=subject.owner, all=subject.tenant)
    return Redirect(link("/upkeep/receipt", id=done.id))


@screen("POST", "/upkeep/erasure/resume", "curator")
def resume(visit: Visit) -> Redirect:
    finished = visit.memory.resume_erasures()
    return Redirect("/upkeep/erasure", f"Finished {counted(len(finished), 'erasure')}.")


@screen("GET", "/upkeep/receipt", "curator")
def receipt(visit: Visit) -> Page:
    for each in visit.memory.parts.eraser.receipts():
        if each.id == visit.optional("id"):
            return Page("upkeep/receipt.html", {"receipt": each})
    raise NotFoundError("There is no receipt with that id.")


def _subject(visit: Visit) -> _Subject:
    # An id is taken as it is: one with a space at its end is another episode's.
    episode = visit.fields.get("episode") or None
    return _Subject(episode, visit.optional("owner"), visit.optional("all") == "yes")


def _choice(visit: Visit, problem: str = "", status: HTTPStatus = HTTPStatus.OK) -> Page:
    receipts = visit.memory.parts.eraser.receipts()
    values = {
        "subject": _subject(visit),
        "problem": problem,
        "receipts": receipts[::-1][:_RECEIPTS_SHOWN],
        "unfinished": sum(not each.finished for each in receipts),
    }
    return Page("upkeep/erasure.html", values, status)


def _preview(visit: Visit, problem: str = "", status: HTTPStatus = HTTPStatus.OK) -> Page:
    subject = _subject(visit)
    found = visit.memory.parts.eraser.preview(*subject)
    values = {"subject": subject, "found": found, "problem": problem}
    return Page("upkeep/preview.html", values, status)
