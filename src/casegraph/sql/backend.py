"""What differs between the kinds of database. Nothing else knows which one it is talking to."""

import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from sqlalchemy import URL, Connection, Engine, create_engine

from casegraph.errors import MissingExtraError, StoreError
from casegraph.settings import Settings
from casegraph.sql.schema import Schema

# Both servers' drivers take a timeout as a signed 32-bit number.
_MOST_MILLISECONDS = 2**31 - 1


class Backend(ABC):
    kind: ClassVar[str]
    is_remote: ClassVar[bool] = True
    place: str
    """Where the database is, without credentials."""

    @abstractmethod
    def engine(self) -> Engine:
        """A new pool. Outside `begin`, each statement sees all that was committed before it."""

    @abstractmethod
    def begin(self, connection: Connection, lock_seconds: float | None = None) -> None:
        """Start a transaction that writes. Without `lock_seconds`, it waits as a batch would."""

    @abstractmethod
    def is_passing(self, error: BaseException) -> bool:
        """Whether the driver's error is a timeout, a lock or a lost connection."""

    @abstractmethod
    def reason(self, error: BaseException) -> str:
        """The driver's error in words that hold no password and no stored value."""

    def lock_schema(self, connection: Connection) -> None:  # noqa: B027
        """Keep other migrations out until this transaction ends, if the database can."""

    def lost_schema_race(self, error: BaseException) -> bool:
        """Whether a migration failed only because another process was running it too."""
        return False

    def check(self, connection: Connection) -> None:  # noqa: B027
        """Raise StoreError if the database is not set up to hold any text."""

    def missing_privilege(self, error: BaseException) -> str | None:
        """What to grant, if the error is for want of a privilege."""
        return None

    def exists(self) -> bool:
        return True

    def scrub(self, connection: Connection) -> None:  # noqa: B027
        """Remove the traces of deleted rows from a file."""


@dataclass
class _Account:
    refusal: str | None = None
    login_locks: dict[int, threading.Lock] = field(default_factory=dict)
    """For each process, as no lock may be shared across a fork."""


_accounts: WeakValueDictionary[URL, _Account] = WeakValueDictionary()
"""Facts, episodes and tasks at one address hear of a refusal together."""


class Server(Backend):
    def __init__(self, url: URL, schema: Schema, settings: Settings) -> None:
        self._schema = schema
        self._url = url
        self._settings = settings
        host = url.host or url.normalized_query.get("host", ("localhost",))[0]
        name = url.database or url.normalized_query.get("service_name", ("",))[0]
        self.place = f"{host}:{url.port}" if url.port else host
        if name:
            self.place += f"/{name}"
        self._account = _accounts.setdefault(url.set(drivername=self.kind), _Account())

    @abstractmethod
    def refuses_login(self, error: BaseException) -> bool:
        """Whether the server turned the account or its password down."""

    def _log_in(self, connect: Callable[[], Any]) -> Any:
        """Servers lock an account after a few bad logins: Oracle, by default, after ten.

        So logins take turns, and none follows one that was refused.
        """
        turn = self._account.login_locks.setdefault(os.getpid(), threading.Lock())
        if not turn.acquire(timeout=self._settings.bulk_timeout):
            raise TimeoutError("an earlier login is still unanswered")
        try:
            if self._account.refusal is None:
                return connect()
        except Exception as error:
            if not self.refuses_login(error):
                raise
            self._account.refusal = self.reason(error)
        finally:
            turn.release()
        raise StoreError(
            f"{self.kind} at {self.place} refused the login: {self._account.refusal}. "
            "It is not tried again, as that could lock the account. "
            f"Mend {self._schema.variable} or the account, then start again."
        )

    def _pool(self, driver: str, extra: str, **options: Any) -> Engine:
        try:
            import_module(driver)
        except ImportError:
            purpose = f"Keeping {self._schema.holds} in {self.kind}"
            raise MissingExtraError.naming(extra, purpose) from None
        return create_engine(
            self._url.set(drivername=f"{extra}+{driver}"),
            hide_parameters=True,
            pool_size=self._settings.facts_pool_size,
            # The database object limits how many are in use.
            max_overflow=-1,
            pool_pre_ping=True,
            pool_use_lifo=True,
            # Closing already ends a transaction, and a second rollback would cost a round trip.
            pool_reset_on_return=None,
            **options,
        )

    def _headline(self, error: BaseException) -> str:
        """Lines after the first may quote the row."""
        text = str(error)
        passwords = [self._url.password]
        for option, values in self._url.normalized_query.items():
            if "password" in option:
                passwords += values
        # The longest goes first, as it may contain another.
        for password in sorted(filter(None, passwords), key=len, reverse=True):
            text = text.replace(password, "***")
        first_line, _, _ = text.strip().partition("\n")
        return first_line.rstrip(".") or type(error).__name__


def milliseconds(seconds: float) -> int:
    return min(math.ceil(seconds * 1000), _MOST_MILLISECONDS)
