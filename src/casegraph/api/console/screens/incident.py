"""One incident: its diagnosis and trajectory, and recording what is tried."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from uuid import uuid4

from casegraph.api.browser import is_cold, link_to_hot
from casegraph.api.caller import diagnosis_or_reason
from casegraph.api.console.routing import Screen
from casegraph.api.console.screens import incident_forms as forms
from casegraph.api.console.screens import incident_grounds as grounds
from casegraph.api.console.visit import Page, Redirect, Visit
from casegraph.api.http.problems import status_of
from casegraph.api.tokens import Role
from casegraph.api.trajectory_page import heading_of
from casegraph.api.trajectory_page_graph import trajectory_graph
from casegraph.api.trajectory_page_timeline import timeline
from casegraph.errors import CasegraphError, StoreUnavailableError
from casegraph.facade.handles import EpisodeHandle
from casegraph.graph_model.models import Episode
from casegraph.graph_model.trust import has_late_steps
from casegraph.pages.filters import link

_LATEST_ENTRIES = 20
"""Of a long trajectory, shown after its opening until all are asked for. Chosen by eye."""

screen = Screen("Inbox")


@screen("GET", "/incidents/{id:path}", "reader")
def incident(visit: Visit, id: str) -> Page | Redirect:
    try:
        episode = visit.memory.get(id)
    except StoreUnavailableError as error:
        raise StoreUnavailableError(f"{error} {visit.memory.settings.fallback_advice}") from error
    if episode.duplicate_of:
        notice = f"{episode.id} was merged into this incident."
        return Redirect(link("/incidents", episode.duplicate_of), notice)
    return _page(visit, episode)


def _page(visit: Visit, episode: Episode, problem: str = "") -> Page:
    """With a `problem`, the form that the visit sent is shown again as it was filled in."""
    memory = visit.memory
    diagnosis = diagnosis_or_reason(memory, episode.id)
    if episode.cause is None:
        visit.who.watch(diagnosis, episode.id)
    values = {
        **heading_of(episode),
        **_trajectory(episode, is_whole=visit.optional("steps") == "all"),
        "diagnosis": diagnosis,
        "has_late_steps": has_late_steps(episode),
        "suspicion": grounds.suspicion(memory, episode, diagnosis),
        "comparison": grounds.comparison(memory, episode, diagnosis),
        "runbook": grounds.runbook(visit.who, episode, diagnosis),
        "is_cold": is_cold(memory, episode.id),
        "browser": link_to_hot(memory, episode.id)
        if memory.settings.graph_kind == "Neo4j"
        else None,
        "nonce": uuid4().hex,
        "problem": problem,
        "refused": visit.optional("form") if problem else None,
    }
    return Page("incident/page.html", values)


def _trajectory(episode: Episode, *, is_whole: bool) -> dict[str, Any]:
    opening, *later = timeline(episode)
    shown = later if is_whole else later[-_LATEST_ENTRIES:]
    skipped = len(later) - len(shown)
    graph = None if skipped else trajectory_graph(episode)
    return {"entries": [opening, *shown], "skipped": skipped, "graph": graph}


def _add_form(name: str, role: Role, carry_out: Callable[[Visit, EpisodeHandle], str]) -> None:
    @screen("POST", f"/incident/{name}", role)
    def submit(visit: Visit) -> Page | Redirect:
        episode = visit.memory.episode(visit.fields.get("id", ""))
        try:
            notice = carry_out(visit, episode)
        except CasegraphError as error:
            return replace(_page(visit, episode.get(), str(error)), status=status_of(error))
        return Redirect(link("/incidents", episode.id), notice)


_add_form("check", "agent", forms.check)
_add_form("attempt", "agent", forms.attempt)
_add_form("attach", "agent", forms.attach)
_add_form("rule-out", "agent", forms.rule_out)
_add_form("retract", "agent", forms.retract)
_add_form("propose", "agent", forms.propose)
_add_form("confirm", "curator", forms.confirm)
_add_form("reopen", "curator", forms.reopen)
_add_form("restore", "curator", forms.restore)
