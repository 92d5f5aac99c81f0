"""One tenant's rows with every column as it is stored, for a move between databases."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Column, Connection, Select, insert, select, update

from casegraph.facts.rows import digest
from casegraph.facts.sql.tables import access, facts, tenants
from casegraph.sql.database import Database, DuplicateKeyError, timed

Row = Mapping[str, Any]


class _Rows:
    key: Column[str]
    page: int
    """Oracle allows 1,000 values in an IN list."""

    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant
        self._tenant_key = digest(tenant)
        self._table = self.key.table
        self._own = self._table.c.tenant_key == self._tenant_key

    def everything(self) -> Iterator[Row]:
        if not self._database.exists():
            return
        first = select(self._table).where(self._own).order_by(self.key).limit(self.page)
        rows = self._read(first)
        while rows:
            yield from rows
            rows = self._read(first.where(self.key > rows[-1][self.key.name]))

    def by_key(self, keys: Sequence[str]) -> list[Row]:
        return self._read(select(self._table).where(self._own, self.key.in_(keys)))

    @timed("bulk")
    def _read(self, query: Select[Any]) -> list[Row]:
        with self._database.reading() as connection:
            return [_comparable(row) for row in connection.execute(query).mappings()]


class AccessRows(_Rows):
    key = access.c.access_key
    page = 1000

    @timed("bulk")
    def add(self, rows: Sequence[Row]) -> None:
        with self._database.writing() as connection:
            connection.execute(insert(access), rows)

    @timed("bulk")
    def drop(self, keys: Sequence[str]) -> None:
        with self._database.writing() as connection:
            connection.execute(access.delete().where(self._own, self.key.in_(keys)))


class FactRows(_Rows):
    """The tenant's counter is kept true to its rows."""

    key = facts.c.fact_key
    page = 100
    """Few, as a row may hold a whole document and its vectors."""

    @timed("bulk")
    def add(self, rows: Sequence[Row]) -> None:
        self._make_counter()
        with self._database.writing() as connection:
            self._toggle(connection, rows)
            connection.execute(insert(facts), rows)

    @timed("bulk")
    def drop(self, keys: Sequence[str]) -> None:
        these = self._own & self.key.in_(keys)
        with self._database.writing() as connection:
            held = connection.execute(select(facts.c.seq, facts.c.stamp).where(these)).mappings()
            self._toggle(connection, [dict(row) for row in held])
            connection.execute(facts.delete().where(these))

    def _make_counter(self) -> None:
        this_tenant = tenants.c.tenant_key == self._tenant_key
        first = dict(tenant_key=self._tenant_key, tenant_name=self._tenant, seq=0, digest=0)
        with suppress(DuplicateKeyError), self._database.writing() as connection:
            if connection.scalar(select(tenants.c.seq).where(this_tenant)) is None:
                connection.execute(insert(tenants), first)

    def _toggle(self, connection: Connection, rows: Sequence[Row]) -> None:
        """Put these rows in the counter, or take them out."""
        this_tenant = tenants.c.tenant_key == self._tenant_key
        # Writing first takes the tenant's lock.
        connection.execute(update(tenants).where(this_tenant).values(seq=tenants.c.seq))
        head = select(tenants.c.seq, tenants.c.digest).where(this_tenant)
        seq, total = connection.execute(head).one()
        for row in rows:
            seq = max(seq, row["seq"])
            total ^= row["stamp"]
        connection.execute(update(tenants).where(this_tenant).values(seq=seq, digest=total))


def _comparable(row: Mapping[Any, Any]) -> Row:
    """Oracle keeps an empty text as NULL, and the stores read the two alike."""
    return {name: None if value in ("", b"") else value for name, value in row.items()}
