"""The console's application: from a request to a screen's view, and from its answer to HTML."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from casegraph.api.console.routing import Route, Screen
from casegraph.api.console.screens import SCREENS
from casegraph.api.console.visit import Answer, Page, Redirect, Upload, Visit
from casegraph.api.http.problems import status_of
from casegraph.api.http.routing import on_tenant_thread
from casegraph.errors import CasegraphError
from casegraph.pages.rendering import render, script, stylesheet

_TABS = [(screen.name, screen.home) for screen in SCREENS if screen.home]


def console_app() -> Starlette:
    app = Starlette()
    app.add_route("/static/console.css", lambda _: Response(stylesheet(), media_type="text/css"))
    app.add_route("/static/console.js", lambda _: Response(script(), media_type="text/javascript"))
    for screen in SCREENS:
        for route in screen.routes:
            app.add_route(route.path, _endpoint(screen, route), methods=[route.method])
    return app


def _endpoint(screen: Screen, route: Route) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        visit = await _visit(request)

        def answer() -> Response:
            try:
                visit.who.require(route.role)
                given = route.view(visit, **request.path_params)
            except CasegraphError as error:
                status = status_of(error)
                given = Page("error.html", {"heading": status.phrase, "detail": str(error)}, status)
            return _response(screen, visit, given)

        return await on_tenant_thread(visit.who, answer)

    return endpoint


async def _visit(request: Request) -> Visit:
    fields = request.query_params.multi_items()
    uploads = []
    async with request.form() as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                fields.append((name, value))
            elif value.filename:
                uploads.append(Upload(value.filename, await value.read()))
    return Visit(request.scope["caller"], ImmutableMultiDict(fields), uploads, csrf="")


def _response(screen: Screen, visit: Visit, answer: Answer) -> Response:
    if isinstance(answer, Redirect):
        return RedirectResponse(answer.address, HTTPStatus.SEE_OTHER)
    if isinstance(answer, Page):
        frame = {"visit": visit, "screen": screen.name, "screens": _TABS, "notice": ""}
        return HTMLResponse(render(answer.template, **frame, **answer.values), answer.status)
    return answer
