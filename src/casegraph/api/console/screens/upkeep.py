"""The state of the tiers, jobs, stores and notifications."""

from collections.abc import Callable
from typing import TypeVar

from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Page, Redirect, Visit
from casegraph.errors import StoreUnavailableError
from casegraph.jobs.runner import Runner
from casegraph.notifications.status import routes_of, status_of

T = TypeVar("T")

screen = Screen("Upkeep", "/upkeep")


@screen("GET", "/upkeep", "reader")
def overview(visit: Visit) -> Page:
    memory = visit.memory
    routes = routes_of(memory.settings)
    values = {
        "sizes": _unless_down(memory.tiers.sizes),
        "jobs": _unless_down(Runner(memory).statuses),
        "routes": _unless_down(lambda: [status_of(each, memory.parts.outboxes) for each in routes]),
        "breakers": memory.breakers(),
        "settings": memory.settings,
    }
    return Page("upkeep/overview.html", values)


@screen("POST", "/upkeep/jobs", "curator")
def run_job(visit: Visit) -> Redirect:
    name = visit.required("job")
    state = Runner(visit.memory).once(name)
    return Redirect("/upkeep", f"The job {name} {'ran' if state.ok else 'failed'}: {state.result}.")


@screen("GET", "/upkeep/check", "curator")
def check(visit: Visit) -> Page:
    return Page("upkeep/check.html", {"checks": visit.memory.check()})


def _unless_down(read: Callable[[], T]) -> T | None:
    """This page is wanted most during an outage, so it shows whatever can still be read."""
    try:
        return read()
    except StoreUnavailableError:
        return None
