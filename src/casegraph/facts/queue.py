"""Writes that wait in a local file, so that an agent need not wait for the facts database."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from typing import NamedTuple

from filelock import FileLock, Timeout

from casegraph.core.erasure import Erasure
from casegraph.core.measuring import measured
from casegraph.core.validation import Model
from casegraph.core.values import Clock, Time
from casegraph.errors import ConflictError, ForbiddenError, StoreUnavailableError
from casegraph.facts.models import GivenFact
from casegraph.facts.results import Flushed
from casegraph.facts.spellings import loose_topic
from casegraph.facts.topic import start_of
from casegraph.facts.writer import FactWriter, Roles, require_role
from casegraph.settings import Settings
from casegraph.stores.sqlite_file import SqliteFile

MAX_QUEUED = 100_000
"""A tenant's writes. More means that nothing applies them. Chosen by judgement."""
_FORMAT = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS writes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, tenant TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS writes_of_tenant ON writes (tenant)
"""
_WITH_NAMES = """
SELECT number, body, json_extract(body, '$.given.subject'), json_extract(body, '$.given.predicate')
FROM writes WHERE tenant = ? ORDER BY number
"""
_INSERT = "INSERT INTO writes (tenant, body) VALUES (?, ?)"
Erasures = Callable[[], Sequence[Erasure]]


class _Write(Model):
    given: GivenFact
    roles: tuple[str, ...] | None
    actor: str
    time: Time


class _Waiting(NamedTuple):
    number: int
    write: _Write


def queued_tenants(settings: Settings) -> list[str]:
    with closing(_file_of(settings)) as file:
        if not file.path.exists():
            return []
        with file.transaction(write=False) as connection:
            return [name for (name,) in connection.execute("SELECT DISTINCT tenant FROM writes")]


def _file_of(settings: Settings) -> SqliteFile:
    return SqliteFile(settings.home / "fact_queue.db", _SCHEMA, _FORMAT, settings.bulk_timeout)


class QueueFile:
    """One tenant's writes as they are stored."""

    def __init__(self, settings: Settings) -> None:
        self._tenant = settings.tenant
        self.file = _file_of(settings)

    def bodies(self) -> dict[int, str]:
        """By number, in order."""
        if not self.file.path.exists():
            return {}
        query = "SELECT number, body FROM writes WHERE tenant = ? ORDER BY number"
        with self.file.transaction(write=False) as connection:
            return dict(connection.execute(query, [self._tenant]))

    def append(self, bodies: Sequence[str]) -> None:
        with self.file.transaction(write=True) as connection:
            connection.executemany(_INSERT, [(self._tenant, body) for body in bodies])

    def remove(self, numbers: Sequence[int]) -> None:
        with self.file.transaction(write=True) as connection:
            connection.executemany("DELETE FROM writes WHERE number = ?", zip(numbers))


