"""Alembic migrations. Oracle commits each DDL statement at once, so any step may run twice."""

import os
import threading
import time
from pathlib import Path

from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    exc,
    inspect,
    select,
)

from casegraph.errors import FormatVersionError
from casegraph.facts.sql.backend import Backend
from casegraph.facts.sql.tables import metadata

# Oldest first. With this list, opening a current database need not import Alembic, which is slow.
REVISIONS = ("0001",)
_RETRY_PAUSE_SECONDS = 0.05

version_table = Table(
    "cg_schema",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="cg_schema_pkc"),
)
_alembic_locks: dict[int, threading.Lock] = {}


def migrate(connection: Connection, backend: Backend, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while _revision(connection, backend) != REVISIONS[-1]:
        try:
            backend.begin(connection)
            backend.lock_schema(connection)
            _catch_up(connection, backend)
            connection.commit()
        except exc.DBAPIError as error:
            # Oracle has no lock that outlives DDL and needs no grant.
            # So there, rival migrations run side by side, and the loser tries again.
            if not backend.lost_schema_race(error.orig or error) or time.monotonic() > deadline:
                raise
            connection.rollback()
            time.sleep(_RETRY_PAUSE_SECONDS)
        else:
            return


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    # Alembic keeps the running migration in module globals.
    with _alembic_locks.setdefault(os.getpid(), threading.Lock()):
        command.upgrade(config, "head")


def _catch_up(connection: Connection, backend: Backend) -> None:
    found = _revision(connection, backend)
    is_sqlite = connection.dialect.name == "sqlite"
    if found is None and is_sqlite and not inspect(connection).get_table_names():
        # A new file needs no Alembic.
        metadata.create_all(connection, checkfirst=False)
        version_table.create(connection)
        connection.execute(version_table.insert().values(version_num=REVISIONS[-1]))
    elif found != REVISIONS[-1]:
        upgrade(connection)


def _revision(connection: Connection, backend: Backend) -> str | None:
    if not inspect(connection).has_table(version_table.name):
        return None
    found: set[str] = set(connection.scalars(select(version_table.c.version_num)))
    unknown = found.difference(REVISIONS)
    if unknown:
        raise FormatVersionError(
            f"The facts database at {backend.place} has format {max(unknown)}, "
            f"and this casegraph reads up to {REVISIONS[-1]}. Upgrade casegraph."
        )
    return max(found, default=None)
