"""Describing an incident, and searching history and facts."""

from datetime import UTC, date, datetime, time
from typing import Any

from casegraph.api.cli.options import parse_conditions, parse_tests
from casegraph.api.console.paging import whole_number
from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Answer, Page, Redirect, Visit
from casegraph.api.http.problems import status_of
from casegraph.core.ids import new_id
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import InvalidInputError, NotFoundError, StoreError
from casegraph.pages.filters import link

screen = Screen("Ask", "/ask")

_RESULTS_AT_FIRST = 10
_MOST_RESULTS = 100
_FILTERS = ("where", "since", "until", "confirmed")
_REFUSALS = (InvalidInputError, NotFoundError)


@screen("GET", "/ask", "reader")
def describe(visit: Visit) -> Page:
    if not visit.optional("text") and not visit.optional("conditions"):
        return _description(visit)
    try:
        return _description(visit, visit.who.diagnose(**_incident(visit)))
    except _REFUSALS as error:
        return _refused(_description(visit), error)


@screen("POST", "/ask/open", "agent")
def open_incident(visit: Visit) -> Answer:
    """The form brings the id, so sending it twice opens one incident."""
    try:
        given = _incident(visit)
        episode = visit.memory.start(
            given["text"],
            scene=given["scene"],
            conditions=given["conditions"],
            agent=visit.who.grant.name,
            id=visit.required("id"),
        )
        for number, action in enumerate(given["failed"]):
            episode.attempt(action, worked=False, id=f"{episode.id}-failed-{number}")
        for number, cause in enumerate(given["ruled_out"]):
            episode.rule_out(cause, id=f"{episode.id}-ruled-out-{number}")
    except _REFUSALS as error:
        return _refused(_description(visit), error)
    return Redirect(link("/incidents", episode.id), "The incident is open.")


@screen("GET", "/ask/search", "reader")
def search(visit: Visit) -> Page:
    blank = {
        "scenes": visit.memory.parts.index.scene_names(),
        "is_filtered": any(map(visit.optional, _FILTERS)),
        "incidents": None,
        "facts": None,
        "facts_problem": "",
        "more": "",
        "problem": "",
    }
    try:
        return Page("ask/search.html", blank | _results(visit))
    except _REFUSALS as error:
        return _refused(Page("ask/search.html", blank), error)


def _description(visit: Visit, diagnosis: Diagnosis | None = None) -> Page:
    is_down = diagnosis is not None and diagnosis.degraded
    values = {
        "scenes": [] if is_down else visit.memory.parts.index.scene_names(),
        "diagnosis": diagnosis,
        "new_id": new_id("ep"),
        "problem": "",
    }
    return Page("ask/describe.html", values)


def _refused(page: Page, error: InvalidInputError | NotFoundError) -> Page:
    # The filters are read as the command line's are, whose errors name them `--where`.
    problem = str(error).removeprefix("--")
    return Page(page.template, {**page.values, "problem": problem}, status_of(error))


def _incident(visit: Visit) -> dict[str, Any]:
    return {
        "text": visit.optional("text") or "",
        "scene": visit.optional("scene"),
        "conditions": parse_conditions(_lines(visit, "conditions")),
        "failed": _lines(visit, "failed"),
        "ruled_out": _lines(visit, "ruled_out"),
    }


def _results(visit: Visit) -> dict[str, Any]:
    text, scene, among = visit.optional("text"), visit.optional("scene"), visit.optional("among")
    most = min(whole_number(visit, "k") or _RESULTS_AT_FIRST, _MOST_RESULTS)
    found: dict[str, Any] = {}
    if among != "Facts" and (text or scene or any(map(visit.optional, _FILTERS))):
        nearest = visit.memory.recall(
            text or "",
            scene=scene,
            where=parse_tests(_lines(visit, "where")) or None,
            since=_moment(visit, "since", time.min),
            until=_moment(visit, "until", time.max),
            confirmed=bool(visit.optional("confirmed")),
            k=most,
        )
        found["incidents"] = [each for each in nearest if each.parts.text > 0 or not text]
    outage = ""
    if among != "Incidents" and text:
        scenes, roles = [scene] if scene else [], visit.who.grant.roles
        try:
            found["facts"] = visit.memory.facts.search(text, scenes=scenes, roles=roles, k=most)
        except StoreError as error:
            outage = str(error)
    has_more = most < _MOST_RESULTS and any(len(each) == most for each in found.values())
    asked = {name: visit.optional(name) for name in ("text", "scene", "among", *_FILTERS)}
    more = link("/ask/search", **asked, k=_MOST_RESULTS) if has_more else ""
    return {**found, "facts_problem": outage, "more": more}


def _lines(visit: Visit, name: str) -> list[str]:
    return [line.strip() for line in visit.fields.get(name, "").splitlines() if line.strip()]


def _moment(visit: Visit, name: str, of_day: time) -> datetime | None:
    text = visit.optional(name)
    try:
        return datetime.combine(date.fromisoformat(text), of_day, UTC) if text else None
    except ValueError:
        raise InvalidInputError(f"Write a date as 2026-01-31, not {text!r}.") from None
