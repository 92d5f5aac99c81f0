"""The measures by which a request is refused: its size and its depth."""

import re
from http import HTTPStatus

import numpy as np
from starlette.requests import Request
from starlette.types import Message, Receive

from casegraph.api.http.problems import RefusedError

MAX_NESTING = 64
"""By judgement: far deeper than any request needs, and far within Python's recursion limit."""

# Possessive, and the closing quote is optional, so that no input makes it backtrack.
_JSON_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


async def read_body(request: Request, most_bytes: int) -> bytes:
    """Refuses one that is too large as soon as that is known."""
    too_large = RefusedError(
        HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
        "ContentTooLarge",
        f"A request may hold {most_bytes:,} bytes. Send it in parts.",
    )
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    chunks = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > most_bytes:
            raise too_large
        chunks.append(chunk)
    return b"".join(chunks)


def replaying(body: bytes, receive: Receive) -> Receive:
    """Gives the body that has been read already, and then whatever follows it."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def is_nested_too_deep(body: bytes) -> bool:
    """Found without parsing, as it is the parser that must be spared."""
    if body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return False
    outside_strings = _JSON_STRING.sub(b"", body)
    brackets = np.frombuffer(outside_strings.translate(None, _ALL_BUT_BRACKETS), np.uint8)
    opens = np.isin(brackets, list(b"[{"))
    steps = np.where(opens, np.int8(1), np.int8(-1))
    depths = np.cumsum(steps, dtype=np.int32)
    return bool(depths.max(initial=0) > MAX_NESTING)
