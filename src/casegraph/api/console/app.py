"""The console's application: from a request to a screen's view, and from its answer to HTML."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from casegraph.api.console.assets import console_asset
from casegraph.api.console.entrance import LOGIN_PATH, Entrance
from casegraph.api.console.forms import read_form, with_plain_newlines
from casegraph.api.console.frame import error_page, framed
from casegraph.api.console.guards import check_host, check_origin, with_safety_headers
from casegraph.api.console.routing import Route, Screen
from casegraph.api.console.screens import SCREENS
from casegraph.api.console.sessions import Session
from casegraph.api.console.signing_in import SigningIn, redirect, to_login
from casegraph.api.console.visit import Answer, Page, Redirect, Upload, Visit
from casegraph.api.http.problems import RefusedError, status_of
from casegraph.api.http.routing import on_tenant_thread
from casegraph.core.addresses import id_in_step
from casegraph.errors import CasegraphError
from casegraph.recording.actor import ACTOR


class Console:
    def __init__(self, entrance: Entrance) -> None:
        self._entrance = entrance
        expected = (CasegraphError, RefusedError, HTTPException, ClientDisconnect)
        # Starlette logs what only the handler of `Exception` takes.
        app = Starlette(exception_handlers=dict.fromkeys((*expected, Exception), _answer_error))
        # Its redirect would name the scheme and host that a proxy uses, not those of the browser.
        app.router.redirect_slashes = False
        signing_in = SigningIn(entrance)
        app.add_route("/static/{name}", console_asset)
        app.add_route(LOGIN_PATH, signing_in.console_login)
        app.add_route(LOGIN_PATH, signing_in.console_sign_in, methods=["POST"])
        app.add_route("/logout", signing_in.console_sign_out, methods=["POST"])
        for screen in SCREENS:
            for route in screen.routes:
                app.add_route(route.path, self._endpoint(screen, route), methods=[route.method])
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        send = with_safety_headers(send)
        request = Request(scope)
        try:
            check_host(request, self._entrance.settings.console_url)
            if request.method == "POST":
                check_origin(request, self._entrance.settings.console_url)
        except RefusedError as refusal:
            answer = await _answer_error(request, refusal)
            await answer(scope, receive, send)
            return
        await self._app(scope, receive, send)

    def _endpoint(self, screen: Screen, route: Route) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            session = await self._entrance.session_of(request)
            if session is None:
                return to_login(request)
            self._entrance.rate_limit.check(session.grant.id)
            visit = await self._visit(request, session)
            request.scope["caller"] = visit.who  # The metrics count the request for its tenant.
            ACTOR.set(session.grant.name)
            steps = {name: id_in_step(step) for name, step in request.path_params.items()}

            def answer() -> Response:
                try:
                    visit.who.require(route.role)
                    given = route.view(visit, **steps)
                except CasegraphError as error:
                    given = error_page(status_of(error), str(error))
                return self._response(request, session, screen, visit, given)

            return await on_tenant_thread(visit.who, answer)

        # The metrics label a request with this name.
        _package, _, module = route.view.__module__.rpartition(".")
        endpoint.__name__ = f"console_{module}_{route.view.__name__}"
        return endpoint

    async def _visit(self, request: Request, session: Session) -> Visit:
        fields = request.query_params.multi_items()
        uploads: list[Upload] = []
        if request.method == "POST":
            form = await read_form(request, self._entrance.settings.max_body_bytes)
            form.check_csrf(session)
            fields += form.fields.multi_items()
            uploads = form.uploads
        who = await self._entrance.consult(lambda: self._entrance.caller_of(session.grant))
        is_private = self._entrance.is_private
        return Visit(who, with_plain_newlines(fields), uploads, session.csrf, is_private)

    def _response(
        self, request: Request, session: Session, screen: Screen, visit: Visit, answer: Answer
    ) -> Response:
        cookies = self._entrance.cookies
        if isinstance(answer, Redirect):
            response = redirect(answer.address)
            if answer.notice:
                cookies.set_notice(request, response, session, answer.notice)
            return response
        if isinstance(answer, Page):
            notice = cookies.notice(request, session)
            response = framed(answer, visit, screen=screen.name, notice=notice)
            if notice:
                cookies.clear_notice(response)
            return response
        return answer


async def _answer_error(request: Request, error: Exception) -> Response:
    """For an error that came before a view, or that no view expects."""
    if isinstance(error, RefusedError):
        return framed(error_page(error.status, str(error)), headers=error.headers)
    if isinstance(error, CasegraphError):
        return framed(error_page(status_of(error), str(error)))
    if isinstance(error, HTTPException):
        page = error_page(HTTPStatus(error.status_code), "There is no page at this address.")
        return framed(page, headers=error.headers)
    detail = "This is a fault in casegraph. The server's log says where."
    return framed(error_page(HTTPStatus.INTERNAL_SERVER_ERROR, detail))
