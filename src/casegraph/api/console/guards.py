"""What keeps other sites, and stored text, from using the console through someone's browser."""

import re
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Send

from casegraph.api.http.problems import RefusedError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # What has been erased must not live on in a browser's or a proxy's cache.
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer", a browser would hide the origin of the console's own forms too.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_LOCAL_ADDRESS = re.compile(r"/(?![/\\])[^\x00-\x1f\x7f]*")
"""A browser takes `//` and `/\\` for the start of another host, and skips tabs and newlines."""


def with_safety_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
        await send(message)

    return send_with_headers


def local_address(address: str | None) -> str:
    """The address if it is one of this server's, and otherwise the first screen's."""
    return address if address and _LOCAL_ADDRESS.fullmatch(address) else "/"


def check_host(request: Request, console_url: str | None) -> None:
    """Against DNS rebinding, by which a page points its own name at this machine's loopback."""
    listening_on, _port = request.scope.get("server") or ("", None)
    if not _is_loopback(listening_on):
        return
    if not _is_loopback(_host_name(request)) and not _is_for(request, console_url):
        raise _forbidden(
            "The console does not answer to this name. "
            "If a proxy serves it, put its public address in the setting console_url."
        )


def check_origin(request: Request, console_url: str | None) -> None:
    """Refuses a form that the browser says is another site's, or another port's."""
    # Browsers send this only over TLS and to loopback. No proxy's rewriting of Host upsets it.
    site = request.headers.get("sec-fetch-site")
    origin = request.headers.get("origin")
    if site is not None:
        is_own = site in ("same-origin", "none")
    elif origin is not None:
        _scheme, _, host = origin.partition("://")
        is_public = console_url is not None and host == urlsplit(console_url).netloc.lower()
        is_own = is_public or host == request.headers.get("host")
    else:
        is_own = True
    if not is_own:
        raise _forbidden("This form came from another site, so nothing was done.")


def is_behind_tls(request: Request, console_url: str | None) -> bool:
    """These headers can be believed, as a false one only makes its sender's cookie stricter."""
    signs = [
        request.scope["scheme"],
        request.headers.get("x-forwarded-proto", ""),
        request.headers.get("origin", ""),
    ]
    if console_url and _is_for(request, console_url):
        signs.append(console_url)
    return any(sign.lower().startswith("https") for sign in signs)


def _is_for(request: Request, console_url: str | None) -> bool:
    return console_url is not None and _host_name(request) == urlsplit(console_url).hostname


def _host_name(request: Request) -> str:
    """Empty if the Host header is missing or malformed."""
    found = _HOST.fullmatch(request.headers.get("host", "").lower())
    return (found["ipv6"] or found["name"]) if found else ""


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


def _forbidden(detail: str) -> RefusedError:
    return RefusedError(HTTPStatus.FORBIDDEN, "ForbiddenError", detail)