class FactQueue:
    """A write is applied and then removed, one at a time.

    Its start is fixed when it is queued. If a crash has it applied again, it is therefore a repeat
    of itself at the same moment, which changes nothing.
    """

    def __init__(
        self,
        writer: FactWriter,
        settings: Settings,
        clock: Clock,
        actor: Callable[[], str],
        erasures: Erasures,
    ) -> None:
        self._writer = writer
        self._tenant = settings.tenant
        self._timeout = settings.bulk_timeout
        self._is_shared = bool(settings.facts_url)
        self._clock = clock
        self._actor = actor
        self._erasures = erasures
        self._stored = QueueFile(settings)
        self._file = self._stored.file
        writer.apply_queued = self._flush_topics_of

    @measured("semantic", "write")
    def put(self, given: GivenFact, roles: Roles) -> int:
        """Returns how many writes now wait."""
        require_role(given, roles)
        if given.role and self._is_shared:
            # Other machines cannot see this file, so their updates would not inherit the role.
            self._writer.add(given, roles=roles)
            return len(self._stored.bodies())
        now = self._clock()
        write = _Write(
            given=given.model_copy(update={"valid_from": start_of(given, now)}),
            roles=None if roles is None else tuple(roles),
            actor=self._actor(),
            time=now,
        )
        # Fields that were left out must stay so, as they are inherited.
        body = json.dumps(write.model_dump(mode="json", exclude_unset=True))
        with self._file.transaction(write=True) as connection:
            counted = "SELECT count(*) FROM writes WHERE tenant = ?"
            (waiting,) = connection.execute(counted, [self._tenant]).fetchone()
            if waiting >= MAX_QUEUED:
                raise StoreUnavailableError(
                    f"{MAX_QUEUED:,} facts are queued already. Run `casegraph facts flush`."
                )
            connection.execute(_INSERT, [self._tenant, body])
        return int(waiting) + 1

    def flush(self, discard_refused: bool = False) -> Flushed:
        """A write that is refused stays, and does not hold up those after it."""
        return self._apply(self._waiting(), discard_refused)

    def _flush_topics_of(self, claims: Sequence[GivenFact]) -> None:
        """A direct write inherits from those queued before it, or it could escape their role."""
        if not self._file.path.exists():
            return
        topics = {loose_topic(given.subject, given.predicate) for given in claims}
        with self._file.transaction(write=False) as connection:
            rows = connection.execute(_WITH_NAMES, [self._tenant]).fetchall()
        earlier = [
            _Waiting(number, _Write.model_validate(json.loads(body)))
            for number, body, subject, predicate in rows
            if loose_topic(subject, predicate) in topics
        ]
        self._apply(earlier, discard_refused=False)

    def _apply(self, waiting: Sequence[_Waiting], discard_refused: bool) -> Flushed:
        applied = 0
        refused = []
        erasures = self._erasures() if waiting else ()
        for number, write in waiting:
            with self._turn():
                if not self._still_waits(number):
                    continue
                try:
                    if not _was_erased(write.given.owner, write.time, erasures):
                        self._record(write)
                        applied += 1
                except (ConflictError, ForbiddenError) as error:
                    refused.append(f"Write {number}: {error}")
                    if not discard_refused:
                        continue
                self._stored.remove([number])
        return Flushed(applied=applied, refused=tuple(refused))

    def _record(self, write: _Write) -> None:
        given = write.given
        try:
            self._writer.record(given, roles=write.roles, actor=write.actor)
        except ConflictError:
            if given.id is None or given.valid_from != write.time:
                raise
            # A write that was queued twice under one id differs only in the start that we gave it.
            undated = given.model_copy(update={"valid_from": None})
            self._writer.record(undated, roles=write.roles, actor=write.actor)

    def erase(self, erasure: Erasure) -> int:
        if not self._file.path.exists():
            return 0
        with self._turn():
            doomed = self.covered_by(erasure)
            self._stored.remove(doomed)
            self._file.scrub()
        return len(doomed)

    def covered_by(self, erasure: Erasure) -> list[int]:
        waiting = self._waiting()
        return [number for number, write in waiting if erasure.covers_owner(write.given.owner)]

    def owners(self) -> set[str]:
        return {write.given.owner for _, write in self._waiting() if write.given.owner}

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Those who apply or erase take turns. Those who queue never wait for them."""
        lock = FileLock(f"{self._file.path}.turn", timeout=self._timeout)
        try:
            lock.acquire()
        except Timeout as error:
            raise StoreUnavailableError("The queue of facts stayed busy. Try again.") from error
        try:
            yield
        finally:
            lock.release()

    def _waiting(self) -> list[_Waiting]:
        rows = self._stored.bodies().items()
        return [_Waiting(number, _Write.model_validate(json.loads(body))) for number, body in rows]

    def _still_waits(self, number: int) -> bool:
        with self._file.transaction(write=False) as connection:
            found = connection.execute("SELECT 1 FROM writes WHERE number = ?", [number])
            return found.fetchone() is not None


def _was_erased(owner: str | None, queued: datetime, erasures: Sequence[Erasure]) -> bool:
    """An erasure that ran on another machine could not reach this file."""
    return any(queued < each.started and each.covers_owner(owner) for each in erasures)
