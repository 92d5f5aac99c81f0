"""Bearer tokens. Only their hashes are stored, in the hot store that every replica shares."""

import hashlib
import secrets
import time
from typing import Literal, get_args

from casegraph.core.validation import Model, checked
from casegraph.core.values import Name, Time, system_clock
from casegraph.errors import FormatVersionError, NotFoundError, StoreUnavailableError
from casegraph.stores.store import EpisodeStore

Role = Literal["reader", "agent", "curator"]
_HOLDER = "\x1ftokens"
"""No tenant can have this name, so no tenant's reads or erasure reach the tokens."""
_FORMAT = 1
_TRUSTED_FOR = 900.0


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
        return role in self._ladder

    @property
    def roles(self) -> tuple[str, ...]:
        """For facts that need a role."""
        return *self._ladder, *self.fact_roles

    @property
    def _ladder(self) -> tuple[str, ...]:
        return get_args(Role)[: get_args(Role).index(self.role) + 1]


class Tokens:
    def __init__(self, store: EpisodeStore) -> None:
        self._store = store
        self._seen: dict[str, tuple[float, Grant]] = {}

    def add(
        self, tenant: str, role: str, name: str | None = None, fact_roles: tuple[str, ...] = ()
    ) -> str:
        token = "cg_" + secrets.token_urlsafe(32)
        id = _key(token)[:12]
        fields = dict(
            id=id, tenant=tenant, role=role, name=name or f"token {id}", fact_roles=fact_roles
        )
        self._store.put_note(
            _HOLDER,
            _key(token),
            checked(Grant, fields | {"made": system_clock()}).model_dump_json(),
        )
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
        """While the store is down, a token that was valid a short while ago still is, so degraded reads go on."""
        key = _key(token)
        try:
            grant = self._grants(key).get(key)
        except StoreUnavailableError:
            if (seen := self._seen.get(key)) and time.monotonic() - seen[0] < _TRUSTED_FOR:
                return seen[1]
            raise
        if grant:
            self._seen[key] = time.monotonic(), grant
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
