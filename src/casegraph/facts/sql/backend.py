"""What differs between the kinds of database. Nothing else knows which one it is talking to."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, ClassVar

from sqlalchemy import URL, Connection, Engine, create_engine

from casegraph.errors import MissingExtraError
from casegraph.settings import Settings


class Backend(ABC):
    kind: ClassVar[str]
    place: str
    """Where the database is, without credentials."""

    @abstractmethod
    def engine(self) -> Engine:
        """A new pool. Outside `begin`, each statement sees all that was committed before it."""

    @abstractmethod
    def begin(self, connection: Connection) -> None:
        """Start a transaction that writes."""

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


class Server(Backend):
    def __init__(self, url: URL, settings: Settings) -> None:
        self._url = url
        self._settings = settings
        host = url.host or url.normalized_query.get("host", ("localhost",))[0]
        name = url.database or url.normalized_query.get("service_name", ("",))[0]
        self.place = host + (f":{url.port}" if url.port else "") + (f"/{name}" if name else "")

    def _pool(self, driver: str, extra: str, **options: Any) -> Engine:
        try:
            import_module(driver)
        except ImportError:
            raise MissingExtraError.naming(extra, f"Keeping facts in {self.kind}") from None
        return create_engine(
            self._url.set(drivername=f"{extra}+{driver}"),
            hide_parameters=True,
            pool_size=self._settings.facts_pool_size,
            max_overflow=0,
            pool_timeout=self._settings.bulk_timeout,
            pool_pre_ping=True,
            pool_use_lifo=True,
            # Closing a connection already ends its transaction, and a second rollback would cost a round trip.
            pool_reset_on_return=None,
            **options,
        )

    def _headline(self, error: BaseException) -> str:
        """Lines after the first may quote the row."""
        text = str(error)
        for name, values in {**self._url.normalized_query, "URL password": (self._url.password,)}.items():
            for secret in filter(None, values if "password" in name else ()):
                text = text.replace(secret, "***")
        return text.strip().partition("\n")[0].rstrip(".") or type(error).__name__
