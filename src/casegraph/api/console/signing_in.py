"""`/login` and `/logout`."""

from http import HTTPStatus
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from casegraph.api.console.entrance import LOGIN_PATH, Entrance
from casegraph.api.console.forms import read_form
from casegraph.api.console.frame import framed
from casegraph.api.console.guards import local_address
from casegraph.api.console.visit import Page
from casegraph.api.http.rate_limit import RateLimit
from casegraph.pages.filters import link

_ATTEMPTS_PER_SECOND = 10
"""From one address. By judgement: it spares the store, as a token is too long to be guessed."""
_MOST_BYTES = 64_000
"""By judgement: a token, and the longest address to go on to."""
_UNKNOWN_TOKEN = "That token is unknown, or has been revoked. Check that you copied all of it."


class SigningIn:
    def __init__(self, entrance: Entrance) -> None:
        self._entrance = entrance
        per_second = min(_ATTEMPTS_PER_SECOND, entrance.settings.requests_per_second)
        self._attempts = RateLimit(entrance.rate_limit.table, per_second, "To sign in, an address")
        self._most_bytes = min(_MOST_BYTES, entrance.settings.max_body_bytes)

    async def console_login(self, request: Request) -> Response:
        onward = local_address(request.query_params.get("next"))
        key = request.query_params.get("key", "")
        # A program that checks links asks with HEAD, which must not spend one.
        if request.method == "GET" and self._entrance.spend_invitation(key):
            return await self._sign_in(request, key, onward)
        if await self._entrance.session_of(request):
            return redirect(onward)
        return self._page(onward)

    async def console_sign_in(self, request: Request) -> Response:
        self._attempts.check(request.client.host if request.client else "")
        form = await read_form(request, self._most_bytes)
        onward = local_address(form.fields.get("next") or request.query_params.get("next"))
        if self._entrance.is_private:
            # Or the spent link, which stays in the browser's history, would do as a token.
            return self._page(onward, _UNKNOWN_TOKEN)
        return await self._sign_in(request, form.fields.get("token", "").strip(), onward)

    async def console_sign_out(self, request: Request) -> Response:
        entrance = self._entrance
        session = await entrance.session_of(request)
        if session:
            form = await read_form(request, self._most_bytes)
            form.check_csrf(session)
            await entrance.consult(lambda: entrance.sessions.end(session.secret))
        response = redirect(LOGIN_PATH)
        entrance.cookies.clear_session(response)
        return response

    async def _sign_in(self, request: Request, token: str, onward: str) -> Response:
        entrance = self._entrance
        session = await entrance.consult(lambda: entrance.sessions.begin(token))
        if session is None:
            return self._page(onward, _UNKNOWN_TOKEN)
        replaced = entrance.cookies.secret(request)
        if replaced:
            await entrance.consult(lambda: entrance.sessions.end(replaced))
        response = redirect(onward)
        entrance.cookies.set_session(request, response, session)
        return response

    def _page(self, onward: str, problem: str = "") -> Response:
        values = {"onward": onward, "problem": problem, "is_private": self._entrance.is_private}
        status = HTTPStatus.UNAUTHORIZED if problem else HTTPStatus.OK
        return framed(Page("login.html", values, status))


def redirect(address: str) -> Response:
    return RedirectResponse(local_address(address), HTTPStatus.SEE_OTHER)


def to_login(request: Request) -> Response:
    """Signing in leads on to the page that was asked for, or back to the one whose form it was."""
    if request.method == "POST":
        _scheme, _, referrer = request.headers.get("referer", "").partition("://")
        _host, _, page = referrer.partition("/")
        wanted = f"/{page}"
    else:
        # As it was sent, since an id's escaped slashes and dots must stay escaped.
        path, query = request.scope["raw_path"], request.scope["query_string"]
        wanted = quote(path + b"?" + query if query else path, safe="/%?&=+")
    return redirect(link(LOGIN_PATH, next=None if wanted == "/" else wanted))
