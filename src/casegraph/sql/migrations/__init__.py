"""Alembic migrations. Oracle commits each DDL statement at once, so any step may run twice."""

import os
import threading
import time
from pathlib import Path

from sqlalchemy import Connection, exc, inspect, select

from casegraph.errors import FormatVersionError
from casegraph.sql.backend import Backend
from casegraph.sql.schema import Schema

_RETRY_PAUSE_SECONDS = 0.05
_alembic_locks: dict[int, threading.Lock] = {}


def migrate(connection: Connection, schema: Schema, backend: Backend, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while _revision(connection, schema, backend) != schema.revisions[-1]:
        try:
            backend.begin(connection)
            backend.lock_schema(connection)
            _catch_up(connection, schema, backend)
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


def upgrade(connection: Connection, schema: Schema) -> None:
    from alembic import command
    from alembic.config import Config

    given = {"connection": connection, "version_table": schema.version_table_name}
    config = Config(attributes=given)
    folders = {"script_location": Path(__file__).parent, "version_locations": schema.versions}
    for option, folder in folders.items():
        config.set_main_option(option, str(folder).replace("%", "%%"))
    # Otherwise a folder with a space in its name would be read as two.
    config.set_main_option("path_separator", "newline")
    # Alembic keeps the running migration in module globals.
    with _alembic_locks.setdefault(os.getpid(), threading.Lock()):
        command.upgrade(config, "head")


def _catch_up(connection: Connection, schema: Schema, backend: Backend) -> None:
    found = _revision(connection, schema, backend)
    is_sqlite = connection.dialect.name == "sqlite"
    if found is None and is_sqlite and not inspect(connection).get_table_names():
        # A new file needs no Alembic.
        schema.metadata.create_all(connection, checkfirst=False)
        schema.version_table.create(connection)
        connection.execute(schema.version_table.insert().values(version_num=schema.revisions[-1]))
    elif found != schema.revisions[-1]:
        upgrade(connection, schema)


def _revision(connection: Connection, schema: Schema, backend: Backend) -> str | None:
    if not inspect(connection).has_table(schema.version_table.name):
        return None
    found: set[str] = set(connection.scalars(select(schema.version_table.c.version_num)))
    unknown = found.difference(schema.revisions)
    if unknown:
        raise FormatVersionError(
            f"{schema.title} at {backend.place} has format {max(unknown)}, "
            f"and this casegraph reads up to {schema.revisions[-1]}. Upgrade casegraph."
        )
    return max(found, default=None)
