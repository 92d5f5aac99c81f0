"""One tenant's access log in the database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from sqlalchemy import ColumnElement, case, delete, func, insert, select, update

from casegraph.facts.rows import digest
from casegraph.facts.sql.tables import access
from casegraph.sql.database import MOST_IN_A_LIST, Database, DuplicateKeyError, timed

_HOUR_US = 3_600_000_000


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

    @timed("bulk")
    def note_use(self, keys: Sequence[str], at: int, how: Literal["used", "resolved"]) -> None:
        """One entry for each fact and hour, filed under the fact's key in place of a query's id."""
        for start in range(0, len(keys), MOST_IN_A_LIST):
            batch = keys[start : start + MOST_IN_A_LIST]
            entries = {digest(key, how, at // _HOUR_US): key for key in batch}
            noted = select(access.c.access_key).where(access.c.access_key.in_(list(entries)))
            common = dict(tenant_key=self._key, asked_us=at, took_us=0, operation=how, body="[]")
            with self._database.reading() as connection:
                known = set(connection.scalars(noted))
            rows = [
                {**common, "access_key": entry, "query_id": key}
                for entry, key in entries.items()
                if entry not in known
            ]
            if rows:
                # If another process notes one first, the rest are noted at their next use.
                with suppress(DuplicateKeyError), self._database.writing() as connection:
                    connection.execute(insert(access), rows)

    @timed("read")
    def hours_used(self, keys: Sequence[str], since: int, until: int) -> Counter[str]:
        """In how many hours each of these facts was used, plus those in which it was resolved.

        The latter are written in the background, so they count only once their hour is over.
        """
        hours: Counter[str] = Counter()
        query = select(access.c.query_id, func.count()).group_by(access.c.query_id)
        query = query.where(access.c.asked_us.between(since, until))
        this_hour = until - until % _HOUR_US
        query = query.where((access.c.operation == "used") | (access.c.asked_us < this_hour))
        with self._database.reading() as connection:
            for start in range(0, len(keys), MOST_IN_A_LIST):
                among = access.c.query_id.in_(keys[start : start + MOST_IN_A_LIST])
                for key, count in connection.execute(query.where(among)):
                    hours[key] = int(count)
        return hours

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
