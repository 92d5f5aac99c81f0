"""One tenant's access log in the database."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import delete, insert, select

from casegraph.facts.rows import digest
from casegraph.facts.sql.database import Database, timed
from casegraph.facts.sql.tables import access


class AccessStore:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._key = database, digest(tenant)
        self._own = access.c.tenant_key == self._key

    @timed("write")
    def append(self, entries: Sequence[Mapping[str, Any]]) -> None:
        with self._database.writing() as connection:
            connection.execute(insert(access), [{**entry, "tenant_key": self._key} for entry in entries])

    @timed("read")
    def latest(self, query_id: str, limit: int) -> list[Any]:
        query = select(access).where(self._own, access.c.query_id == query_id).order_by(access.c.asked_us.desc())
        with self._database.reading() as connection:
            return list(connection.execute(query.limit(limit)))

    @timed("bulk")
    def drop(self, *, before: int | None = None, asker: int | None = None) -> int:
        """With neither, all of the tenant's entries."""
        statement = delete(access).where(self._own)
        if before is not None:
            statement = statement.where(access.c.asked_us < before)
        if asker is not None:
            statement = statement.where(access.c.asker_key == asker)
        with self._database.writing() as connection:
            return connection.execute(statement).rowcount
