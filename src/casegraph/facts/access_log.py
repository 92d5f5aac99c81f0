"""The access log. An answer only adds to a buffer, so a slow or dead database never holds it up."""

import atexit
import json
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key, owner_key
from casegraph.core.skew import MAX_SKEW
from casegraph.core.values import Clock, microseconds
from casegraph.errors import CasegraphError, StoreError
from casegraph.facts.rows import digest
from casegraph.facts.stores import Stores
from casegraph.stores.store import EpisodeStore

Used = tuple[Literal["episode", "fact"], str, float]
_DELAY = 1.0
_MOST_WAITING = 100_000
_LOST = "access-lost/"


class _Entry(NamedTuple):
    query_id: str
    operation: str
    asker: str
    time: datetime
    seconds: float
    used: Sequence[Used]


class AccessLog:
    """It stores hashes of ids and no question. The only name in it is the asker's."""

    part = "access log"

    def __init__(
        self,
        stores: Stores,
        notes: EpisodeStore,
        days: float,
        clock: Clock,
        actor: Callable[[], str],
    ) -> None:
        self._stores, self._notes, self._days, self._clock, self._actor = (
            stores,
            notes,
            days,
            clock,
            actor,
        )
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._waiting: list[_Entry] = []
        self._timer: threading.Timer | None = None
        self._note, self._lost, self._noted = _LOST + uuid.uuid4().hex, 0, 0

    def record(self, operation: str, question: object, used: Iterable[Used], began: float) -> str:
        """Returns the query's id, which is the same whenever the same question gets the same answer."""
        used = list(used)
        query_id = (
            "q-"
            + digest(operation, question, [(id, round(score, 6)) for _, id, score in used])[:20]
        )
        entry = _Entry(
            query_id, operation, self._actor(), self._clock(), time.perf_counter() - began, used
        )
        with self._lock:
            if len(self._waiting) >= _MOST_WAITING:
                self._lost += 1
            elif self._days or any(kind == "fact" for kind, _, _ in used):
                self._waiting.append(entry)
                if self._timer is None or not self._timer.is_alive():
                    self._timer = threading.Timer(_DELAY, self.flush)
                    self._timer.daemon = True
                    self._timer.start()
                    atexit.register(self.flush)
        return query_id

    def flush(self) -> None:
        with self._flushing:
            with self._lock:
                entries, self._waiting = self._waiting, []
                if self._timer:
                    self._timer.cancel()
                    self._timer = None
                    atexit.unregister(self.flush)
            try:
                if entries and self._days:
                    self._stores.access.append([self._stored(entry) for entry in entries])
            except CasegraphError:
                with self._lock:
                    self._lost += len(entries)
            else:
                if keys := {
                    digest(self._stores.tenant, id)
                    for e in entries
                    for kind, id, score in e.used
                    if kind == "fact" and score
                }:
                    with suppress(StoreError):
                        self._stores.facts.mark_used(sorted(keys), microseconds(entries[-1].time))
            # The count is kept in the hot store, which is up when this database is not.
            if (lost := self._lost) != self._noted:
                with suppress(StoreError):
                    self._notes.put_note(self._stores.tenant, self._note, str(lost))
                    self._noted = lost

    def lost(self) -> int:
        """How many of the tenant's entries could not be written, by any process."""
        return sum(
            map(
                int,
                (self._notes.notes(self._stores.tenant, _LOST) | {self._note: self._lost}).values(),
            )
        )

    def expire(self) -> int:
        if not self._stores.in_use:
            return 0
        return self._stores.access.expire(*self._window(), now=microseconds(self._clock()))

    def latest(self, query_id: str, limit: int) -> list[Any]:
        self.flush()
        oldest, newest = self._window()
        rows = self._stores.access.latest(query_id, limit, newest)
        return [row for row in rows if row.asked_us >= oldest]

    def erase(self, erasure: Erasure) -> None:
        self.flush()
        if self._is_touched_by(erasure):
            self._stores.access.drop(asker=erasure.owner)

    def inspect(self, erasure: Erasure) -> list[str] | None:
        self.flush()
        if not self._is_touched_by(erasure):
            return None
        # A question that was asked after the erasure began is new, and no residue.
        if self._stores.access.holds(asker=erasure.owner, until=microseconds(erasure.started)):
            return ["The access log has entries of the erased owner or tenant."]
        return []

    def _is_touched_by(self, erasure: Erasure) -> bool:
        return self._stores.in_use and (erasure.kind == "tenant" or erasure.owner is not None)

    def _window(self) -> tuple[int, int]:
        now = self._clock()
        return microseconds(now - timedelta(days=self._days)), microseconds(now + MAX_SKEW)

    def _stored(self, entry: _Entry) -> dict[str, Any]:
        tenant = self._stores.tenant
        used = [
            [id_key(id) if kind == "episode" else digest(tenant, id), score]
            for kind, id, score in entry.used
        ]
        return dict(
            access_key=uuid.uuid4().hex,
            query_id=entry.query_id,
            asked_us=microseconds(entry.time),
            took_us=round(entry.seconds * 1e6),
            operation=entry.operation,
            asker=entry.asker,
            asker_key=owner_key(entry.asker),
            body=json.dumps(used),
        )
