"""Reads a request's token, on the event loop where that cannot wait.

Reading the embedded store takes a small part of the time that handing over to a thread does.
"""

import time
from collections.abc import Sequence

from casegraph.api.credentials import key_of
from casegraph.api.tokens import Grant, Tokens
from casegraph.errors import StoreError
from casegraph.settings import Settings
from casegraph.stores.open_store import open_store

_SECONDS_AT_HAND = 10
"""By judgement. A token is then read in full again, which is what lets it outlast an outage."""


class _ImpatientNotes:
    """The embedded store's. While it is locked or fails, there seem to be none."""

    def __init__(self, settings: Settings) -> None:
        self._store = open_store(settings.model_copy(update={"bulk_timeout": 0}))

    def notes(self, tenant: str, prefix: str) -> dict[str, str]:
        try:
            return self._store.notes(tenant, prefix)
        except StoreError:
            return {}

    def put_note(self, tenant: str, key: str, body: str) -> None:
        self._store.put_note(tenant, key, body)

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        self._store.drop_notes(tenant, keys)

    def close(self) -> None:
        self._store.close()


class TokenReader:
    """Either way the store is read for each request, so a revoked token is refused at once."""

    def __init__(self, tokens: Tokens, settings: Settings) -> None:
        self._tokens = tokens
        # A store that is a server may always keep its reader waiting.
        self._notes = None if settings.graph_url else _ImpatientNotes(settings)
        self._at_hand_until: dict[str, float] = {}
        """By the token's hash, on the monotonic clock."""

    def in_full(self, token: str) -> Grant | None:
        """It may wait for the store."""
        grant = self._tokens.grant_of(token)
        # Each of a token's makers takes a read, and a curator can make that chain of any length.
        if grant and not grant.maker_key:
            self._at_hand_until[key_of(token)] = time.monotonic() + _SECONDS_AT_HAND
        return grant

    def at_hand(self, token: str) -> Grant | None:
        """It never waits. With None, only `in_full` can tell."""
        key = key_of(token)
        if self._notes and time.monotonic() < self._at_hand_until.get(key, 0):
            return Tokens(self._notes).grant_under(key)
        return None

    def close(self) -> None:
        if self._notes:
            self._notes.close()
