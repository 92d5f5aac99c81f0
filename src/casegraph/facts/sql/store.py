"""One tenant's facts in the database. It holds rows, and decides nothing."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import Connection, bindparam, func, insert, select, update

from casegraph.core.guarding import Pace
from casegraph.core.keys import owner_key
from casegraph.core.values import microseconds
from casegraph.facts.models import Fact
from casegraph.facts.rows import NEVER, ChangedRow, FactRow, RowNames, Vectors, digest
from casegraph.facts.sql.tables import facts, tenants
from casegraph.sql.database import MOST_IN_A_LIST, Database, DuplicateKeyError, timed
from casegraph.stores.store import Head

T = TypeVar("T")
_STAMP_BITS = 62
"""A stamp, and any XOR of stamps, fits a signed BIGINT column."""
_ROWS = select(
    facts.c.fact_key,
    facts.c.topic_key,
    facts.c.chain_key,
    facts.c.fact_version,
    facts.c.from_us,
    facts.c.body,
    facts.c.stamp,
    facts.c.used_us,
)
_CURRENT = _ROWS.where(
    facts.c.topic_key == bindparam("topic"),
    facts.c.next_us > bindparam("at"),
    facts.c.fact_state == "accepted",
)
_THIS_ROW = facts.c.fact_key == bindparam("row_key")
_NAMES = select(
    facts.c.fact_key, facts.c.seq, facts.c.stamp, facts.c.subject, facts.c.predicate, facts.c.scene
).where(facts.c.tenant_key == bindparam("tenant"), facts.c.seq > bindparam("after"))


class Locked:
    """Reads under the tenant's lock."""

    def __init__(self, connection: Connection, tenant_key: str) -> None:
        self._connection = connection
        self._tenant_key = tenant_key

    def by_topic(self, topics: Sequence[str], since: int | None = None) -> list[FactRow]:
        """Without the rows that were superseded by `since`."""
        tests = [] if since is None else [facts.c.next_us > since]
        return _among(self._connection, facts.c.topic_key, topics, *tests)

    def by_key(self, keys: Sequence[str]) -> list[FactRow]:
        return _among(self._connection, facts.c.fact_key, keys)

    def remove(self, row: FactRow) -> None:
        """Without a trace. Other processes find that out from the digest."""
        this_tenant = tenants.c.tenant_key == self._tenant_key
        total = self._connection.execute(select(tenants.c.digest).where(this_tenant)).scalar_one()
        self._connection.execute(facts.delete().where(facts.c.fact_key == row.key))
        self._connection.execute(
            update(tenants).where(this_tenant).values(digest=total ^ row.stamp)
        )

    def names(self, after: int) -> list[RowNames]:
        return _names(self._connection, self._tenant_key, after)


Change = Callable[[Locked], tuple[Sequence[FactRow], T]]


