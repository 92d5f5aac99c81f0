"""Runs jobs when they are due. Several runners may share a memory, and one of them does each."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from casegraph.core.skew import is_from_the_future
from casegraph.core.validation import Model
from casegraph.core.values import Time
from casegraph.errors import CasegraphError, ConflictError, NotFoundError, did_you_mean
from casegraph.jobs.catalog import JOBS, JobFailedError
from casegraph.jobs.leases import JobState, Leases
from casegraph.jobs.schedules import schedule_of, trigger_of
from casegraph.memory import Memory

_TICK_SECONDS = 30
"""It divides a minute, on which all of cron's times fall."""
_STOP_CHECK_SECONDS = 0.1
"""By judgement: Ctrl-C seems to act at once."""

log = logging.getLogger("casegraph.jobs")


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
        self._memory = memory
        self._clock = memory.parts.clock
        self._leases = Leases(memory.parts.writer, self._clock)
        self._triggers = {name: trigger_of(memory.settings, name) for name in JOBS}
        if memory.parts.llm is None:
            # Or this runner would take the turn of one that has a model.
            self._triggers["llm"] = None
        self.stopping = threading.Event()

    def statuses(self) -> list[JobStatus]:
        return [self._status(name, state) for name, state in self._leases.states(JOBS).items()]

    def once(self, name: str) -> JobState:
        """Run a job now, whatever its schedule."""
        if name not in JOBS:
            raise NotFoundError(
                f"There is no job {name!r}.{did_you_mean(name, JOBS)} "
                f"The jobs are {', '.join(JOBS)}."
            )
        state = self._run(name, only_if_due=False)
        if state is None:
            raise ConflictError(f"Another runner is doing {name} now.")
        return state

    def run_due(self) -> dict[str, JobState]:
        """Run each job whose time has come, and that no other runner holds."""
        done = {}
        for name in JOBS:
            if self._triggers[name] is None or self.stopping.is_set():
                continue
            try:
                state = self._run(name, only_if_due=True)
            except CasegraphError as error:
                log.error("%s: %s", name, error)
                continue
            if state is not None:
                done[name] = state
        return done

    def _status(self, name: str, state: JobState) -> JobStatus:
        now = self._clock()
        last = state
        if state.finished and is_from_the_future(state.finished, now):
            # Nobody knows when that run was, so it cannot vouch for the job.
            last = JobState()
        return JobStatus(
            name=name,
            schedule=schedule_of(self._memory.settings, name),
            next_run=self._next_run(name, state, now),
            running=self._leases.is_held(state),
            finished=last.finished,
            ok=last.ok,
            result=last.result,
        )

    def _run(self, name: str, *, only_if_due: bool) -> JobState | None:
        """None if the job is not due, or another runner holds it."""
        started = self._clock()

        def is_due(state: JobState) -> bool:
            if not only_if_due:
                return True
            next_run = self._next_run(name, state, started)
            return next_run is not None and next_run <= started

        if not self._leases.acquire(name, started, is_due):
            return None
        outcome = JobState()  # What an interrupt leaves: the lease is released, and no more.
        try:
            with self._leases.renewing(name) as lost:
                outcome = self._attempt(name, started, lost)
        finally:
            state = self._leases.release(name, outcome)
        log.info("%s: %s", name, outcome.result)
        return state

    def _attempt(self, name: str, started: datetime, lost: threading.Event) -> JobState:
        """A job that fails has had its run. One that is stopped stays due."""

        def progress(*_: object) -> None:
            if self.stopping.is_set() or lost.is_set():
                raise _StoppedError

        try:
            return JobState(ok=True, result=JOBS[name](self._memory, progress), covered=started)
        except _StoppedError:
            return JobState(ok=False, result="stopped; the next runner carries on")
        except Exception as error:
            log.error("%s failed: %s", name, error, exc_info=not isinstance(error, CasegraphError))
            return JobState(ok=False, result=_storable(error), covered=started)

    def _next_run(self, name: str, state: JobState, now: datetime) -> datetime | None:
        trigger = self._triggers[name]
        if trigger is None:
            return None
        covered = state.covered or now
        if is_from_the_future(covered, now):
            # A wrong clock wrote it, so any number of runs may have been missed.
            return now
        just_after = covered + timedelta(microseconds=1)
        due: datetime | None = trigger.get_next_fire_time(None, just_after)
        return due


def serve(runners: Callable[[], Iterable[Runner]], stopping: threading.Event) -> None:
    """Run the jobs that are due, until `stopping` is set.

    It also looks between scheduled times, for missed runs and for leases that have run out.
    """

    def tick() -> None:
        for runner in runners():
            runner.stopping = stopping
            runner.run_due()

    scheduler = BackgroundScheduler(timezone=UTC, executors={"default": ThreadPoolExecutor(1)})
    scheduler.add_job(
        tick,
        "cron",
        second=f"*/{_TICK_SECONDS}",
        next_run_time=datetime.now(UTC),
        coalesce=True,
        misfire_grace_time=None,
    )
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler.start()
    # Not `stopping.wait()`: a signal that another thread takes would not wake it, and a handler
    # that sets `stopping` could find this thread holding the event's lock.
    while not stopping.is_set():
        time.sleep(_STOP_CHECK_SECONDS)
    scheduler.shutdown()


def _storable(error: Exception) -> str:
    """A message may quote a scene or an episode, and the job's state would outlive its erasure."""
    if isinstance(error, JobFailedError):
        return str(error)
    return f"{type(error).__name__}; the runner's log has the message"
