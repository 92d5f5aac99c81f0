"""Each cause's trend and fixes; merging and splitting."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from casegraph.api.console.paging import whole_number
from casegraph.api.console.routing import Screen
from casegraph.api.console.visit import Answer, Page, Redirect, Visit
from casegraph.api.http.problems import status_of
from casegraph.audit.cause_profiles import CauseProfile, occurrence_of
from casegraph.core.names import name_key
from casegraph.core.wording import counted
from casegraph.errors import InvalidInputError, NotFoundError
from casegraph.pages import charts
from casegraph.pages.filters import link

screen = Screen("Causes", "/causes")

_CAUSES_ON_A_PAGE = 50
_INCIDENTS_ON_A_PAGE = 20
_MOST_OFFERED = 500
"""Causes to choose among. A longer list is no help, and the suggestions cover the rest."""


@screen("GET", "/causes", "reader")
def causes(visit: Visit) -> Page:
    scene = visit.optional("scene")
    words = visit.optional("find") or ""
    offset = whole_number(visit, "offset") or 0
    found = [
        cause
        for cause in visit.memory.causes.list(scene)
        if any(name_key(words) in name_key(name) for name in (cause.name, *cause.aliases))
    ]
    found.sort(key=lambda cause: -cause.episodes)
    shown = found[offset : offset + _CAUSES_ON_A_PAGE]
    values = {
        "scene": scene,
        "scenes": visit.memory.parts.index.scene_names(),
        "find": words,
        "causes": shown,
        "trends": {name: visit.memory.causes.trends(name) for name in {c.scene for c in shown}},
        "total": len(found),
        "offset": offset,
    }
    return Page("causes/list.html", values)


@screen("GET", "/causes/cause", "reader")
def cause(visit: Visit) -> Page:
    offset = whole_number(visit, "offset") or 0
    profile = visit.memory.causes.profile(
        visit.optional("scene"), visit.required("name"), limit=_INCIDENTS_ON_A_PAGE, offset=offset
    )
    values = {"cause": profile, "trend": _trend(profile), "offset": offset, "timedelta": timedelta}
    return Page("causes/cause.html", values)


@screen("GET", "/causes/merge", "curator")
def choose_merge(visit: Visit) -> Page:
    return _merge_form(visit)


@screen("GET", "/causes/merge/preview", "curator")
def preview_merge(visit: Visit) -> Answer:
    def preview() -> Page:
        scene, wordings = visit.required("scene"), _ticked(visit, "wording", "the causes to merge")
        found = visit.memory.causes.preview_merge(scene, wordings, visit.required("into"))
        if list(found.episodes) == [found.into]:
            raise InvalidInputError("That is one cause. Tick another, or give it a new name.")
        values = {"scene": scene, "wordings": wordings, "preview": found}
        return Page("causes/merge_preview.html", values)

    return _or_back_to(_merge_form, preview, visit)


@screen("POST", "/causes/merge", "curator")
def merge(visit: Visit) -> Answer:
    def carry_out() -> Redirect:
        scene, into = visit.required("scene"), visit.required("into")
        changed = visit.memory.causes.merge(scene, visit.fields.getlist("wording"), into)
        notice = f"Merged. The cause of {counted(changed, 'incident')} changed."
        return Redirect(link("/causes", scene=scene), notice)

    return _or_back_to(_merge_form, carry_out, visit)


@screen("GET", "/causes/split", "curator")
def choose_split(visit: Visit) -> Page:
    return _split_form(visit)


@screen("GET", "/causes/split/preview", "curator")
def preview_split(visit: Visit) -> Answer:
    def preview() -> Page:
        scene, wording = visit.required("scene"), visit.optional("wording")
        if wording:
            ids = visit.memory.causes.preview_split(scene, [wording])
        else:
            ids = _ticked(visit, "episode", "the incidents to move")
            if name_key(visit.required("into")) == name_key(visit.required("name")):
                raise InvalidInputError("They have that cause already. Name another.")
        shown = map(visit.memory.parts.recorder.get, ids[:_INCIDENTS_ON_A_PAGE])
        values = {
            "scene": scene,
            "name": visit.required("name"),
            "wording": wording,
            "into": wording or visit.required("into"),
            "ids": ids,
            "incidents": [occurrence_of(episode) for episode in shown],
        }
        return Page("causes/split_preview.html", values)

    return _or_back_to(_split_form, preview, visit)


@screen("POST", "/causes/split", "curator")
def split(visit: Visit) -> Answer:
    def carry_out() -> Redirect:
        scene = visit.required("scene")
        changed = visit.memory.causes.split(
            scene,
            visit.fields.getlist("wording"),
            episodes=visit.fields.getlist("episode"),
            into=visit.optional("into"),
            reason=visit.optional("reason"),
            by=visit.who.grant.name,
        )
        notice = f"Split. The cause of {counted(changed, 'incident')} changed."
        return Redirect(link("/causes", scene=scene), notice)

    return _or_back_to(_split_form, carry_out, visit)


def _or_back_to(form: Callable[[Visit], Page], step: Callable[[], Answer], visit: Visit) -> Answer:
    try:
        return step()
    except (InvalidInputError, NotFoundError) as error:
        page = form(visit)
        return Page(page.template, {**page.values, "problem": str(error)}, status_of(error))


def _ticked(visit: Visit, name: str, what: str) -> list[str]:
    ticked = list(dict.fromkeys(visit.fields.getlist(name)))
    if not ticked:
        raise InvalidInputError(f"Tick {what}.")
    return ticked


def _merge_form(visit: Visit) -> Page:
    scene = visit.required("scene")
    ticked = visit.fields.getlist("wording")
    known = sorted(visit.memory.causes.list(scene), key=lambda cause: cause.name not in ticked)
    values: dict[str, Any] = {
        "scene": scene,
        "causes": known[:_MOST_OFFERED],
        "suggestions": visit.memory.causes.suggest(scene)[:_CAUSES_ON_A_PAGE],
        "ticked": ticked,
        "problem": "",
    }
    return Page("causes/merge.html", values)


def _split_form(visit: Visit) -> Page:
    offset = whole_number(visit, "offset") or 0
    profile = visit.memory.causes.profile(
        visit.optional("scene"), visit.required("name"), limit=_INCIDENTS_ON_A_PAGE, offset=offset
    )
    values = {
        "cause": profile,
        "causes": visit.memory.causes.list(profile.scene)[:_MOST_OFFERED],
        "offset": offset,
        "ticked": visit.fields.getlist("episode"),
        "problem": "",
    }
    return Page("causes/split.html", values)


def _trend(profile: CauseProfile) -> charts.Chart:
    bars = [
        charts.Bar(charts.day(until), count, f"{since} to {until}: {counted(count, 'incident')}")
        for (since, until), count in zip(profile.periods, profile.trend.counts, strict=True)
    ]
    return charts.bar_chart("Incidents over time", charts.time_axis(*profile.periods[-1]), bars)
