"""Keeps a tenant's tasks.

Each change is a compare-and-swap, and what the episode is owed is delivered after it.
"""

import json
import random
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from casegraph.core.erasure import Erasure
from casegraph.core.measuring import measured, note_lookup
from casegraph.core.skew import is_from_the_future
from casegraph.core.values import EPOCH, Clock, system_clock
from casegraph.errors import (
    CasegraphError,
    ConflictError,
    FormatVersionError,
    InvalidInputError,
    NotFoundError,
    OutcomeUnknownError,
    StoreError,
    StoreUnavailableError,
)
from casegraph.recording.recorder import ACTOR, Recorder
from casegraph.settings import Settings
from casegraph.working_memory.changes import as_of, changed, with_intent, with_unread_turns
from casegraph.working_memory.idle_watch import IdleWatch
from casegraph.working_memory.models import MAX_TASK_BYTES, Delivery, Opening, Task, Turn
from casegraph.working_memory.store import TASK_FORMAT, Swap, TaskStore

Change = Callable[[Task, datetime], Task | tuple[Task, Sequence[Turn]]]
"""From a task and the time to the changed task, alone or with the turns that leave its view."""
_UNTIL_LANDED = timedelta(days=36_500)
"""A store may drop a task by itself only when its episode has all of it, however late a sweep."""
# The loser of a race waits up to this long, doubling from the first. Chosen by judgement.
_FIRST_PAUSE_SECONDS = 0.001
_LONGEST_PAUSE_SECONDS = 0.03
_RUN_BYTES = 10
_KEY_DIGITS = 32
"""Stored keys have this length, so it is part of the format."""


class Seen(NamedTuple):
    """What the store held for one task, and when."""

    now: datetime
    stamp: str
    stored: Task | None

    @property
    def live(self) -> Task | None:
        if self.stored is None or self.now >= self.stored.expires:
            return None
        return as_of(self.stored, self.now)

    @property
    def misdated(self) -> bool:
        return self.stored is not None and is_from_the_future(self.stored.updated, self.now)


