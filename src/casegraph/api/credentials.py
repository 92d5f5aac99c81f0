"""Where tokens and sessions are kept: each under the hash of its secret, never the secret."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from casegraph.errors import StoreUnavailableError

_TRUSTED_FOR = 15 * 60
"""Seconds that a secret outlasts the store. By judgement: long enough for a restart or failover."""
_SECRET_BYTES = 32


class Notes(Protocol):
    """The part of the hot store that credentials need."""

    def put_note(self, tenant: str, key: str, body: str) -> None: ...

    def notes(self, tenant: str, prefix: str) -> dict[str, str]: ...

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None: ...


class PassingNotes:
    """Notes that end with the process."""

    def __init__(self) -> None:
        self._bodies: dict[str, dict[str, str]] = {}

    def put_note(self, tenant: str, key: str, body: str) -> None:
        self._bodies.setdefault(tenant, {})[key] = body

    def notes(self, tenant: str, prefix: str) -> dict[str, str]:
        held = self._bodies.get(tenant, {}).copy()
        return {key: body for key, body in held.items() if key.startswith(prefix)}

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        for key in keys:
            self._bodies.get(tenant, {}).pop(key, None)


class _LastSeen(NamedTuple):
    body: str
    at: float
    """On the monotonic clock."""


class Credentials:
    """Those of one kind."""

    def __init__(self, store: Notes, kind: str) -> None:
        self._store = store
        # No tenant can have this name, so no tenant's reads or erasure reach them.
        self._holder = f"\x1f{kind}"
        self._seen: dict[str, _LastSeen] = {}

    def put(self, key: str, body: str) -> None:
        self._store.put_note(self._holder, key, body)

    def all(self) -> dict[str, str]:
        return self._store.notes(self._holder, "")

    def drop(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._seen.pop(key, None)
        self._store.drop_notes(self._holder, keys)

    def get(self, key: str) -> str | None:
        """While the store is down, one that was lately there still is, for degraded reads."""
        try:
            body = self._store.notes(self._holder, key).get(key)
        except StoreUnavailableError:
            seen = self._seen.get(key)
            if seen and time.monotonic() - seen.at < _TRUSTED_FOR:
                return seen.body
            raise
        if body:
            self._seen[key] = _LastSeen(body, time.monotonic())
        else:
            self._seen.pop(key, None)
        return body


def new_secret() -> str:
    return secrets.token_urlsafe(_SECRET_BYTES)


def key_of(secret: str) -> str:
    """A secret is 256 random bits, so a fast hash cannot be searched."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
