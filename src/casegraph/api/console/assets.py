"""The styles, the script and the icon. They are the same for everyone, and need no session."""

import hashlib
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from casegraph.pages.rendering import icon, script, stylesheet

_FOR_GOOD = "public, max-age=31536000, immutable"
_VERSION_LENGTH = 12


class _Asset(NamedTuple):
    text: Callable[[], str]
    media_type: str


_ASSETS = {
    "console.css": _Asset(stylesheet, "text/css"),
    "console.js": _Asset(script, "text/javascript"),
    "icon.svg": _Asset(icon, "image/svg+xml"),
}


def asset_address(name: str) -> str:
    """It changes with the content, so a browser may keep what it finds there."""
    return f"/static/{name}?v={_version(name)}"


async def console_asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _ASSETS:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    # During an upgrade, a page from one replica may ask another for its version.
    is_that_version = request.query_params.get("v") == _version(name)
    headers = {"Cache-Control": _FOR_GOOD} if is_that_version else None
    return Response(_ASSETS[name].text(), media_type=_ASSETS[name].media_type, headers=headers)


@cache
def _version(name: str) -> str:
    return hashlib.sha256(_ASSETS[name].text().encode()).hexdigest()[:_VERSION_LENGTH]
