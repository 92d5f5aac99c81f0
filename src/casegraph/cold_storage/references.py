"""Counts how often each episode is used. An answer only adds to a buffer, which is written in the background."""

import atexit
import json
import threading
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from casegraph.cold_storage.erasure import Receipt
from casegraph.diagnosis.scorecard import Scorecard
from casegraph.errors import StoreError
from casegraph.graph_model.store import EpisodeStore
from casegraph.graph_model.values import Clock
from casegraph.recall.postings import Longs
from casegraph.recall.terms import id_key

_PREFIX = "references/"
_DELAY = 5.0
_IDS_IN_A_NOTE = 5000


class References:
    """Each process writes notes of its own, holding each hashed id's latest `needed` times, so none takes a lock."""

    part = "reference counts"

    def __init__(self, store: EpisodeStore, tenant: str, clock: Clock, needed: int, scorecard: Scorecard) -> None:
        self._scorecard = scorecard
        self._store, self._tenant, self._clock, self._needed = store, tenant, clock, needed
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._times: dict[str, list[int]] = {}
        self._note = uuid.uuid4().hex
        self._timer: threading.Timer | None = None

    def add(self, ids: Iterable[str]) -> None:
        now = int(self._clock().timestamp())
        with self._lock:
            for id in ids:
                self._times[id] = [*self._times.get(id, ()), now][-self._needed :]
                if self._timer is None:
                    self._timer = threading.Timer(_DELAY, self.flush)
                    self._timer.daemon = True
                    self._timer.start()
                    atexit.register(self.flush)

    def flush(self) -> None:
        """A count that cannot be written is let go: at worst an episode goes cold early, which changes no answer."""
        with self._flushing:
            with self._lock:
                if self._timer is None:
                    return
                self._timer.cancel()
                atexit.unregister(self.flush)
                self._timer, note, times = None, self._note, dict(self._times)
                if len(times) >= _IDS_IN_A_NOTE:
                    self._times, self._note = {}, uuid.uuid4().hex
            with suppress(StoreError):
                self._store.put_note(
                    self._tenant, _PREFIX + note, json.dumps([[id_key(id), each] for id, each in times.items()])
                )

    def often_used(self, window: timedelta) -> set[int]:
        self.flush()
        start = (self._clock() - window).timestamp()
        counts: Counter[int] = Counter()
        for body in self._store.notes(self._tenant, _PREFIX).values():
            counts.update({key: sum(time > start for time in times) for key, times in json.loads(body)})
        return {key for key, count in counts.items() if count >= self._needed}

    def expire(self, window: timedelta) -> None:
        """Drop the notes that lie wholly before the window."""
        start, notes = (self._clock() - window).timestamp(), self._store.notes(self._tenant, _PREFIX)
        old = [key for key, body in notes.items() if all(times[-1] <= start for _, times in json.loads(body))]
        self._store.drop_notes(self._tenant, old)

    def erase(self, receipt: Receipt, erased: Longs) -> Receipt:
        """A note holds no more of an episode than its tombstone does, so only a tenant's erasure drops any."""
        self._scorecard.drop(erased)
        if receipt.kind == "tenant":
            self.flush()
            self._times = {}
            self._store.drop_notes(self._tenant, list(self._store.notes(self._tenant, _PREFIX)))
        return receipt

    def residue(self, erased: Longs) -> list[str]:
        return []
