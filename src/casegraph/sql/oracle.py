"""Oracle, through python-oracledb."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import URL, Connection, Engine, column, event, select, table
from sqlalchemy.engine import ExceptionContext

from casegraph.errors import StoreError
from casegraph.sql.backend import Server, milliseconds
from casegraph.sql.schema import Schema

_TIMED_OUT = {"DPY-4024", "DPI-1067", "ORA-03156", "ORA-01013"}
_LOCKED = {"ORA-00054", "ORA-00060", "ORA-04021", "ORA-30006"}
_DONE_BY_ANOTHER = {"ORA-00001", "ORA-00955", "ORA-01408", "ORA-02264", "ORA-14411"}
_LOGIN_REFUSED = {
    "ORA-01005",  # no password
    "ORA-01017",  # wrong name or password
    "ORA-01045",  # no CREATE SESSION privilege
    "ORA-28000",  # the account is locked
    "ORA-28001",  # the password has expired
    "DPY-4001",  # no credentials
}
_PRIVILEGES = {
    "ORA-01031": "CREATE TABLE, CREATE VIEW, and SELECT, INSERT, UPDATE and DELETE on the tables",
    "ORA-01536": "a larger quota on its tablespace",
    "ORA-01950": "a quota on its tablespace",
    "ORA-16000": "a database that is not read-only, such as the primary",
    "ORA-41900": "that privilege",  # From 23ai on, the error names it.
}
_CANNOT_CONNECT = "DPY-6005"
_INVALID_PROTOCOL = "DPY-4021"
_TLS_OPTIONS = {"wallet_location", "wallet_password", "ssl_server_dn_match", "ssl_server_cert_dn"}
_DEFAULT_PORT = 1521
_PARAMETERS = table("nls_database_parameters", column("parameter"), column("value"))


class Oracle(Server):
    kind = "Oracle"

    def engine(self) -> Engine:
        address = _address(self._url, self._schema)
        try:
            engine = self._pool(
                "oracledb", "oracle", thick_mode=self._settings.facts_thick_mode or None
            )
        except Exception as error:
            if not code(error):
                raise
            raise StoreError(
                f"Oracle's client libraries did not load: {self.reason(error)}. "
                "Install Oracle Instant Client, or unset CASEGRAPH_FACTS_THICK_MODE."
            ) from None
        timeout = self._settings.bulk_timeout

        @event.listens_for(engine, "do_connect")
        def connect(
            dialect: Any, record: object, arguments: list[Any], options: dict[str, Any]
        ) -> Any:
            options = {"tcp_connect_timeout": timeout} | options | address

            def attempt() -> Any:
                return self._log_in(lambda: dialect.loaded_dbapi.connect(*arguments, **options))

            try:
                connection = _within(timeout, attempt)
            except dialect.loaded_dbapi.Error as error:
                if code(error) == _INVALID_PROTOCOL:
                    raise self._schema.bad_options() from None
                raise
            connection.call_timeout = milliseconds(timeout)
            return connection

        @event.listens_for(engine, "checkin")
        def restore_timeout(connection: Any, record: object) -> None:
            if connection is not None and connection.is_healthy():
                connection.call_timeout = milliseconds(timeout)

        @event.listens_for(engine, "handle_error")
        def discard(context: ExceptionContext) -> None:
            # An interrupted call may still be answered, so its connection is not used again.
            error = context.original_exception
            details = error.args[0] if error.args else None
            if code(error) in _TIMED_OUT or getattr(details, "is_session_dead", False):
                context.is_disconnect = True

        return engine

    def begin(self, connection: Connection, lock_seconds: float | None = None) -> None:
        """Oracle begins a transaction by itself. An UPDATE has no timeout but its call's."""
        if lock_seconds is not None:
            driver: Any = connection.connection.driver_connection
            driver.call_timeout = milliseconds(lock_seconds)

    def refuses_login(self, error: BaseException) -> bool:
        return code(error) in _LOGIN_REFUSED

    def is_passing(self, error: BaseException) -> bool:
        return code(error) in _TIMED_OUT | _LOCKED

    def lost_schema_race(self, error: BaseException) -> bool:
        return code(error) in _DONE_BY_ANOTHER | _LOCKED

    def missing_privilege(self, error: BaseException) -> str | None:
        return _PRIVILEGES.get(code(error))

    def reason(self, error: BaseException) -> str:
        if code(error) == _CANNOT_CONNECT and error.__cause__:
            # Only the cause tells a wrong host or port from a wrong service name.
            return self._headline(error.__cause__)
        if code(error) in _TIMED_OUT:
            return f"{self._headline(error)} (another session, even a dead one, may hold a lock)"
        # From 23ai on, a failed conversion quotes the value.
        return "ORA-01722: invalid number" if code(error) == "ORA-01722" else self._headline(error)

    def check(self, connection: Connection) -> None:
        found = connection.scalar(
            select(_PARAMETERS.c.value).where(_PARAMETERS.c.parameter == "NLS_CHARACTERSET")
        )
        if found not in ("AL32UTF8", "UTF8"):
            raise StoreError(
                f"Oracle at {self.place} has the character set {found}, "
                "which would corrupt text in other scripts. Use a database in AL32UTF8."
            )


def code(error: BaseException | None) -> str:
    """Such as ORA-00955; empty for an error that is not the Oracle driver's."""
    return getattr(error.args[0], "full_code", "") if error and error.args else ""


def _address(url: URL, schema: Schema) -> dict[str, Any]:
    """The driver's options that say where the database is, and how to reach it.

    SQLAlchemy would take the URL's path for a SID, and describe a plain TCP address that
    overrides `protocol`.
    """
    service = url.database or url.query.get("service_name")
    sid = url.query.get("sid")
    if service and sid:
        raise schema.bad_url("names both a service and a SID")
    if not (service or sid):
        # The host is an alias in tnsnames.ora, or `dsn` holds the whole address.
        if url.port or "protocol" in url.query:
            raise schema.bad_url("has a port or a protocol, but no service name")
        return _name_check(url, schema)
    is_tls = str(url.query.get("protocol")).lower() == "tcps"
    if not is_tls and not _TLS_OPTIONS.isdisjoint(url.query):
        raise schema.bad_url("has options for TLS, but lacks protocol=tcps")
    return {
        "dsn": None,
        "host": url.host,
        "port": url.port or _DEFAULT_PORT,
        "service_name": service,
        **_name_check(url, schema),
    }


def _name_check(url: URL, schema: Schema) -> dict[str, bool]:
    """The driver takes any word that it does not know, even 1, as turning the check off."""
    if "ssl_server_dn_match" not in url.query:
        return {}
    try:
        wanted = TypeAdapter(bool).validate_python(url.query["ssl_server_dn_match"])
    except ValidationError:
        raise schema.bad_url("must set ssl_server_dn_match to true or false") from None
    return {"ssl_server_dn_match": wanted}


def _within(seconds: float, connect: Callable[[], Any]) -> Any:
    """The driver's own timeout ends once TCP connects, so a frozen listener would hang a login."""
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(connect())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, name="casegraph-oracle-login", daemon=True).start()
    return outcome.result(seconds)
