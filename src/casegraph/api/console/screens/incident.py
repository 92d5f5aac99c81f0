"""One incident: its diagnosis and trajectory, and recording what is tried."""

from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Page, Redirect, Visit
from casegraph.pages.filters import link

screen = Screen("Inbox")


@screen("GET", "/incidents/{id:path}", "reader")
def incident(visit: Visit, id: str) -> Page:
    episode = visit.memory.get(id)
    values = {"episode": episode, "diagnosis": visit.who.diagnose_episode(id)}
    return Page("incident/page.html", values)


@screen("POST", "/incident/confirm", "curator")
def confirm(visit: Visit) -> Redirect:
    id, cause = visit.required("id"), visit.required("cause")
    visit.memory.episode(id).resolve(cause, by=visit.who.grant.name)
    return Redirect(link("/incidents", id), f"Confirmed: {cause}.")