class Tasks:
    part = "working memory"

    def __init__(
        self,
        store: Callable[[], TaskStore],
        recorder: Recorder,
        settings: Settings,
        clock: Clock | None,
        *,
        has_llm: bool = False,
    ) -> None:
        """With no clock, the store's is used."""
        self._has_llm = has_llm
        self.store = store
        self.recorder = recorder
        self.settings = settings
        self._tenant = stored_key(settings.tenant)
        self._clock = clock
        self._idle = timedelta(seconds=settings.task_idle_seconds)
        self._watch = IdleWatch(self._idle, clock or system_clock)

    @measured("working", "read")
    def open(self, opening: Opening) -> Task:
        key = stored_key(opening.id)
        for _ in self._tries():
            seen = self._visit(key)
            task = seen.live
            if opening.episode is None:
                note_lookup("working", "task", is_hit=task is not None)
            if task:
                return self._reopened(task, opening)
            if opening.episode is None:
                raise _no_task(opening.id)
            if seen.stored:
                self._tidy(key)
                continue
            episode = self.recorder.get(opening.episode)
            task = Task(
                id=opening.id,
                run=secrets.token_hex(_RUN_BYTES),
                episode=episode.id,
                scene=episode.scene,
                owner=episode.owner,
                intent=opening.intent,
                opened=seen.now,
                updated=seen.now,
                expires=seen.now + self._idle,
            )
            if self._swap(key, seen, task, clear_older=True):
                self._drop_if_erased(task)
                self.land_idle()
                return task
        raise _kept_changing()

    def read(self, id: str, episode: str | None = None) -> tuple[Task, datetime]:
        """It delivers what is owed if it can, but does not need the episode's store."""
        seen = self._visit(stored_key(id))
        task = seen.live
        if task is None or episode not in (None, task.episode):
            raise _no_task(id)
        if task.owed:
            with suppress(StoreError, InvalidInputError, ConflictError):
                self._settle(stored_key(id))
        return task, seen.now

    @measured("working", "write")
    def update(self, id: str, episode: str, change: Change, *, deliver: bool = False) -> Task:
        """With `deliver`, it returns only once the episode has all that it is owed."""
        task = self._apply(id, episode, change)
        if task.owed:
            try:
                self._settle(stored_key(id))
            except StoreError as error:
                if deliver:
                    raise OutcomeUnknownError(
                        f"Task {id!r} is updated, but its episode is not yet: {error} "
                        "Repeat the call; otherwise the task's next use or the sweep job "
                        "records it."
                    ) from error
        return task

    def older(self, id: str, start: int) -> list[Turn]:
        """The turns that have left the view, from the one at `start`."""
        bodies = self.store().older(self._tenant, stored_key(id), start)
        return [Turn.model_validate_json(body) for body in bodies]

    def live(self) -> list[Task]:
        """Every task that has not expired."""
        tasks = (self._load(key).live for key in self.store().keys(self._tenant))
        return [task for task in tasks if task]

    def transcript(self, task: Task, start: int) -> list[Turn]:
        """The turns from the one at `start`, also those that a finished task keeps for the LLM."""
        held = task.unread or task
        wanted = max(held.older_turns - start, 0)
        older = self.older(task.id, start)[:wanted] if wanted else []
        if len(older) < wanted:
            return []  # The task has ended since it was read.
        return [*older, *held.turns[max(start - held.older_turns, 0) :]]

    def annotate(self, task: Task, change: Callable[[Task], Task]) -> Task | None:
        """A change that is not the agent's, and so keeps no task alive. None if it has gone."""
        key = stored_key(task.id)
        for _ in self._tries():
            seen = self._load(key)
            if seen.stored is None or seen.stored.run != task.run:
                return None
            after = change(seen.stored)
            if self._swap(key, seen, after, clear_older=after.finished and not after.unread):
                return after
        raise _kept_changing()

    def land_idle(self) -> None:
        """Land the tasks that have idled out. It asks the store only when one may have.

        No failure stops the caller: the task keeps what it owes, and the sweep reports why.
        """
        with suppress(CasegraphError):
            for key in self._watch.due(lambda: self.store().keys(self._tenant)):
                with suppress(NotFoundError, InvalidInputError, ConflictError):
                    task = self._tidy(key)
                    if task is not None:
                        self._watch.expect(key, task.expires)

    def sweep(self) -> None:
        """Time out overdue actions, land idle tasks, and delete the expired that owe nothing."""
        failure = None
        for key in self.store().keys(self._tenant):
            try:
                with suppress(NotFoundError):
                    self._tidy(key)
            except CasegraphError as error:
                failure = error
        if failure:
            raise failure

    def erase(self, erasure: Erasure) -> None:
        for key in self._covered(erasure):
            self.store().delete(self._tenant, key)
        self.store().scrub()

    def inspect(self, erasure: Erasure) -> list[str]:
        return ["A task holds what was erased." for _ in self._covered(erasure)]

    def _reopened(self, task: Task, opening: Opening) -> Task:
        if opening.episode not in (None, task.episode):
            raise ConflictError(
                f"Task {task.id!r} belongs to episode {task.episode!r}. Use another id."
            )
        self._drop_if_erased(task)
        if opening.intent in ("", task.intent) or task.finished:
            return task
        return self.update(
            task.id, task.episode, lambda latest, _: with_intent(latest, opening.intent)
        )

    def _apply(self, id: str, episode: str, change: Change) -> Task:
        key = stored_key(id)
        for _ in self._tries():
            seen = self._visit(key)
            before = seen.live
            if before is None or before.episode != episode:
                raise _no_task(id)
            before = changed(before, actor=ACTOR.get())
            result = change(before, seen.now)
            task, older = result if isinstance(result, tuple) else (result, ())
            if task is before:
                return task
            # A task that waits for an action is not idle.
            deadlines = [action.deadline for action in task.actions if action.status == "pending"]
            busy_until = max([seen.now, *deadlines])
            task = changed(task, updated=seen.now, expires=busy_until + self._idle)
            if self._has_llm and task.finished and not before.finished:
                task = with_unread_turns(task, before)
            is_over = task.clearings != before.clearings or (task.finished and not task.unread)
            if self._swap(key, seen, task, older, clear_older=is_over):
                return task
        raise _kept_changing()

    def _covered(self, erasure: Erasure) -> Iterator[str]:
        for key in self.store().keys(self._tenant):
            task = self._load(key).stored
            if task and (erasure.covers_owner(task.owner) or erasure.covers_episode(task.episode)):
                yield key

    def _drop_if_erased(self, task: Task) -> None:
        """An erasure may have passed just before this task was written, or missed its store."""
        try:
            with suppress(StoreError):
                self.recorder.get(task.episode)
        except NotFoundError:
            self.store().delete(self._tenant, stored_key(task.id))
            raise

    def _visit(self, key: str) -> Seen:
        """Load a task, and store what it must not wait for: its landing, or its corrected times."""
        seen = self._load(key)
        if seen.misdated or (seen.stored and seen.now >= seen.stored.expires):
            with suppress(StoreError, NotFoundError, InvalidInputError, ConflictError):
                self._tidy(key)
            return self._load(key)
        return seen

    def _tidy(self, key: str) -> Task | None:
        """Returns the task if it lives on."""
        seen = self._settle(key)
        task = seen.live
        if task is None:
            self.store().delete(self._tenant, key, seen.stamp)
        return task

    def _settle(self, key: str) -> Seen:
        """Store what time has made of a task, and then deliver what it owes.

        In that order, the task and its episode cannot disagree about a timeout.
        """
        for _ in self._tries():
            seen = self._load(key)
            task = seen.stored and as_of(seen.stored, seen.now)
            if task is None or (task is seen.stored and not task.owed):
                return seen
            if task is seen.stored:
                self._deliver(key, task)
                task = changed(task, owed=())
            self._swap(key, seen, task)
        raise _kept_changing()

    def _deliver(self, key: str, task: Task) -> None:
        try:
            for owed in task.owed:
                self._record(task.episode, owed)
        except NotFoundError:
            self.store().delete(self._tenant, key)
            raise

    def _record(self, episode: str, owed: Delivery) -> None:
        caller = ACTOR.set(owed.actor)
        try:
            if owed.decision:
                self.recorder.observe(episode, owed.decision, owed.fields)
            else:
                self.recorder.decide(episode, owed.fields)
        finally:
            ACTOR.reset(caller)

    def _load(self, key: str) -> Seen:
        now, stamp, body = self.store().load(self._tenant, key)
        fields = json.loads(body) if body else None
        if fields and fields["format"] > TASK_FORMAT:
            raise FormatVersionError("A newer casegraph wrote this task. Upgrade casegraph.")
        moment = self._clock() if self._clock else EPOCH + timedelta(microseconds=now)
        return Seen(moment, stamp, fields and Task.model_validate(fields))

    def _swap(
        self,
        key: str,
        seen: Seen,
        task: Task,
        older: Sequence[Turn] = (),
        *,
        clear_older: bool = False,
    ) -> bool:
        body = changed(task, format=TASK_FORMAT).model_dump_json()
        if len(body) > MAX_TASK_BYTES and not (task.finished or task.owed):
            raise InvalidInputError(
                f"Task {task.id!r} would pass {MAX_TASK_BYTES // 10**6} MB. Finish it first."
            )
        keep = _UNTIL_LANDED
        if task.finished and not task.owed:
            keep = max(task.expires - seen.now, timedelta(0)) + self._idle
        older_bodies = [turn.model_dump_json() for turn in older]
        new = Swap(body, keep.total_seconds(), older_bodies, clear_older)
        return self.store().swap(self._tenant, key, seen.stamp, new)

    def _tries(self) -> Iterator[None]:
        """Yields until time is up. The pauses are random, so that each rival gets its turn."""
        deadline = time.monotonic() + self.settings.bulk_timeout
        pause = _FIRST_PAUSE_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(random.uniform(0, pause))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


def stored_key(name: str) -> str:
    return sha256(name.encode()).hexdigest()[:_KEY_DIGITS]


def _kept_changing() -> StoreUnavailableError:
    return StoreUnavailableError("Other writers kept changing the task. Try again.")


def _no_task(id: str) -> NotFoundError:
    return NotFoundError(
        f"There is no task {id!r}, or it has expired. To open one, name its episode."
    )