class FactStore:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant
        self._key = digest(tenant)
        self._own = facts.c.tenant_key == self._key
        self._this_tenant = tenants.c.tenant_key == self._key
        self._head = select(tenants.c.seq, tenants.c.digest).where(self._this_tenant)

    @timed("read")
    def head(self) -> Head:
        with self._database.reading() as connection:
            found = connection.execute(self._head).first()
        return Head(found.seq, found.digest) if found else Head()

    @timed("read")
    def current(self, topic: str, at: int) -> list[FactRow]:
        """A topic's accepted rows that were not superseded by `at`."""
        with self._database.reading() as connection:
            found = connection.execute(_CURRENT, {"topic": topic, "at": at})
            return list(map(_row, found))

    def by_topic(self, topics: Sequence[str]) -> list[FactRow]:
        return self._matching(facts.c.topic_key, topics)

    def by_key(self, keys: Sequence[str]) -> list[FactRow]:
        return self._matching(facts.c.fact_key, keys)

    def heads(self, topics: Sequence[str]) -> list[FactRow]:
        """The rows that nothing supersedes, whatever their state."""
        return self._matching(facts.c.topic_key, topics, facts.c.next_us == NEVER)

    @timed("bulk")
    def names(self, after: int) -> list[RowNames]:
        """Of the rows written after `after`."""
        with self._database.reading() as connection:
            return _names(connection, self._key, after)

    @timed("bulk")
    def everything(self, state: str | None = None) -> list[FactRow]:
        """As of one moment."""
        query = _ROWS.where(self._own)
        if state:
            query = query.where(facts.c.fact_state == state)
        with self._database.reading() as connection:
            return list(map(_row, connection.execute(query)))

    @timed("bulk")
    def changes(self, after: int) -> list[ChangedRow]:
        """As of one moment, the rows written after `after`, with their embedders and vectors."""
        query = _ROWS.add_columns(facts.c.embedder_key, facts.c.vectors)
        query = query.where(self._own, facts.c.seq > after)
        with self._database.reading() as connection:
            found = connection.execute(query)
            return [ChangedRow(_row(each), each.embedder_key, each.vectors) for each in found]

    @timed("bulk")
    def contested(self, at: int) -> list[str]:
        """The topics with more than one row in force."""
        query = select(facts.c.topic_key).where(
            self._own, facts.c.fact_state == "accepted", facts.c.next_us > at
        )
        with self._database.reading() as connection:
            return list(
                connection.scalars(query.group_by(facts.c.topic_key).having(func.count() > 1))
            )

    @timed("bulk")
    def topics_of(self, owner: int | None) -> list[str]:
        """The topics that hold something of an owner, or of anyone."""
        query = (
            select(facts.c.topic_key).distinct().where(self._own, facts.c.fact_state != "erased")
        )
        if owner is not None:
            query = query.where(facts.c.owner_key == owner)
        with self._database.reading() as connection:
            return list(connection.scalars(query))

    @timed("bulk")
    def count_by_state(self) -> dict[str, int]:
        query = select(facts.c.fact_state, func.count()).where(self._own)
        with self._database.reading() as connection:
            return dict(connection.execute(query.group_by(facts.c.fact_state)).all())

    @timed("read")
    def tenants(self) -> list[str]:
        with self._database.reading() as connection:
            return list(connection.scalars(select(tenants.c.tenant_name)))

    def transact(self, change: Change[T], pace: Pace) -> T:
        """Lock the tenant, and write the rows that `change` returns."""
        return self._database.timed(lambda: self._transact(change), pace)

    def _matching(self, column: Any, values: Sequence[str], *tests: Any) -> list[FactRow]:
        def read() -> list[FactRow]:
            with self._database.reading() as connection:
                return _among(connection, column, values, *tests)

        return self._database.timed(read, "bulk" if len(values) > 1 else "read")

    def _transact(self, change: Change[T]) -> T:
        advance = update(tenants).where(self._this_tenant).values(seq=tenants.c.seq + 1)
        while True:
            with self._database.writing() as connection:
                # Writing first takes the lock, so nothing read next can change before the commit.
                tenant_exists = connection.execute(advance).rowcount > 0
                if tenant_exists:
                    written, result = change(Locked(connection, self._key))
                    if written:
                        self._write(connection, written)
                    return result
            with suppress(DuplicateKeyError), self._database.writing() as connection:
                first = dict(tenant_key=self._key, tenant_name=self._tenant, seq=0, digest=0)
                connection.execute(insert(tenants), first)

    def put_vectors(self, found: Sequence[Vectors]) -> None:
        """A row that has changed meanwhile, as by an erasure, is left alone."""
        values = [
            dict(
                row_key=each.key,
                row_stamp=each.stamp,
                embedder_key=each.embedder,
                vectors=each.packed,
            )
            for each in found
        ]
        self._locked(
            update(facts).where(_THIS_ROW, facts.c.stamp == bindparam("row_stamp")), values
        )

    def mark_used(self, keys: Sequence[str], at: int) -> None:
        self._locked(
            update(facts).where(_THIS_ROW), [dict(row_key=key, used_us=at) for key in keys]
        )

    @timed("bulk")
    def _locked(self, statement: Any, values: list[dict[str, Any]]) -> None:
        """Rows are only ever updated under the tenant's lock, so two writers cannot deadlock."""
        with self._database.writing() as connection:
            connection.execute(update(tenants).where(self._this_tenant).values(seq=tenants.c.seq))
            connection.execute(statement, values)

    def _write(self, connection: Connection, rows: Sequence[FactRow]) -> None:
        seq, total = connection.execute(self._head).one()
        added, updated, erased = [], [], []
        for row in rows:
            values = _values(row) | {"seq": seq, "stamp": secrets.randbits(_STAMP_BITS) + 1}
            total ^= row.stamp ^ values["stamp"]
            if not row.stamp:
                added.append(values | {"fact_key": row.key, "tenant_key": self._key})
            elif row.fact:
                updated.append(values | {"row_key": row.key})
            else:
                erased.append(values | {"row_key": row.key, "embedder_key": None, "vectors": None})
        # The old head gives up its key before the new one takes it.
        updated.sort(key=lambda values: values["active_key"] is not None)
        for batch in (erased, updated):
            if batch:
                connection.execute(update(facts).where(_THIS_ROW), batch)
        if added:
            connection.execute(insert(facts), added)
        connection.execute(update(tenants).where(self._this_tenant).values(digest=total))


def _among(
    connection: Connection, column: Any, values: Sequence[str], *tests: Any
) -> list[FactRow]:
    rows: list[FactRow] = []
    for start in range(0, len(values), MOST_IN_A_LIST):
        query = _ROWS.where(column.in_(values[start : start + MOST_IN_A_LIST]), *tests)
        rows += map(_row, connection.execute(query))
    return rows


def _names(connection: Connection, tenant_key: str, after: int) -> list[RowNames]:
    found = connection.execute(_NAMES, {"tenant": tenant_key, "after": after})
    return [RowNames(*columns) for columns in found]


def _row(found: Any) -> FactRow:
    key, topic, chain, version, from_us, body, stamp, used_us, *_ = found
    fact = Fact.model_validate_json(body) if body else None
    return FactRow(key, topic, chain, version, from_us, fact, stamp, used_us)


def _values(row: FactRow) -> dict[str, Any]:
    fact = row.fact
    return dict(
        topic_key=row.topic,
        chain_key=row.chain,
        active_key=row.chain if fact and fact.state == "accepted" and not fact.superseded else None,
        fact_state=fact.state if fact else "erased",
        fact_version=row.version,
        from_us=row.from_us,
        next_us=microseconds(fact.superseded) if fact and fact.superseded else NEVER,
        owner_key=owner_key(fact.owner) if fact and fact.owner else None,
        subject=fact and fact.subject,
        predicate=fact and fact.predicate,
        scene=fact and fact.scene,
        body=fact and fact.model_dump_json(exclude_defaults=True),
    )
