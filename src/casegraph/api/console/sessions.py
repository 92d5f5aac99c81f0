"""Sessions. They are kept beside the tokens, so every replica knows them and sees them end."""

import hmac
from dataclasses import dataclass, field
from datetime import timedelta

from casegraph.api.credentials import Credentials, Notes, key_of, new_secret
from casegraph.api.tokens import Grant, Tokens
from casegraph.core.validation import Model
from casegraph.core.values import Clock, Time

LIFETIME = timedelta(days=30)
"""By judgement: whoever is paged once in a rota should not have to look for their token."""
MOST_PER_TOKEN = 100
"""By judgement: a team may share a token, but a script that signs in must not fill the store."""
_FORMAT = 1


class _Stored(Model):
    format: int = _FORMAT
    token_key: str
    ends: Time


@dataclass(frozen=True)
class Session:
    secret: str = field(repr=False)
    """What the cookie holds. It is random, so it tells nothing of the token."""
    grant: Grant

    @property
    def csrf(self) -> str:
        return self.signature("csrf")

    def signature(self, text: str) -> str:
        return hmac.digest(self.secret.encode(), text.encode(errors="replace"), "sha256").hex()

    def has_signed(self, text: str, signature: str) -> bool:
        given = signature.encode(errors="replace")
        return hmac.compare_digest(self.signature(text).encode(), given)


class Sessions:
    def __init__(self, store: Notes, tokens: Tokens, clock: Clock) -> None:
        self._kept = Credentials(store, "sessions")
        self._tokens = tokens
        self._clock = clock

    def begin(self, token: str) -> Session | None:
        """None unless the token is valid."""
        token_key = key_of(token)
        grant = self._tokens.grant_under(token_key)
        if grant is None:
            return None
        self._make_room(token_key)
        secret = new_secret()
        stored = _Stored(token_key=token_key, ends=self._clock() + LIFETIME)
        self._kept.put(key_of(secret), stored.model_dump_json())
        return Session(secret, grant)

    def find(self, secret: str) -> Session | None:
        """The token is looked up each time, so revoking it ends its sessions at once."""
        body = self._kept.get(key_of(secret))
        if body is None:
            return None
        stored = _Stored.model_validate_json(body)
        if stored.format != _FORMAT or stored.ends <= self._clock():
            return None
        grant = self._tokens.grant_under(stored.token_key)
        return Session(secret, grant) if grant else None

    def end(self, secret: str) -> None:
        self._kept.drop([key_of(secret)])

    def _make_room(self, token_key: str) -> None:
        """Drops the sessions that have run out, and the oldest of a token that has too many."""
        held = {key: _Stored.model_validate_json(body) for key, body in self._kept.all().items()}
        now = self._clock()
        ended = [key for key, stored in held.items() if stored.ends <= now]
        own = [key for key, stored in held.items() if stored.token_key == token_key]
        own.sort(key=lambda key: held[key].ends, reverse=True)
        unwanted = {*ended, *own[MOST_PER_TOKEN - 1 :]}
        if unwanted:
            self._kept.drop(sorted(unwanted))
