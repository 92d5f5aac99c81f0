"""Bearer tokens. Only their hashes are stored, in the hot store that every replica shares."""

import hashlib
import secrets
import time
from typing import Literal, NamedTuple, get_args

from casegraph.core.validation import Model, checked
from casegraph.core.values import Name, Time, system_clock
from casegraph.errors import FormatVersionError, NotFoundError, StoreUnavailableError
from casegraph.stores.store import EpisodeStore

Role = Literal["reader", "agent", "curator"]
"""Each may do all that those before it may."""

_HOLDER = "\x1ftokens"
"""No tenant can have this name, so no tenant's reads or erasure reach the tokens."""
_FORMAT = 1
_TRUSTED_FOR = 15 * 60
"""Seconds that a token outlasts the store. By judgement: long enough for a restart or failover."""
_TOKEN_BYTES = 32
_ID_LENGTH = 12
"""A token's id is the start of its hash, short enough to type."""


class Grant(Model):
    """What a token allows. `name` is recorded as who asked or confirmed."""

    format: int = _FORMAT
    id: str
    tenant: Name
    role: Role
    name: Name
    fact_roles: tuple[Name, ...] = ()
    made: Time

    def allows(self, role: Role) -> bool:
        return role in self._included_roles

    @property
    def roles(self) -> tuple[str, ...]:
        """For facts that need a role."""
        return *self._included_roles, *self.fact_roles

    @property
    def _included_roles(self) -> tuple[str, ...]:
        ascending = get_args(Role)
        return ascending[: ascending.index(self.role) + 1]


class _LastSeen(NamedTuple):
    grant: Grant
    at: float
    """On the monotonic clock."""


class Tokens:
    def __init__(self, store: EpisodeStore) -> None:
        self._store = store
        self._seen: dict[str, _LastSeen] = {}

    def add(
        self, tenant: str, role: str, name: str | None = None, fact_roles: tuple[str, ...] = ()
    ) -> str:
        token = "cg_" + secrets.token_urlsafe(_TOKEN_BYTES)
        key = _key(token)
        id = key[:_ID_LENGTH]
        fields = {
            "id": id,
            "tenant": tenant,
            "role": role,
            "name": name or f"token {id}",
            "fact_roles": fact_roles,
            "made": system_clock(),
        }
        self._store.put_note(_HOLDER, key, checked(Grant, fields).model_dump_json())
        return token

    def all(self) -> list[Grant]:
        return sorted(self._grants("").values(), key=lambda grant: grant.made)

    def revoke(self, id: str) -> None:
        keys = [key for key, grant in self._grants("").items() if grant.id == id]
        if not keys:
            raise NotFoundError(
                "There is no token with that id. `casegraph tokens list` shows the ids."
            )
        self._store.drop_notes(_HOLDER, keys)

    def grant_of(self, token: str) -> Grant | None:
        """While the store is down, a token that was lately valid still is, for degraded reads."""
        key = _key(token)
        try:
            grant = self._grants(key).get(key)
        except StoreUnavailableError:
            seen = self._seen.get(key)
            if seen and time.monotonic() - seen.at < _TRUSTED_FOR:
                return seen.grant
            raise
        if grant:
            self._seen[key] = _LastSeen(grant, time.monotonic())
        else:
            self._seen.pop(key, None)
        return grant

    def _grants(self, prefix: str) -> dict[str, Grant]:
        grants = {
            key: Grant.model_validate_json(body)
            for key, body in self._store.notes(_HOLDER, prefix).items()
        }
        if any(grant.format > _FORMAT for grant in grants.values()):
            raise FormatVersionError("A newer casegraph made these tokens. Upgrade casegraph.")
        return grants


def _key(token: str) -> str:
    """A token is 256 random bits, so a fast hash cannot be searched."""
    return hashlib.sha256(token.encode()).hexdigest()
