"""Each job's state in the hot store, and the lease by which one runner at a time does the job."""

import threading
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from casegraph.core.skew import is_from_the_future
from casegraph.core.validation import Model
from casegraph.core.values import Clock, Time
from casegraph.errors import CasegraphError
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted

LEASE = timedelta(minutes=2)
"""By judgement: it outlasts a store's failover, and a dead runner's job is soon taken over."""
_RENEWAL_INTERVAL = LEASE / 4
"""So that a lease survives two failed renewals."""


class JobState(Model):
    covered: Time | None = None
    """Every scheduled time up to this one has had its run. One run makes up for all later ones."""
    holder: str | None = None
    lease_ends: Time | None = None
    finished: Time | None = None
    ok: bool | None = None
    result: str | None = None


class Leases:
    """One runner's hold on the jobs."""

    def __init__(self, writer: Writer, clock: Clock) -> None:
        self._writer = writer
        self._clock = clock
        self._holder = uuid.uuid4().hex

    def states(self, jobs: Collection[str]) -> dict[str, JobState]:
        draft = self._writer.read(Wanted(entries=[_key(job) for job in jobs]))
        return {job: _state(draft, job) for job in jobs}

    def is_held(self, state: JobState) -> bool:
        if state.lease_ends is None:
            return False
        now = self._clock()
        renewed = state.lease_ends - LEASE
        return now < state.lease_ends and not is_from_the_future(renewed, now)

    def acquire(self, job: str, now: datetime, is_due: Callable[[JobState], bool]) -> bool:
        """Take the lease, if it is free and the job is due."""

        def change(draft: Draft) -> bool:
            before = _state(draft, job)
            # A job's schedule counts from the first time that any runner looks at it.
            after = before.model_copy(update={"covered": before.covered or now})
            takes_it = not self.is_held(before) and is_due(before)
            if takes_it:
                after = after.model_copy(update={"holder": self._holder, "lease_ends": now + LEASE})
            if after != before:
                _store(draft, job, after)
            return takes_it

        return self._writer.write(Wanted(entries=[_key(job)]), change)

    def renew(self, job: str) -> bool:
        """False if another runner has taken the job over."""
        return self._update(job, lease_ends=self._clock() + LEASE) is not None

    @contextmanager
    def renewing(self, job: str) -> Iterator[threading.Event]:
        """Keeps the lease during the block. The event is set if another runner takes it over."""
        over = threading.Event()
        lost = threading.Event()

        def renew() -> None:
            while not over.wait(_RENEWAL_INTERVAL.total_seconds()):
                with suppress(CasegraphError):
                    if not self.renew(job):
                        lost.set()

        renewer = threading.Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield lost
        finally:
            over.set()
            renewer.join()

    def release(self, job: str, outcome: JobState) -> JobState:
        """Record the fields that `outcome` sets, unless another runner has taken the job over."""
        fields = outcome.model_dump(exclude_unset=True)
        stored = self._update(job, holder=None, lease_ends=None, finished=self._clock(), **fields)
        return stored or outcome

    def _update(self, job: str, **fields: object) -> JobState | None:
        """None if the lease is not this runner's."""

        def change(draft: Draft) -> JobState | None:
            before = _state(draft, job)
            if before.holder != self._holder:
                return None
            after = before.model_copy(update=fields)
            _store(draft, job, after)
            return after

        return self._writer.write(Wanted(entries=[_key(job)]), change)


def _key(job: str) -> str:
    return f"job/{job}"


def _state(draft: Draft, job: str) -> JobState:
    entry = draft.snapshot.entries.get(_key(job))
    return JobState.model_validate_json(entry.body) if entry else JobState()


def _store(draft: Draft, job: str, state: JobState) -> None:
    draft.set(_key(job), state.model_dump_json(exclude_defaults=True))
