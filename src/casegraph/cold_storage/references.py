"""Counts how often each episode is used. An answer only adds to a buffer, which is written in the background."""

import atexit
import json
import threading
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from itertools import compress

from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key
from casegraph.core.skew import MAX_SKEW
from casegraph.core.values import Clock
from casegraph.errors import StoreError
from casegraph.stores.store import EpisodeStore

_PREFIX = "references/"
_DELAY = 5.0
_IDS_IN_A_NOTE = 5000


class References:
    """Each process writes notes of its own, holding each hashed id's latest `needed` times, so none takes a lock."""

    part = "reference counts"

    def __init__(self, store: EpisodeStore, tenant: str, clock: Clock, needed: int) -> None:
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
                    self._tenant,
                    _PREFIX + note,
                    json.dumps([[id_key(id), each] for id, each in times.items()]),
                )

    def often_used(self, window: timedelta) -> set[int]:
        self.flush()
        recent = self._seconds_within(window)
        counts: Counter[int] = Counter()
        for uses in self._notes().values():
            counts.update({key: sum(time in recent for time in uses[key]) for key in uses})
        return {key for key, count in counts.items() if count >= self._needed}

    def expire(self, window: timedelta) -> None:
        """Drop the notes that lie wholly outside the window."""
        recent = self._seconds_within(window)
        old = [
            note
            for note, uses in self._notes().items()
            if not any(time in recent for times in uses.values() for time in times)
        ]
        self._store.drop_notes(self._tenant, old)

    def erase(self, erasure: Erasure) -> None:
        self.flush()
        with self._lock:
            self._times = {
                id: times for id, times in self._times.items() if not erasure.covers_episode(id)
            }
        for note, uses in self._notes().items():
            erased = erasure.covers_keys(list(uses))
            if erased.all():
                self._store.drop_notes(self._tenant, [note])
            elif erased.any():
                kept = list(compress(uses.items(), ~erased))
                self._store.put_note(self._tenant, note, json.dumps(kept))

    def inspect(self, erasure: Erasure) -> list[str] | None:
        # A running process may write its note again later. That holds only the tombstone's hash.
        if erasure.kind == "past":
            return None
        keys = [key for uses in self._notes().values() for key in uses]
        return (
            ["A note counts an erased episode's uses."] if erasure.covers_keys(keys).any() else []
        )

    def _notes(self) -> dict[str, dict[int, list[int]]]:
        """Each note's times of use, by the keys of episodes."""
        notes = self._store.notes(self._tenant, _PREFIX)
        return {note: dict(json.loads(body)) for note, body in notes.items()}

    def _seconds_within(self, window: timedelta) -> range:
        """A use from the future was timed by a wrong clock, and does not count."""
        now = self._clock()
        return range(int((now - window).timestamp()) + 1, int((now + MAX_SKEW).timestamp()))
