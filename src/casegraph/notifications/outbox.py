"""What one route has been told, and what it is owed. Nothing here reads a store or a clock.

An outbox holds ids and hashes, and no words. A message is worded when it is sent, so one that has
waited says how things stand by then, and one that is no longer true is not sent at all.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from casegraph.core.skew import is_from_the_future
from casegraph.core.values import Time
from casegraph.notifications.news import NO_LEAD, Standing

Kind = Literal["opened", "changed", "resolved"]

# All by judgement.
WINDOW = timedelta(minutes=5)
"""In which a route gets its `most_messages`, and one summary."""
SUMMARY_DELAY = timedelta(minutes=1)
"""For the rest of a storm to arrive."""
PATIENCE = timedelta(hours=24)
"""How long a message is retried."""
FIRST_PAUSE = timedelta(seconds=2)
LONGEST_PAUSE = timedelta(minutes=5)
WATCH_TIME = timedelta(days=7)
"""How long an open incident is followed after its last change."""
UNDO_TIME = timedelta(days=1)
"""How long a confirmed one is, in case it is reopened."""
MOST_WATCHED = 1000
MOST_FAILURES_KEPT = 20
MOST_NAMED = 5
"""The incidents that a summary names."""


class Attempts(BaseModel):
    """The tries at sending one message."""

    since: Time
    last: Time | None = None
    count: int = 0
    error: str | None = None

    @property
    def pause(self) -> timedelta:
        """It doubles with each failure."""
        most_doublings = (LONGEST_PAUSE // FIRST_PAUSE).bit_length()
        return min(FIRST_PAUSE * (1 << min(self.count - 1, most_doublings)), LONGEST_PAUSE)

    def is_due(self, now: datetime) -> bool:
        return self.last is None or _has_passed(self.pause, self.last, now)

    def note_failure(self, error: str, now: datetime) -> None:
        self.last = now
        self.count += 1
        self.error = error


class Waiting(Attempts):
    kind: Kind


class Failure(Waiting):
    """A message that was given up."""

    episode: str


class Summary(Attempts):
    """What a route has not been sent."""

    counts: dict[Kind, int] = {}
    episodes: list[str] = []
    """The first few."""


class Watched(BaseModel):
    """An incident that is open, or was until lately."""

    changed: Time
    is_confirmed: bool = False
    stamp: int | None = None
    """The episode's, when it was last reviewed."""
    lead: int | None = None
    """The key of the lead that the route was last told. None until it has heard of the incident."""
    was_asked: bool = False
    """To confirm the cause. It is asked once, however often the alerts come back."""
    waiting: Waiting | None = None

    def owed(self, standing: Standing) -> Kind | None:
        if self.lead is None:
            return "opened"
        if standing.alerts_resolved and not self.was_asked:
            return "resolved"
        if standing.leads and self.lead not in standing.leads:
            return "changed"
        return None

    def note_told(self, kind: Kind, standing: Standing) -> None:
        self.lead = standing.leads[0] if standing.leads else self.lead or NO_LEAD
        self.was_asked = self.was_asked or kind == "resolved"
        self.waiting = None


