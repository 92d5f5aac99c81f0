"""Bearer tokens. Only their hashes are stored, in the hot store that every replica shares."""

from collections.abc import Callable
from typing import Literal, get_args

from casegraph.api.credentials import Credentials, Notes, key_of, new_secret
from casegraph.core.validation import Model, checked
from casegraph.core.values import Name, Time, system_clock
from casegraph.errors import ForbiddenError, FormatVersionError, NotFoundError

Role = Literal["reader", "agent", "curator"]
"""Each may do all that those before it may."""

_FORMAT = 1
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
    maker_key: str | None = None
    """The hash of the token that added it in the console. It works only while that one does."""

    @property
    def maker_id(self) -> str | None:
        return self.maker_key[:_ID_LENGTH] if self.maker_key else None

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


class Tokens:
    def __init__(self, store: Notes) -> None:
        self._kept = Credentials(store, "tokens")

    def add(
        self,
        tenant: str,
        role: str,
        name: str | None = None,
        fact_roles: tuple[str, ...] = (),
        maker: Grant | None = None,
    ) -> str:
        token = "cg_" + new_secret()
        key = key_of(token)
        id = key[:_ID_LENGTH]
        fields = {
            "id": id,
            "tenant": tenant,
            "role": role,
            "name": name or f"token {id}",
            "fact_roles": fact_roles,
            "made": system_clock(),
            "maker_key": self._key_of_maker(maker) if maker else None,
        }
        self._kept.put(key, checked(Grant, fields).model_dump_json(exclude_none=True))
        return token

    def all(self, tenant: str | None = None) -> list[Grant]:
        """Those that work. Every tenant's, unless one is named."""
        grants = self._grants(tenant)
        working = [grant for grant in grants.values() if _has_its_makers(grant, grants.get)]
        return sorted(working, key=lambda grant: grant.made)

    def revoke(self, id: str, tenant: str | None = None) -> list[Grant]:
        """Returns the tokens that end with it. With a tenant, another tenant's is not found."""
        grants = self._grants(tenant)
        keys = [key for key, grant in grants.items() if grant.id == id]
        if not keys:
            raise NotFoundError(
                "There is no token with that id. `casegraph tokens list` shows the ids."
            )
        rest = {key: grant for key, grant in grants.items() if key not in keys}
        ended = {key: grant for key, grant in rest.items() if not _has_its_makers(grant, rest.get)}
        self._kept.drop([*keys, *ended])
        return list(ended.values())

    def grant_of(self, token: str) -> Grant | None:
        return self.grant_under(key_of(token))

    def grant_under(self, key: str) -> Grant | None:
        """By the token's hash, which is all that a session knows of it."""
        grant = self._stored(key)
        # Checked at each use, so that one added during its maker's revocation does not escape.
        return grant if grant and _has_its_makers(grant, self._stored) else None

    def _stored(self, key: str) -> Grant | None:
        body = self._kept.get(key)
        return _read(body) if body else None

    def _key_of_maker(self, maker: Grant) -> str:
        for key, grant in self._grants(maker.tenant).items():
            if grant.id == maker.id:
                return key
        raise ForbiddenError("Your token has been revoked, so no token was added.")

    def _grants(self, tenant: str | None) -> dict[str, Grant]:
        grants = {key: _read(body) for key, body in self._kept.all().items()}
        return {key: grant for key, grant in grants.items() if tenant in (None, grant.tenant)}


def _has_its_makers(grant: Grant, stored_under: Callable[[str], Grant | None]) -> bool:
    while grant.maker_key:
        maker = stored_under(grant.maker_key)
        if maker is None:
            return False
        grant = maker
    return True


def _read(body: str) -> Grant:
    grant = Grant.model_validate_json(body)
    if grant.format > _FORMAT:
        raise FormatVersionError("A newer casegraph made these tokens. Upgrade casegraph.")
    return grant
