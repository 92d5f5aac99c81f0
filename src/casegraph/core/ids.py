"""Ids for what a caller has not named."""

import uuid

_ID_DIGITS = 20
"""Of a random UUID. Among a billion ids, two are unlikely to collide."""


def new_id(kind: str) -> str:
    return f"{kind}-{uuid.uuid4().hex[:_ID_DIGITS]}"