class Outbox(BaseModel):
    cursor: int = 0
    """Every change up to this sequence number has been reviewed."""
    watched: dict[str, Watched] = {}
    """By the episode's id, in order of opening."""
    sent: list[Time] = Field(default_factory=list)
    """When the latest messages went."""
    summary: Summary | None = None
    summarised: Time | None = None
    failures: list[Failure] = []

    def watch(self, ids: Iterable[str], overflow: int, now: datetime) -> None:
        """Take in new incidents, and let go of the confirmed and then of the stillest."""
        for id in ids:
            self.watched[id] = Watched(changed=now)
        if overflow:
            self._leave_out("opened", None, now, overflow)
        idle = [id for id, each in self.watched.items() if each.stamp and not each.waiting]
        idle.sort(key=lambda id: (not self.watched[id].is_confirmed, self.watched[id].changed))
        for id in idle:
            watched = self.watched[id]
            longest = UNDO_TIME if watched.is_confirmed else WATCH_TIME
            if len(self.watched) > MOST_WATCHED or now - watched.changed > longest:
                del self.watched[id]

    def note_confirmed(self, id: str, stamp: int, now: datetime) -> None:
        """Nothing is owed for it, but what the route was told is kept for a reopening."""
        watched = self.watched.get(id)
        if watched:
            watched.stamp, watched.changed = stamp, now
            watched.is_confirmed = True
            watched.waiting = None

    def review(
        self, id: str, standing: Standing | None, stamp: int, most_messages: int, now: datetime
    ) -> None:
        """Bring what waits for an incident up to date. Without a standing, it needs no more."""
        watched = self.watched.get(id)
        if watched is None or standing is None:
            self.watched.pop(id, None)
            return
        if watched.stamp != stamp:
            watched.stamp, watched.changed = stamp, now
        watched.is_confirmed = False
        kind = watched.owed(standing)
        if kind is None:
            watched.waiting = None
        elif watched.waiting:
            watched.waiting.kind = kind
        elif self._load(now) < most_messages:
            watched.waiting = Waiting(kind=kind, since=now)
        else:
            self._leave_out(kind, id, now)
            watched.note_told(kind, standing)
            self.review(id, standing, stamp, most_messages, now)

    def unreviewed(self) -> list[str]:
        return [id for id, each in self.watched.items() if each.stamp is None]

    def waiting(self) -> dict[str, Waiting]:
        return {id: each.waiting for id, each in self.watched.items() if each.waiting}

    def due(self, now: datetime) -> list[str]:
        """Those that have failed least come first, so that one bad message holds up no other."""
        waiting = self.waiting()
        due = [id for id, message in waiting.items() if message.is_due(now)]
        return sorted(due, key=lambda id: waiting[id].count)

    def is_summary_due(self, now: datetime) -> bool:
        if self.summary is None or not self.summary.is_due(now):
            return False
        is_too_soon = self.summarised and not _has_passed(WINDOW, self.summarised, now)
        return not is_too_soon and _has_passed(SUMMARY_DELAY, self.summary.since, now)

    def note_sent(self, id: str, kind: Kind, standing: Standing, now: datetime) -> None:
        self.sent = [*self._recently_sent(now), now]
        if id in self.watched:
            self.watched[id].note_told(kind, standing)

    def note_failure(self, id: str, standing: Standing, error: str, now: datetime) -> None:
        """A message that is given up is counted in the next summary, which never is."""
        waiting = self.waiting().get(id)
        if waiting is None:
            return
        waiting.note_failure(error, now)
        if now - waiting.since >= PATIENCE:
            self.failures.append(Failure(episode=id, **waiting.model_dump()))
            del self.failures[:-MOST_FAILURES_KEPT]
            self._leave_out(waiting.kind, id, now)
            self.watched[id].note_told(waiting.kind, standing)

    def note_summary(self, error: str | None, now: datetime) -> None:
        if error is None:
            self.summary, self.summarised = None, now
        elif self.summary:
            self.summary.note_failure(error, now)

    def forget(self, is_erased: Callable[[str], bool]) -> None:
        self.watched = {id: each for id, each in self.watched.items() if not is_erased(id)}
        self.failures = [each for each in self.failures if not is_erased(each.episode)]
        if self.summary:
            self.summary.episodes = [id for id in self.summary.episodes if not is_erased(id)]

    def _load(self, now: datetime) -> int:
        """What waits counts too, so that a target which comes back is not flooded."""
        return len(self._recently_sent(now)) + len(self.waiting())

    def _recently_sent(self, now: datetime) -> list[datetime]:
        return [time for time in self.sent if not _has_passed(WINDOW, time, now)]

    def _leave_out(self, kind: Kind, id: str | None, now: datetime, count: int = 1) -> None:
        self.summary = self.summary or Summary(since=now)
        self.summary.counts[kind] = self.summary.counts.get(kind, 0) + count
        named = self.summary.episodes
        if id is not None and id not in named and len(named) < MOST_NAMED:
            named.append(id)


def _has_passed(span: timedelta, since: datetime, now: datetime) -> bool:
    """A time that a wrong clock wrote holds nothing up."""
    return now - since >= span or is_from_the_future(since, now)
