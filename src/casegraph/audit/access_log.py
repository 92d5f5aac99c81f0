"""The access log: who asked, when, and which memories the answer used."""

import json
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from casegraph.core.buffered_writer import BufferedWriter
from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key, owner_key
from casegraph.core.skew import MAX_SKEW
from casegraph.core.values import Clock, microseconds
from casegraph.errors import CasegraphError, StoreError
from casegraph.facts.rows import digest
from casegraph.facts.stores import Stores
from casegraph.facts.usage import Used
from casegraph.stores.store import EpisodeStore

_DELAY_SECONDS = 1.0
"""How long entries gather before they are written in one batch. Chosen by judgement."""
_SCORE_DECIMALS = 6
"""Answers whose scores differ by less are the same answer, and share a query id."""
_QUERY_ID_DIGITS = 20
_LOST_NOTES = "access-lost/"
"""Each process counts the entries that it lost in a note under this prefix."""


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
        self._stores = stores
        self._notes = notes
        self._days = days
        self._clock = clock
        self._actor = actor
        self._writer = BufferedWriter(self._write, _DELAY_SECONDS)
        self._own_note = _LOST_NOTES + uuid.uuid4().hex
        self._failed = 0
        """How many entries the database did not take."""
        self._lost_in_note = 0

    def record(self, operation: str, question: object, used: Iterable[Used], began: float) -> str:
        """Returns the query's id, which is equal whenever a question gets the same answer."""
        used = list(used)
        answer = [(id, round(score, _SCORE_DECIMALS)) for _, id, score in used]
        query_id = "q-" + digest(operation, question, answer)[:_QUERY_ID_DIGITS]
        # Even with the log turned off, a fact keeps the time of its last use.
        if self._days or any(kind == "fact" for kind, _, _ in used):
            seconds = time.perf_counter() - began
            entry = _Entry(query_id, operation, self._actor(), self._clock(), seconds, used)
            self._writer.add(entry)
        return query_id

    def flush(self) -> None:
        self._writer.flush()

    def lost(self) -> int:
        """How many of the tenant's entries could not be written, by any process."""
        notes = self._notes.notes(self._stores.tenant, _LOST_NOTES)
        by_others = sum(int(count) for note, count in notes.items() if note != self._own_note)
        return by_others + self._lost_here()

    def expire(self) -> int:
        if not self._stores.in_use:
            return 0
        oldest, newest = self._window()
        return self._stores.access.expire(oldest, newest, now=microseconds(self._clock()))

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

    def _write(self, entries: list[_Entry]) -> None:
        try:
            if entries and self._days:
                self._stores.access.append([self._stored(entry) for entry in entries])
        except CasegraphError:
            self._failed += len(entries)
        else:
            self._mark_facts_used(entries)
            self._strengthen_facts(entries)
        self._note_losses()

    def _mark_facts_used(self, entries: list[_Entry]) -> None:
        """A fact that was only listed, or that lost, has no score and does not count as used."""
        used = (each for entry in entries for each in entry.used)
        ids = {id for kind, id, score in used if kind == "fact" and score}
        if ids:
            keys = sorted(digest(self._stores.tenant, id) for id in ids)
            with suppress(StoreError):
                self._stores.facts.mark_used(keys, microseconds(entries[-1].time))

    def _strengthen_facts(self, entries: list[_Entry]) -> None:
        """Only a fact that was asked for by name counts, and none that a search offered."""
        used = (each for entry in entries if entry.operation == "resolve" for each in entry.used)
        keys = sorted({digest(self._stores.tenant, id) for _, id, score in used if score})
        if keys and self._days:
            with suppress(StoreError):
                self._stores.access.note_use(keys, microseconds(entries[-1].time), "resolved")

    def _note_losses(self) -> None:
        """The count is kept in the hot store, which may be up when the log's database is not."""
        lost = self._lost_here()
        if lost != self._lost_in_note:
            with suppress(StoreError):
                self._notes.put_note(self._stores.tenant, self._own_note, str(lost))
                self._lost_in_note = lost

    def _lost_here(self) -> int:
        return self._failed + self._writer.dropped

    def _is_touched_by(self, erasure: Erasure) -> bool:
        return self._stores.in_use and (erasure.kind == "tenant" or erasure.owner is not None)

    def _window(self) -> tuple[int, int]:
        """The oldest time that is kept and the newest that is believable, in microseconds."""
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
