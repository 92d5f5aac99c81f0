"""Open incidents, each with its likely cause and next step."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from uuid import uuid4

from casegraph.api.caller import diagnosis_or_reason
from casegraph.api.console.routing import Screen
from casegraph.api.console.screens import incident_forms as forms
from casegraph.api.console.visit import Page, Redirect, Visit
from casegraph.api.http.problems import status_of
from casegraph.api.trajectory_page import is_firing
from casegraph.diagnosis.results import Diagnosis
from casegraph.errors import CasegraphError, NotFoundError
from casegraph.graph_model.models import ALERT_UPDATE, ATTACHMENT, Episode
from casegraph.pages.filters import link

_PAGE_SIZE = 15
"""Each incident on a page is diagnosed. These fill about two screens."""

screen = Screen("Inbox", "/")


class _Row(NamedTuple):
    episode: Episode
    diagnosis: Diagnosis
    firing: bool | None
    steps: int


@screen("GET", "/", "reader")
def inbox(visit: Visit, problem: str = "") -> Page:
    memory = visit.memory
    scene, cursor = visit.optional("scene"), visit.optional("cursor")
    page = memory.episodes(scene=scene, status="open", limit=_PAGE_SIZE, cursor=cursor)
    scenes = memory.scenes()
    values = {
        "rows": [_row(visit, episode) for episode in page.episodes],
        "scene": scene,
        "cursor": cursor,
        "older": page.cursor,
        "open_scenes": [each.name for each in scenes if each.episodes > each.resolved],
        "has_history": bool(scenes),
        "confirmed": _just_confirmed(visit),
        "now": memory.parts.clock(),
        "nonce": uuid4().hex,
        "problem": problem,
    }
    return Page("inbox/page.html", values)


@screen("POST", "/inbox/confirm", "curator")
def confirm(visit: Visit) -> Page | Redirect:
    """It gives no notice, as the inbox says what was confirmed, and offers to undo it."""
    id = visit.fields.get("id", "")
    try:
        forms.confirm(visit, visit.memory.episode(id))
    except CasegraphError as error:
        return _refused(visit, error)
    return Redirect(_same_page(visit, confirmed=id))


@screen("POST", "/inbox/undo", "curator")
def undo(visit: Visit) -> Page | Redirect:
    try:
        notice = forms.reopen(visit, visit.memory.episode(visit.fields.get("id", "")))
    except CasegraphError as error:
        return _refused(visit, error)
    return Redirect(_same_page(visit), notice)


def _row(visit: Visit, episode: Episode) -> _Row:
    """Steps tell that someone is at work, so what arrives by itself is not counted."""
    arrivals = (ALERT_UPDATE, ATTACHMENT)
    steps = sum(step.decision_type not in arrivals for step in episode.standing_steps)
    return _Row(episode, diagnosis_or_reason(visit.memory, episode.id), is_firing(episode), steps)


def _refused(visit: Visit, error: CasegraphError) -> Page:
    return replace(inbox(visit, str(error)), status=status_of(error))


def _same_page(visit: Visit, confirmed: str | None = None) -> str:
    scene, cursor = visit.optional("scene"), visit.optional("cursor")
    return link("/", scene=scene, cursor=cursor, confirmed=confirmed)


def _just_confirmed(visit: Visit) -> Episode | None:
    id = visit.fields.get("confirmed")
    with suppress(NotFoundError):
        episode = visit.memory.get(id) if id else None
        return episode if episode and episode.cause else None
    return None
