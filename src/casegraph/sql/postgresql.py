"""PostgreSQL, through psycopg."""

import math
import os
import time
from collections.abc import Generator
from typing import Any

from sqlalchemy import Connection, Engine, event, func, select

from casegraph.errors import StoreError
from casegraph.sql.backend import Server, milliseconds

_SCHEMA_LOCK = int.from_bytes(b"cgschema")
# SQLSTATE codes and classes.
_PASSING = (
    "08",  # the connection was lost
    "25P03",  # idle for too long
    "40",  # rolled back for a rival
    "53300",  # too many clients
    "55P03",  # locked
    "57",  # cancelled
)
_DATA_EXCEPTION = "22"
_INSUFFICIENT_PRIVILEGE = "42501"
_READ_ONLY = "25006"
_NO_USABLE_SCHEMA = "3F000"
_CERTIFICATE_OPTIONS = {"sslrootcert", "sslcert", "sslkey", "sslcrl"}
# libpq gives no SQLSTATE for a failed connection, only words.
_LOGIN_REFUSED = ("authentication failed", "no password supplied", "is not permitted to log in")


class Postgresql(Server):
    kind = "PostgreSQL"

    def engine(self) -> Engine:
        engine = self._pool("psycopg", "postgresql")
        timeout = self._settings.bulk_timeout
        # The extra second lets a live server report its own timeout, and keep the connection.
        connection_type = _impatient(timeout + 1)

        @event.listens_for(engine, "do_connect")
        def connect(
            dialect: object, record: object, arguments: list[Any], options: dict[str, Any]
        ) -> Any:
            from psycopg import ProgrammingError

            defaults = {"connect_timeout": math.ceil(timeout), **_tls_defaults(options)}
            # With autocommit, a read is one round trip instead of three.
            fixed = {"autocommit": True, "client_encoding": "utf8"}
            options = defaults | options | fixed
            try:
                connection = self._log_in(lambda: connection_type.connect(*arguments, **options))
            except ProgrammingError:
                raise self._schema.bad_options() from None
            # The second limit ends the transaction of a dead client, and so frees its locks.
            limit = milliseconds(timeout)
            connection.execute(
                f"SET statement_timeout = {limit}; "
                f"SET idle_in_transaction_session_timeout = {limit}"
            )
            return connection

        return engine

    def begin(self, connection: Connection, lock_seconds: float | None = None) -> None:
        statements = "BEGIN ISOLATION LEVEL READ COMMITTED"
        if lock_seconds is not None:
            statements += f"; SET LOCAL lock_timeout = {milliseconds(lock_seconds)}"
        connection.exec_driver_sql(statements)

    def refuses_login(self, error: BaseException) -> bool:
        return any(words in str(error) for words in _LOGIN_REFUSED)

    def lock_schema(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))

    def is_passing(self, error: BaseException) -> bool:
        return _state(error).startswith(_PASSING)

    def missing_privilege(self, error: BaseException) -> str | None:
        if _state(error) == _READ_ONLY:
            return "a database that is not read-only, such as the primary"
        if _state(error) not in (_INSUFFICIENT_PRIVILEGE, _NO_USABLE_SCHEMA):
            return None
        return (
            "USAGE and CREATE on the schema, to make the tables, "
            "and SELECT, INSERT, UPDATE and DELETE on them"
        )

    def reason(self, error: BaseException) -> str:
        # Errors about data quote the value even in their first line.
        if _state(error).startswith(_DATA_EXCEPTION):
            return type(error).__name__
        return self._headline(error)

    def check(self, connection: Connection) -> None:
        encoding = connection.scalar(select(func.current_setting("server_encoding")))
        if encoding != "UTF8":
            raise StoreError(
                f"PostgreSQL at {self.place} has the encoding {encoding}. Use a database in UTF8."
            )


def _tls_defaults(options: dict[str, Any]) -> dict[str, str]:
    """Certificates ask for TLS. Left to itself, libpq would fall back to plain TCP in silence."""
    if _CERTIFICATE_OPTIONS.isdisjoint(options) or "PGSSLMODE" in os.environ:
        return {}
    # libpq accepts the system's authorities only together with a check of the host's name.
    return {"sslmode": "verify-full" if options.get("sslrootcert") == "system" else "require"}


def _state(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or ""


def _impatient(seconds: float) -> Any:
    """A connection that gives up on a frozen server, which no other timeout would notice."""
    import psycopg

    class Impatient(psycopg.Connection[Any]):
        def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
            try:
                return super().wait(_until(time.monotonic() + seconds, gen), *arguments, **options)
            except TimeoutError:
                self.pgconn.finish()
                raise psycopg.OperationalError(f"no answer in {seconds:g} s") from None

    return Impatient


def _until(deadline: float, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """psycopg resumes an exchange several times a second, even while its socket is silent."""
    try:
        wanted = next(exchange)
        while True:
            ready = yield wanted
            if not ready and time.monotonic() >= deadline:
                raise TimeoutError
            wanted = exchange.send(ready)
    except StopIteration as done:
        return done.value
