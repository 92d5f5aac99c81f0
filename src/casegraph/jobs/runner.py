"""Runs jobs when they are due. A lease in the shared store lets one of several runners do each."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from casegraph.core.skew import is_from_the_future
from casegraph.core.validation import Model
from casegraph.core.values import Time
from casegraph.errors import CasegraphError, ConflictError, NotFoundError, did_you_mean
from casegraph.jobs.catalog import JOBS, JobFailedError
from casegraph.jobs.schedules import schedule_of, trigger_of
from casegraph.memory import Memory
from casegraph.recording.draft import Draft
from casegraph.stores.store import Wanted

LEASE = timedelta(minutes=2)
_LOOK_AGAIN = 30
log = logging.getLogger("casegraph.jobs")


class JobState(Model):
    covered: Time | None = None
    """Every scheduled time up to this one has had its run. However many came since, one run makes up for them."""
    holder: str | None = None
    lease_ends: Time | None = None
    finished: Time | None = None
    ok: bool | None = None
    result: str | None = None


class JobStatus(Model):
    name: str
    schedule: str
    next_run: Time | None
    running: bool
    finished: Time | None
    ok: bool | None
    result: str | None


class _StoppedError(Exception):
    """The runner is shutting down, or has lost its lease."""


class Runner:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._clock, self._writer = memory, memory._clock, memory._writer
        self._triggers = {name: trigger_of(memory.settings, name) for name in JOBS}
        self._id = uuid.uuid4().hex
        self.stopping = threading.Event()

    def statuses(self) -> list[JobStatus]:
        entries = self._writer.read(Wanted(entries=[_key(name) for name in JOBS]))
        return [self._status(name, _state(entries, name)) for name in JOBS]

    def _status(self, name: str, state: JobState) -> JobStatus:
        last = state
        if state.finished and is_from_the_future(state.finished, self._clock()):
            # Nobody knows when that run was, so it cannot vouch for the job.
            last = JobState()
        return JobStatus(
            name=name,
            schedule=schedule_of(self._memory.settings, name),
            next_run=self._next(name, state, self._clock()),
            running=self._held(state),
            finished=last.finished,
            ok=last.ok,
            result=last.result,
        )

    def once(self, name: str) -> JobState:
        """Run a job now, whatever its schedule."""
        if name not in JOBS:
            raise NotFoundError(
                f"There is no job {name!r}.{did_you_mean(name, JOBS)} The jobs are {', '.join(JOBS)}."
            )
        if state := self._run(name, only_if_due=False):
            return state
        raise ConflictError(f"Another runner is doing {name} now.")

    def run_due(self) -> dict[str, JobState]:
        """Run each job whose time has come, and that no other runner holds."""
        done = {}
        for name in JOBS:
            try:
                if (
                    self._triggers[name]
                    and not self.stopping.is_set()
                    and (state := self._run(name, only_if_due=True))
                ):
                    done[name] = state
            except CasegraphError as error:
                log.error("%s: %s", name, error)
        return done

    def _run(self, name: str, *, only_if_due: bool) -> JobState | None:
        started = self._clock()

        def acquire(state: JobState) -> JobState | None:
            due = self._next(name, state, started)
            if self._held(state) or (only_if_due and (due is None or due > started)):
                return None if state.covered else state.model_copy(update={"covered": started})
            return state.model_copy(
                update={
                    "holder": self._id,
                    "lease_ends": started + LEASE,
                    "covered": state.covered or started,
                }
            )

        if not ((held := self._change(name, acquire)) and held.holder == self._id):
            return None
        over, lost = threading.Event(), threading.Event()

        def keep_lease() -> None:
            while not over.wait(LEASE.total_seconds() / 4):
                with suppress(CasegraphError):
                    if not self._update(name, lease_ends=self._clock() + LEASE):
                        lost.set()

        def progress(*_: object) -> None:
            if self.stopping.is_set() or lost.is_set():
                raise _StoppedError

        keeper = threading.Thread(target=keep_lease, daemon=True)
        keeper.start()
        ending: dict[str, object] = {}
        try:
            ending = {"ok": True, "result": JOBS[name](self._memory, progress), "covered": started}
        except _StoppedError:
            ending = {"ok": False, "result": "stopped; the next runner carries on"}
        except Exception as error:
            log.error("%s failed: %s", name, error, exc_info=not isinstance(error, CasegraphError))
            ending = {"ok": False, "result": _storable(error), "covered": started}
        finally:
            over.set()
            keeper.join()
            state = self._update(
                name, holder=None, lease_ends=None, finished=self._clock(), **ending
            )
        log.info("%s: %s", name, ending["result"])
        return state or JobState.model_validate(ending)

    def _held(self, state: JobState) -> bool:
        if state.lease_ends is None:
            return False
        now, renewed = self._clock(), state.lease_ends - LEASE
        return now < state.lease_ends and not is_from_the_future(renewed, now)

    def _next(self, name: str, state: JobState, now: datetime) -> datetime | None:
        trigger = self._triggers[name]
        if trigger is None:
            return None
        covered = state.covered or now
        if is_from_the_future(covered, now):
            # A wrong clock wrote it, so any number of runs may have been missed.
            return now
        due: datetime | None = trigger.get_next_fire_time(None, covered + timedelta(microseconds=1))
        return due

    def _update(self, name: str, **fields: object) -> JobState | None:
        return self._change(
            name,
            lambda state: state.model_copy(update=fields) if state.holder == self._id else None,
        )

    def _change(self, name: str, change: Callable[[JobState], JobState | None]) -> JobState | None:
        def apply(draft: Draft) -> JobState | None:
            if after := change(_state(draft, name)):
                draft.set(_key(name), after.model_dump_json(exclude_defaults=True))
            return after

        return self._writer.write(Wanted(entries=[_key(name)]), apply)


def serve(runners: Callable[[], Iterable[Runner]], stopping: threading.Event) -> None:
    """Until `stopping` is set. It also looks between scheduled times, for missed runs and leases that have run out."""

    def tick() -> None:
        for runner in runners():
            runner.stopping = stopping
            runner.run_due()

    scheduler = BackgroundScheduler(timezone=UTC, executors={"default": ThreadPoolExecutor(1)})
    # One tick serves every job, and cron's times all fall on a minute.
    scheduler.add_job(
        tick,
        "cron",
        second=f"*/{_LOOK_AGAIN}",
        next_run_time=datetime.now(UTC),
        coalesce=True,
        misfire_grace_time=None,
    )
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler.start()
    # Not `stopping.wait()`: a signal that another thread takes would not wake it, and a handler that sets `stopping`
    # could find this thread holding the event's lock.
    while not stopping.is_set():
        time.sleep(0.1)
    scheduler.shutdown()


def _storable(error: Exception) -> str:
    """A message may quote a scene or an episode, and the job's state would outlive its erasure."""
    if isinstance(error, JobFailedError):
        return str(error)
    return f"{type(error).__name__}; the runner's log has the message"


def _key(name: str) -> str:
    return f"job/{name}"


def _state(draft: Draft, name: str) -> JobState:
    entry = draft.snapshot.entries.get(_key(name))
    return JobState.model_validate_json(entry.body) if entry else JobState()
