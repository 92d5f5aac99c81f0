"""One tenant's access log in the database."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, case, delete, insert, select, update

from casegraph.facts.rows import digest
from casegraph.facts.sql.database import Database, timed
from casegraph.facts.sql.tables import access


class AccessStore:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._key = digest(tenant)
        self._own = access.c.tenant_key == self._key

    @timed("write")
    def append(self, entries: Sequence[Mapping[str, Any]]) -> None:
        rows = [{**entry, "tenant_key": self._key} for entry in entries]
        with self._database.writing() as connection:
            connection.execute(insert(access), rows)

    @timed("read")
    def latest(self, query_id: str, limit: int, newest: int) -> list[Any]:
        """Latest first. Entries after `newest` were timed by a wrong clock, and come last."""
        from_the_future = case((access.c.asked_us > newest, 1), else_=0)
        query = select(access).where(self._own, access.c.query_id == query_id)
        query = query.order_by(from_the_future, access.c.asked_us.desc())
        with self._database.reading() as connection:
            return list(connection.execute(query.limit(limit)))

    @timed("bulk")
    def expire(self, oldest: int, newest: int, now: int) -> int:
        """Drop the entries before `oldest`. Those after `newest` start to age from now."""
        too_old = delete(access).where(self._own, access.c.asked_us < oldest)
        too_new = update(access).where(self._own, access.c.asked_us > newest)
        with self._database.writing() as connection:
            connection.execute(too_new.values(asked_us=now))
            return connection.execute(too_old).rowcount

    @timed("bulk")
    def drop(self, *, asker: int | None) -> int:
        with self._database.writing() as connection:
            return connection.execute(delete(access).where(self._asked_by(asker))).rowcount

    @timed("bulk")
    def holds(self, *, asker: int | None, until: int) -> bool:
        query = select(access.c.access_key).where(self._asked_by(asker), access.c.asked_us <= until)
        with self._database.reading() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def _asked_by(self, asker: int | None) -> ColumnElement[bool]:
        """With no asker, all of the tenant's entries."""
        return self._own if asker is None else self._own & (access.c.asker_key == asker)
