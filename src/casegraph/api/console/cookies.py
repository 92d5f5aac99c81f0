"""The console's two cookies: the session, and the notice that the next page shows."""

from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from casegraph.api.console.guards import is_behind_tls
from casegraph.api.console.sessions import Session

_NOTICE_LIFETIME = timedelta(minutes=1)
"""By judgement: the page that a form leads to is asked for at once."""
_LONGEST_NOTICE = 300
"""Characters. Each may take 12 bytes once escaped, and a browser drops a cookie past 4,096."""


@dataclass(frozen=True)
class Cookies:
    name: str
    """A browser sends a host's cookies to all its ports, so each memory's have their own name."""
    lifetime: timedelta | None
    """With None, the session's cookie lasts until the browser closes."""
    console_url: str | None

    def secret(self, request: Request) -> str | None:
        return request.cookies.get(self.name)

    def set_session(self, request: Request, response: Response, session: Session) -> None:
        self._set(request, response, self.name, session.secret, self.lifetime)

    def clear_session(self, response: Response) -> None:
        response.delete_cookie(self.name)

    def notice(self, request: Request, session: Session) -> str:
        """It is signed, so that a page on another port cannot put words in the console's mouth."""
        signature, _, escaped = request.cookies.get(self._notice_name, "").partition(".")
        return unquote(escaped) if session.has_signed(f"notice {escaped}", signature) else ""

    def set_notice(self, request: Request, response: Response, session: Session, text: str) -> None:
        if len(text) > _LONGEST_NOTICE:
            text = text[:_LONGEST_NOTICE] + "…"
        escaped = quote(text, safe="", errors="replace")
        signature = session.signature(f"notice {escaped}")
        self._set(request, response, self._notice_name, f"{signature}.{escaped}", _NOTICE_LIFETIME)

    def clear_notice(self, response: Response) -> None:
        response.delete_cookie(self._notice_name)

    @property
    def _notice_name(self) -> str:
        return f"{self.name}_notice"

    def _set(
        self, request: Request, response: Response, name: str, value: str, lasts: timedelta | None
    ) -> None:
        response.set_cookie(
            name,
            value,
            max_age=int(lasts.total_seconds()) if lasts else None,
            secure=is_behind_tls(request, self.console_url),
            httponly=True,
            # With "strict", a link in a chat or a mail would arrive signed out.
            samesite="lax",
        )
