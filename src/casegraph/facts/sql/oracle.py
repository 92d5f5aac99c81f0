"""The facts database on Oracle, through python-oracledb."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from sqlalchemy import Connection, Engine, column, event, select, table
from sqlalchemy.engine import ExceptionContext

from casegraph.errors import StoreError
from casegraph.facts.sql.backend import Server

_TIMED_OUT = {"DPY-4024", "DPI-1067", "ORA-03156", "ORA-01013"}
_LOCKED = {"ORA-00054", "ORA-00060", "ORA-04021", "ORA-30006"}
_DONE_BY_ANOTHER = {"ORA-00001", "ORA-00955", "ORA-01408", "ORA-02264", "ORA-14411"}
_PARAMETERS = table("nls_database_parameters", column("parameter"), column("value"))


class Oracle(Server):
    kind = "Oracle"

    def engine(self) -> Engine:
        try:
            engine = self._pool("oracledb", "oracle", thick_mode=self._settings.facts_thick_mode or None)
        except Exception as error:
            if not code(error):
                raise
            raise StoreError(
                f"Oracle's client libraries did not load: {self.reason(error)}. "
                "Install Oracle Instant Client, or unset CASEGRAPH_FACTS_THICK_MODE."
            ) from None
        timeout = self._settings.bulk_timeout

        @event.listens_for(engine, "do_connect")
        def connect(dialect: Any, record: object, arguments: list[Any], options: dict[str, Any]) -> Any:
            options = {"tcp_connect_timeout": timeout} | options
            connection = _within(timeout, lambda: dialect.loaded_dbapi.connect(*arguments, **options))
            connection.call_timeout = min(math.ceil(timeout * 1000), 2**31 - 1)
            return connection

        @event.listens_for(engine, "handle_error")
        def discard(context: ExceptionContext) -> None:
            # The answer to an interrupted call may still arrive, so its connection is not used again.
            error = context.original_exception
            if code(error) in _TIMED_OUT or getattr(next(iter(error.args), None), "is_session_dead", False):
                context.is_disconnect = True

        return engine

    def begin(self, connection: Connection) -> None:
        """Oracle begins a transaction by itself, at the first write."""

    def is_passing(self, error: BaseException) -> bool:
        return code(error) in _TIMED_OUT | _LOCKED

    def lost_schema_race(self, error: BaseException) -> bool:
        return code(error) in _DONE_BY_ANOTHER | _LOCKED

    def reason(self, error: BaseException) -> str:
        # From 23ai on, a failed conversion quotes the value.
        return "ORA-01722: invalid number" if code(error) == "ORA-01722" else self._headline(error)

    def check(self, connection: Connection) -> None:
        found = connection.scalar(select(_PARAMETERS.c.value).where(_PARAMETERS.c.parameter == "NLS_CHARACTERSET"))
        if found not in ("AL32UTF8", "UTF8"):
            raise StoreError(
                f"Oracle at {self.place} has the character set {found}, which would corrupt text in other scripts. "
                "Use a database in AL32UTF8."
            )


def code(error: BaseException | None) -> str:
    """Such as ORA-00955; empty for an error that is not the Oracle driver's."""
    return getattr(error.args[0], "full_code", "") if error and error.args else ""


def _within(seconds: float, connect: Callable[[], Any]) -> Any:
    """The driver's own timeout ends once TCP has connected, so a frozen listener would hold a login for ever."""
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(connect())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, name="casegraph-oracle-login", daemon=True).start()
    return outcome.result(seconds)
