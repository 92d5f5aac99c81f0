"""Puts a page in the console's frame."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from starlette.responses import HTMLResponse, Response

from casegraph.api.console.assets import asset_address
from casegraph.api.console.screens import SCREENS
from casegraph.api.console.visit import Page, Visit
from casegraph.api.http.problems import RETRY_SOON
from casegraph.pages.rendering import render

_HEADINGS = {
    HTTPStatus.FORBIDDEN: "Not allowed",
    HTTPStatus.NOT_FOUND: "Not found",
    HTTPStatus.METHOD_NOT_ALLOWED: "Not found",
    HTTPStatus.CONFLICT: "Something has changed",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "Too large",
    HTTPStatus.UNPROCESSABLE_ENTITY: "That cannot be used",
    HTTPStatus.TOO_MANY_REQUESTS: "Too many requests",
    HTTPStatus.SERVICE_UNAVAILABLE: "A store does not answer",
}
_LONGEST_DETAIL = 2000
"""Characters, by judgement. A message may quote the request, which may be megabytes."""


class Tab(NamedTuple):
    name: str
    path: str
    key: str
    """It opens the tab after `g`: the first letter of its name that no earlier tab has."""


def _tabs() -> list[Tab]:
    tabs: list[Tab] = []
    for screen in SCREENS:
        if screen.home:
            taken = {tab.key for tab in tabs}
            key = next(letter for letter in screen.name.lower() if letter not in taken)
            tabs.append(Tab(screen.name, screen.home, key))
    return tabs


_TABS = _tabs()


def framed(
    page: Page,
    visit: Visit | None = None,
    *,
    screen: str = "",
    notice: str = "",
    headers: Mapping[str, str] | None = None,
) -> Response:
    frame = {"visit": visit, "screen": screen, "notice": notice}
    html = render(page.template, **frame, tabs=_TABS, asset=asset_address, **page.values)
    if page.status == HTTPStatus.SERVICE_UNAVAILABLE:
        headers = RETRY_SOON
    return HTMLResponse(html, page.status, headers)


def error_page(status: HTTPStatus, detail: str) -> Page:
    heading = _HEADINGS.get(status, "Something went wrong")
    return Page("error.html", {"heading": heading, "detail": detail[:_LONGEST_DETAIL]}, status)
