"""Confirming the open episodes that would teach most, one group at a time."""

from http import HTTPStatus

from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Answer, Page, Redirect, Visit
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError
from casegraph.pages.filters import link

screen = Screen("Import")

_LOOK_ALIKES_SHOWN = 10
"""Only those that a person can read are confirmed together."""
_MOST_SKIPPED = 100
"""They are kept in the address, which proxies cut at some thousand characters."""
_CAUSES_OFFERED = 500
"""The commonest, as the field completes them. By judgement."""


@screen("GET", "/label", "curator")
def label_page(visit: Visit) -> Page:
    return _page(visit)


@screen("POST", "/label", "curator")
def confirm_group(visit: Visit) -> Answer:
    memory = visit.memory
    try:
        cause = visit.optional("suggested") or visit.required("cause")
        ids = [id for id in visit.fields.getlist("id") if memory.get(id).cause is None]
        count = memory.confirm(ids, cause) if ids else 0
    except InvalidInputError as error:
        return _page(visit, str(error))
    if not count:
        return Redirect(_address(visit), "That already has a cause, so nothing was changed.")
    stored = memory.get(ids[0]).cause
    notice = f"Confirmed {counted(count, 'episode')} as {stored}."
    return Redirect(_address(visit, last=ids, last_cause=stored), notice)


@screen("POST", "/label/undo", "curator")
def undo_group(visit: Visit) -> Redirect:
    """An episode whose cause someone has corrected since keeps it."""
    memory = visit.memory
    cause = visit.required("last_cause")
    ids = [id for id in visit.fields.getlist("last") if memory.get(id).cause == cause]
    for id in ids:
        memory.episode(id).reopen(reason="Undone while labelling")
    return Redirect(_address(visit), f"Reopened {counted(len(ids), 'episode')}.")


def _page(visit: Visit, problem: str = "") -> Page:
    memory = visit.memory
    scenes = [each for each in memory.scenes() if each.episodes > each.resolved]
    fullest = max(scenes, key=lambda each: each.episodes - each.resolved, default=None)
    scene = visit.optional("scene") or (fullest.name if fullest else None)
    skipped = visit.fields.getlist("skip")
    asked = next(iter(memory.to_confirm(scene, limit=1, skip=skipped)), None) if scene else None
    values: dict[str, object] = {
        "scenes": scenes,
        "scene": scene,
        "skipped": skipped,
        "asked": asked,
        "problem": problem,
    }
    if asked:
        look_alikes = asked.look_alikes[:_LOOK_ALIKES_SHOWN]
        with_these = [*skipped, asked.id, *(each.id for each in look_alikes)]
        values["look_alikes"] = look_alikes
        values["skip_address"] = link("/label", scene=scene, skip=with_these[-_MOST_SKIPPED:])
        values["episode"] = memory.get(asked.id)
        values["causes"] = memory.causes.list(scene)[:_CAUSES_OFFERED]
    status = HTTPStatus.UNPROCESSABLE_ENTITY if problem else HTTPStatus.OK
    return Page("labelling/label.html", values, status)


def _address(visit: Visit, **more: object) -> str:
    return link("/label", scene=visit.optional("scene"), skip=visit.fields.getlist("skip"), **more)
