"""Fetches the metrics around alerts in the background of a server.

What is owed is read from the episodes themselves: each fetch is a step with a fixed id. So there is
no queue to store or to erase, a restart loses nothing, and of several replicas one attaches it.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from casegraph.errors import (
    CasegraphError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    QueryError,
)
from casegraph.graph_model.models import EPISODE_PREFIX, Episode
from casegraph.memory import Memory

# All by judgement.
PATIENCE = timedelta(hours=6)
"""How long a fetch is retried, and how old an alert may be for a survey to find it."""
SURVEY_INTERVAL = timedelta(minutes=5)
_HEAD_START = timedelta(minutes=1)
"""For the replica that received the alert. The others would only ask Prometheus the same."""
_FIRST_PAUSE = timedelta(seconds=2)
_LONGEST_PAUSE = timedelta(minutes=5)
_MOST_WAITING = 10_000
"""Episodes of one tenant. A survey finds those that a storm left out."""
_TICK_SECONDS = 0.5
_SECONDS_TO_STOP = 2
"""For a fetch under way. One that is cut short is made again at the next start."""

log = logging.getLogger("casegraph.prometheus")


class _Owed(NamedTuple):
    step_id: str
    due: datetime


@dataclass
class _Waiting:
    since: datetime
    due: datetime
    pause: timedelta = _FIRST_PAUSE


class Fetcher:
    """One tenant's fetches, one at a time, so that a storm of alerts is no storm of queries."""

    def __init__(self, memory: Callable[[], Memory]) -> None:
        self._memory = memory
        self._lock = threading.Lock()
        self._waiting: dict[str, _Waiting] = {}
        self._fruitless: dict[str, datetime] = {}
        """When each step that will never be made was given up, by its id."""
        self._surveyed: datetime | None = None
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="casegraph-fetcher", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        self._thread.join(_SECONDS_TO_STOP)

    def notice(self, episode_id: str, now: datetime) -> None:
        """Have a look at this episode. It waits for nothing."""
        self._await(episode_id, now)
        self._wake.set()

    def run_due(self) -> None:
        memory = self._memory()
        now = memory.parts.clock()
        if self._surveyed is None or abs(now - self._surveyed) >= SURVEY_INTERVAL:
            self._survey(memory, now)
        with self._lock:
            due = [id for id, waiting in self._waiting.items() if waiting.due <= now]
        for id in due:
            if not self._stopping.is_set():
                self._attend(memory, id)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                self.run_due()
            except Exception as error:
                _complain("The search for alerts without metrics failed", error)
                self._stopping.wait(_FIRST_PAUSE.total_seconds())
            self._wake.wait(_TICK_SECONDS)

    def _await(self, episode_id: str, due: datetime) -> None:
        with self._lock:
            if len(self._waiting) < _MOST_WAITING:
                self._waiting.setdefault(episode_id, _Waiting(since=due, due=due))

    def _survey(self, memory: Memory, now: datetime) -> None:
        """Finds what was owed before a restart, or by a replica that has gone."""
        head_start = _HEAD_START if self._surveyed else timedelta(0)
        # First, so that a survey which keeps failing does not hold up new alerts.
        self._surveyed = now
        self._fruitless = {id: at for id, at in self._fruitless.items() if now - at < PATIENCE}
        for episode in _open_since(memory, now - PATIENCE):
            owed = self._owed(memory, episode)
            if owed and owed.due < now + SURVEY_INTERVAL:
                self._await(episode.id, owed.due + head_start)

    def _attend(self, memory: Memory, id: str) -> None:
        waiting = self._waiting[id]
        try:
            due = self._fetch_if_due(memory, id)
        except NotFoundError:
            due = None  # It was erased.
        except Exception as error:
            _complain(f"The metrics of episode {id} were not fetched", error)
            now = memory.parts.clock()
            due = now + waiting.pause if now - waiting.since < PATIENCE else None
            waiting.pause = min(2 * waiting.pause, _LONGEST_PAUSE)
        with self._lock:
            if due is None:
                del self._waiting[id]
            else:
                waiting.due = due

    def _fetch_if_due(self, memory: Memory, id: str) -> datetime | None:
        """Returns when to look at the episode again, if ever."""
        now = memory.parts.clock()
        owed = self._owed(memory, memory.get(id))
        if owed is None or owed.due > now + PATIENCE:
            return None
        if owed.due > now:
            return owed.due
        try:
            problems = memory.prometheus.fetch(id, id=owed.step_id).problems
        except (QueryError, InvalidInputError, ConflictError) as error:
            self._fruitless[owed.step_id] = now
            # A conflict means that another replica was first.
            if not isinstance(error, ConflictError):
                _complain(f"Episode {id} gets no metrics", error)
        else:
            for name, problem in problems.items():
                log.warning("Episode %s lacks the series of query %r. %s", id, name, problem)
        return now

    def _owed(self, memory: Memory, episode: Episode) -> _Owed | None:
        """The window so far when the alert arrives, and all of it once it has happened."""
        source = memory.parts.prometheus.find(episode.scene)
        is_an_open_alert = episode.id.startswith(EPISODE_PREFIX) and episode.status == "open"
        if source is None or not source.series or not is_an_open_alert:
            return None
        end = source.end_of_window(episode.time)
        early = _Owed(f"{episode.id}-metrics-early", episode.time)
        whole = _Owed(f"{episode.id}-metrics", end)
        made = {step.id for step in episode.decisions}

        def is_settled(owed: _Owed) -> bool:
            return owed.step_id in made or owed.step_id in self._fruitless

        if is_settled(whole):
            return None
        return whole if is_settled(early) or memory.parts.clock() >= end else early


def _open_since(memory: Memory, since: datetime) -> Iterator[Episode]:
    """Newest first."""
    cursor = None
    while True:
        page = memory.episodes(status="open", cursor=cursor)
        for episode in page.episodes:
            if episode.time < since:
                return
            yield episode
        cursor = page.cursor
        if cursor is None:
            return


def _complain(what: str, error: Exception) -> None:
    log.warning("%s. %s", what, error, exc_info=not isinstance(error, CasegraphError))
