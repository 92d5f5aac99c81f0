"""Opens the facts database. Of the memories that SQLAlchemy reaches, it alone may be a file."""

from pathlib import Path

from casegraph.core.guarding import Guard
from casegraph.facts.sql.sqlite import Sqlite
from casegraph.facts.sql.tables import SCHEMA
from casegraph.settings import Settings
from casegraph.sql.addresses import url_of
from casegraph.sql.database import Database


def facts_database(settings: Settings, guard: Guard | None = None) -> Database:
    file = _file(settings)
    backend = Sqlite(file, settings.bulk_timeout) if file else None
    return Database(SCHEMA, settings, guard, backend)


def _file(settings: Settings) -> Path | None:
    if settings.facts_url is None:
        return settings.home / "facts.db"
    url = url_of(SCHEMA, settings)
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        return None
    if url.host or url.query or not url.database or url.database == ":memory:":
        raise SCHEMA.bad_url("must name a SQLite file, and nothing else")
    return Path(url.database).expanduser().absolute()
