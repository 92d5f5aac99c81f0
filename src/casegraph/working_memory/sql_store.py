"""The working store on PostgreSQL and Oracle, by the server's clock.

Every write changes the task's row first. That row's lock then covers the task's turns.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    DateTime,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    func,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from casegraph.core.values import EPOCH
from casegraph.sql.database import Database, DuplicateKeyError, timed
from casegraph.sql.schema import Schema
from casegraph.working_memory.store import StoredTask, Swap, new_stamp

_metadata = MetaData()
_KEY = String(32)
_tasks = Table(
    "cg_tasks",
    _metadata,
    Column("tenant_key", _KEY, primary_key=True),
    Column("task_key", _KEY, primary_key=True),
    Column("stamp", _KEY, nullable=False),
    Column("body", Text, nullable=False),
)
_turns = Table(
    "cg_task_turns",
    _metadata,
    Column("tenant_key", _KEY, primary_key=True),
    Column("task_key", _KEY, primary_key=True),
    # From 0, with no gaps.
    Column("place", Integer, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
)
SCHEMA = Schema(
    holds="tasks",
    setting="working_url",
    other_urls="redis://HOST:6379/0",
    metadata=_metadata,
    version_table_name="cg_task_schema",
    versions=Path(__file__).with_name("versions"),
    revisions=("0001",),
)


class _UtcNow(FunctionElement[datetime]):
    """The server's time in UTC, whatever the time zone of the server or of the session."""

    type = DateTime()
    inherit_cache = True


@compiles(_UtcNow, "postgresql")
def _utc_now_on_postgresql(*_: object, **__: object) -> str:
    return "timezone('UTC', clock_timestamp())"


@compiles(_UtcNow, "oracle")
def _utc_now_on_oracle(*_: object, **__: object) -> str:
    return "CAST(SYSTIMESTAMP AT TIME ZONE 'UTC' AS TIMESTAMP)"


_clock = select(_UtcNow().label("utc_now")).subquery("server_clock")


class SqlTaskStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @timed("read")
    def load(self, tenant: str, key: str) -> StoredTask:
        # The outer join gives the time even if there is no task.
        query = select(_clock.c.utc_now, _tasks.c.stamp, _tasks.c.body).outerjoin_from(
            _clock, _tasks, _of_task(_tasks, tenant, key)
        )
        with self._database.reading() as connection:
            row = connection.execute(query).one()
        now = (row.utc_now.replace(tzinfo=UTC) - EPOCH) // timedelta(microseconds=1)
        return StoredTask(now, row.stamp or "", row.body)

    @timed("write")
    def swap(self, tenant: str, key: str, stamp: str, new: Swap) -> bool:
        try:
            with self._database.writing() as connection:
                if not _put_task(connection, tenant, key, stamp, new.body):
                    return False
                if new.clear_older:
                    connection.execute(_turns.delete().where(_of_task(_turns, tenant, key)))
                if new.older:
                    _add_turns(connection, tenant, key, new.older)
                return True
        except DuplicateKeyError:
            return False  # A rival opened the task first.

    @timed("bulk")
    def older(self, tenant: str, key: str, start: int) -> list[str]:
        query = select(_turns.c.body).where(_of_task(_turns, tenant, key), _turns.c.place >= start)
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(_turns.c.place)))

    @timed("bulk")
    def delete(self, tenant: str, key: str, stamp: str | None = None) -> None:
        if stamp == "":
            return  # No task has this stamp, and Oracle would read it as NULL.
        deletion = _tasks.delete().where(_of_task(_tasks, tenant, key))
        if stamp is not None:
            deletion = deletion.where(_tasks.c.stamp == stamp)
        with self._database.writing() as connection:
            if connection.execute(deletion).rowcount:
                connection.execute(_turns.delete().where(_of_task(_turns, tenant, key)))

    @timed("read")
    def keys(self, tenant: str) -> list[str]:
        query = select(_tasks.c.task_key).where(_tasks.c.tenant_key == tenant)
        with self._database.reading() as connection:
            return sorted(connection.scalars(query))

    def scrub(self) -> None:
        """A server's logs and freed pages are beyond a client's reach."""

    def describe(self) -> str:
        self._database.check_privileges()
        return self._database.describe()

    def close(self) -> None:
        self._database.close()


def _of_task(table: Table, tenant: str, key: str) -> ColumnElement[bool]:
    return (table.c.tenant_key == tenant) & (table.c.task_key == key)


def _put_task(connection: Connection, tenant: str, key: str, stamp: str, body: str) -> bool:
    """Whether the task still had this stamp."""
    values = {"stamp": new_stamp(), "body": body}
    if not stamp:
        connection.execute(_tasks.insert().values(tenant_key=tenant, task_key=key, **values))
        return True
    unchanged = _of_task(_tasks, tenant, key) & (_tasks.c.stamp == stamp)
    return connection.execute(_tasks.update().where(unchanged).values(values)).rowcount == 1


def _add_turns(connection: Connection, tenant: str, key: str, bodies: Sequence[str]) -> None:
    last = connection.scalar(select(func.max(_turns.c.place)).where(_of_task(_turns, tenant, key)))
    first = 0 if last is None else int(last) + 1
    rows = [
        {"tenant_key": tenant, "task_key": key, "place": place, "body": body}
        for place, body in enumerate(bodies, first)
    ]
    connection.execute(_turns.insert(), rows)
