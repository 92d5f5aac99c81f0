"""Counts how often each episode is used, so that one in frequent use stays hot."""

import json
import threading
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from itertools import compress
from typing import NamedTuple

from casegraph.core.buffered_writer import BufferedWriter
from casegraph.core.erasure import Erasure
from casegraph.core.keys import id_key
from casegraph.core.skew import MAX_SKEW
from casegraph.core.values import Clock
from casegraph.errors import StoreError
from casegraph.stores.store import EpisodeStore

_PREFIX = "references/"
_DELAY_SECONDS = 5.0
"""How long uses gather before a note is written. Chosen by judgement."""
_IDS_IN_A_NOTE = 5000
"""A note is rewritten whole, so at this size a new one is begun. Chosen by judgement."""


class _Use(NamedTuple):
    ids: tuple[str, ...]
    time: int
    """In seconds."""


class References:
    """Each process writes notes of its own, so that none waits for another.

    A note holds hashed ids, each with the latest `needed` times of its use.
    """

    part = "reference counts"

    def __init__(self, store: EpisodeStore, tenant: str, clock: Clock, needed: int) -> None:
        self._store = store
        self._tenant = tenant
        self._clock = clock
        self._needed = needed
        self._writer = BufferedWriter(self._write, _DELAY_SECONDS)
        self._note_lock = threading.Lock()
        self._note = _new_note()
        self._times: dict[str, list[int]] = {}
        """What that note holds, by episode."""

    def add(self, ids: Iterable[str]) -> None:
        use = _Use(tuple(ids), int(self._clock().timestamp()))
        if use.ids:
            self._writer.add(use)

    def flush(self) -> None:
        self._writer.flush()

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
        with self._note_lock:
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
        if erasure.covers_keys(keys).any():
            return ["A note counts an erased episode's uses."]
        return []

    def _write(self, uses: list[_Use]) -> None:
        if not uses:
            return
        with self._note_lock:
            for use in uses:
                for id in use.ids:
                    times = [*self._times.get(id, ()), use.time]
                    self._times[id] = times[-self._needed :]
            body = json.dumps([[id_key(id), times] for id, times in self._times.items()])
            # If this is lost, at worst an episode goes cold early, which changes no answer.
            with suppress(StoreError):
                self._store.put_note(self._tenant, self._note, body)
            if len(self._times) >= _IDS_IN_A_NOTE:
                self._note = _new_note()
                self._times = {}

    def _notes(self) -> dict[str, dict[int, list[int]]]:
        """Each note's times of use, by the keys of episodes."""
        notes = self._store.notes(self._tenant, _PREFIX)
        return {note: dict(json.loads(body)) for note, body in notes.items()}

    def _seconds_within(self, window: timedelta) -> range:
        """A use from the future was timed by a wrong clock, and does not count."""
        now = self._clock()
        return range(int((now - window).timestamp()) + 1, int((now + MAX_SKEW).timestamp()))


def _new_note() -> str:
    return _PREFIX + uuid.uuid4().hex
