"""Who may come in: the sessions and limits of a server's console, or of one person's."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

import anyio
from starlette.requests import Request

from casegraph.api.caller import Caller
from casegraph.api.console.cookies import Cookies
from casegraph.api.console.sessions import LIFETIME, Session, Sessions
from casegraph.api.credentials import PassingNotes, key_of
from casegraph.api.http.callers import Callers
from casegraph.api.http.gate import TOKEN_THREADS
from casegraph.api.http.problems import RETRY_SOON, RefusedError, status_of
from casegraph.api.http.rate_limit import RateLimit, RateTable
from casegraph.api.tokens import Grant, Tokens
from casegraph.errors import CasegraphError
from casegraph.memory import Memory
from casegraph.pages.filters import link
from casegraph.recording.recorder import login_name
from casegraph.settings import Settings

T = TypeVar("T")

LOGIN_PATH = "/login"
_SUFFIX_LENGTH = 8
"""Hexadecimal digits that tell one console's cookies from another's. They are no secret."""


@dataclass
class Entrance:
    settings: Settings
    tokens: Tokens
    sessions: Sessions
    cookies: Cookies
    caller_of: Callable[[Grant], Caller]
    rate_limit: RateLimit
    is_private: bool = False
    """Whether only an invitation leads in."""
    _invitations: set[str] = field(default_factory=set)
    _threads: anyio.CapacityLimiter = field(
        default_factory=lambda: anyio.CapacityLimiter(TOKEN_THREADS)
    )

    @classmethod
    def shared(cls, memory: Memory, callers: Callers, rate_limit: RateLimit) -> Self:
        """For `serve`. Replicas name the same hot store, and so give their cookies one name."""
        settings = memory.settings
        store = f"{settings.graph_address or settings.home} {settings.graph_database}"
        sessions = Sessions(memory.parts.store, callers.tokens, memory.parts.clock)
        cookies = Cookies(_cookie_name(store), LIFETIME, settings.console_url)
        return cls(settings, callers.tokens, sessions, cookies, callers.holding, rate_limit)

    @classmethod
    def private(cls, memory: Memory) -> Self:
        """For `casegraph console`. Its token and session are this process's alone."""
        notes = PassingNotes()
        tokens = Tokens(notes)
        return cls(
            settings=memory.settings,
            tokens=tokens,
            sessions=Sessions(notes, tokens, memory.parts.clock),
            cookies=Cookies(_cookie_name(secrets.token_hex()), lifetime=None, console_url=None),
            caller_of=lambda grant: Caller(memory, grant),
            rate_limit=RateLimit(RateTable(), memory.settings.requests_per_second),
            is_private=True,
        )

    def invite(self, memory: Memory, fact_roles: Sequence[str] = ()) -> str:
        """An address that signs a curator in, once."""
        name = memory.settings.actor or login_name()
        token = self.tokens.add(memory.tenant, "curator", name, tuple(fact_roles))
        self._invitations.add(key_of(token))
        return link(LOGIN_PATH, key=token)

    def spend_invitation(self, token: str) -> bool:
        """It is called only from the event loop, so two requests cannot both be told yes."""
        was_unspent = key_of(token) in self._invitations
        self._invitations.discard(key_of(token))
        return was_unspent

    async def session_of(self, request: Request) -> Session | None:
        secret = self.cookies.secret(request)
        return await self.consult(lambda: self.sessions.find(secret)) if secret else None

    async def consult(self, work: Callable[[], T]) -> T:
        """Runs work on tokens or sessions. The store's error is not for someone unknown to read."""
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._threads)
        except CasegraphError as error:
            detail = "The store of tokens does not answer. Try again in a moment."
            raise RefusedError(
                status_of(error), type(error).__name__, detail, RETRY_SOON
            ) from error


def _cookie_name(console: str) -> str:
    return f"casegraph_{key_of(console)[:_SUFFIX_LENGTH]}"
