"""Sends notifications in the background of a server.

Each route has its own thread, outbox and lease, so a dead target holds up no other, and of several
replicas one sends. Changes are read from the store's feed, so it does not matter who made them.
"""

import logging
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from casegraph.errors import CasegraphError
from casegraph.facade.parts import WiredParts
from casegraph.jobs.leases import JobState, Leases
from casegraph.memory import Memory
from casegraph.notifications import messages
from casegraph.notifications.news import News, news_of
from casegraph.notifications.outbox import FIRST_PAUSE, Outbox, Summary
from casegraph.notifications.storage import needs_renewal
from casegraph.notifications.target import Target
from casegraph.stores.store import Wanted

# All by judgement.
_TICK_SECONDS = 0.5
_SECONDS_TO_STOP = 10
"""For a message under way. One that is cut short would be sent again."""
_MOST_CHANGES = 500
"""Past this many, as in an import, it is quicker to look at each watched incident."""
_REVIEWS_AT_ONCE = 50
"""In one transaction. The first messages of a storm go out after the first of these."""

log = logging.getLogger("casegraph.notify")

_Edit = Callable[[Outbox], None]


class Notifier:
    """One route's messages."""

    def __init__(self, memory: Callable[[], Memory], target: Target) -> None:
        self._memory = memory
        self._target = target
        self._route = target.route
        self._is_subscribed = False
        self._cursor = 0
        """Ahead of the outbox's own when later changes did not concern it. That saves a write."""
        self._sender: _Sender | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="casegraph-notifier", daemon=True)

    def start(self) -> None:
        """Incidents that open once this has returned are queued, unless the store is down."""
        with suppress(CasegraphError):
            self._subscribe(self._memory().parts)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(_SECONDS_TO_STOP)

    def run_due(self) -> None:
        parts = self._memory().parts
        self._sender = self._sender or _Sender(parts, self._target, self._stopping)
        self._sender.use(parts)
        self._sender.record()
        now, head = parts.clock(), parts.store.head(self._route.tenant).seq
        outbox, queue = parts.outboxes.read(self._route)
        if not self._is_subscribed or needs_renewal(queue, now):
            self._subscribe(parts)
        changed = self._changed(parts, outbox, head)
        has_openings = bool(queue and (queue.ids or queue.overflow)) or outbox.unreviewed()
        has_work = changed or has_openings or outbox.due(now) or outbox.is_summary_due(now)
        if not has_work or self._sender.take_turn(changed, head):
            self._cursor = head

    def _run(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            try:
                self.run_due()
            except Exception as error:
                is_a_bug = not isinstance(error, CasegraphError)
                log.warning("Route %s is held up. %s", self._route.name, error, exc_info=is_a_bug)
                self._stopping.wait(FIRST_PAUSE.total_seconds())

    def _subscribe(self, parts: WiredParts) -> None:
        parts.outboxes.subscribe(self._route, parts.clock())
        self._is_subscribed = True

    def _changed(self, parts: WiredParts, outbox: Outbox, head: int) -> list[str]:
        """The watched incidents that may have changed since they were reviewed."""
        is_restored = self._cursor > head
        cursor = outbox.cursor if is_restored else max(outbox.cursor, self._cursor)
        if cursor >= head or not outbox.watched:
            return []
        page = parts.store.changes(self._route.tenant, cursor, _MOST_CHANGES)
        if page.more:
            return list(outbox.watched)
        watched = outbox.watched
        return [
            stored.id
            for stored in page.episodes
            if stored.id in watched and stored.stamp != watched[stored.id].stamp
        ]


@dataclass(frozen=True)
class _Look:
    """An incident as it was just read."""

    id: str
    stamp: int
    news: News | None
    is_confirmed: bool


class _Sender:
    """What a replica does for a route while it holds the lease."""

    def __init__(self, parts: WiredParts, target: Target, stopping: threading.Event) -> None:
        self._parts = parts
        self._target = target
        self._route = target.route
        self._unrecorded: _Edit | None = None
        """What became of a message, until the store has taken note."""
        self._stopping = stopping
        self._leases = Leases(parts.writer, parts.clock)
        self._job = f"notify/{target.route.name}"

    def use(self, parts: WiredParts) -> None:
        """A server may have let the tenant's memory go, and opened it again."""
        self._parts = parts

    def take_turn(self, changed: Collection[str], head: int) -> bool:
        """Review these incidents and the new ones, and send. False if another replica is at it."""
        leases, job = self._leases, self._job
        # The lease is still this replica's if the store was down when it was to be released.
        if not leases.acquire(job, self._parts.clock(), lambda _: True) and not leases.renew(job):
            return False
        try:
            with leases.renewing(job):
                is_complete = self._review(changed, head)
                self._send_due()
        finally:
            # While an outcome is unrecorded, whoever took the route next would send that again.
            if not self._unrecorded:
                leases.release(job, JobState())
        return is_complete

    def record(self) -> None:
        """Note what became of the last message, if the store was down then."""
        if self._unrecorded:
            self._update(self._unrecorded)
            self._unrecorded = None

    def _review(self, changed: Collection[str], head: int) -> bool:
        outbox = self._parts.outboxes.collect(self._route, self._parts.clock())
        ids = list(dict.fromkeys([*outbox.unreviewed(), *changed]))
        for start in range(0, len(ids), _REVIEWS_AT_ONCE):
            if start:
                self._send_due()
            if self._stopping.is_set():
                return False
            looks = [self._look(id) for id in ids[start : start + _REVIEWS_AT_ONCE]]
            is_last = start + _REVIEWS_AT_ONCE >= len(ids)
            self._update(partial(self._take_in, looks, cursor=head if is_last else 0))
        return True

    def _take_in(self, looks: Collection[_Look], outbox: Outbox, cursor: int = 0) -> None:
        now = self._parts.clock()
        for look in looks:
            if look.is_confirmed:
                outbox.note_confirmed(look.id, look.stamp, now)
                continue
            standing = look.news.standing if look.news else None
            outbox.review(look.id, standing, look.stamp, self._route.most_messages, now)
        outbox.cursor = max(outbox.cursor, cursor)

    def _send_due(self) -> None:
        """A failure ends the turn, so that new incidents are taken in between slow failures."""
        while not self._stopping.is_set():
            outbox, _ = self._parts.outboxes.read(self._route)
            now = self._parts.clock()
            due = outbox.due(now)
            if due:
                may_go_on = self._send_incident(due[0])
            elif outbox.summary and outbox.is_summary_due(now):
                may_go_on = self._send_summary(outbox.summary)
            else:
                return
            if not may_go_on:
                return

    def _send_incident(self, id: str) -> bool:
        look = self._look(id)
        waiting = self._update(partial(self._take_in, [look])).waiting().get(id)
        if waiting is None or look.news is None:
            return True
        kind, standing = waiting.kind, look.news.standing

        def note(error: str | None, outbox: Outbox) -> None:
            if error:
                outbox.note_failure(id, standing, error, self._parts.clock())
            else:
                outbox.note_sent(id, kind, standing, self._parts.clock())
            self._take_in([look], outbox)

        return self._send(messages.about_incident(kind, look.news, self._target.console), note)

    def _send_summary(self, summary: Summary) -> bool:
        named = list(filter(None, map(self._parts.writer.episode, summary.episodes)))
        message = messages.about_the_rest(summary, named, self._target.console)
        return self._send(message, lambda error, box: box.note_summary(error, self._parts.clock()))

    def _send(self, message: messages.Message, note: Callable[[str | None, Outbox], None]) -> bool:
        # This replica may have been paused for so long that another has taken over.
        if not self._leases.renew(self._job):
            return False
        error = self._target.send(message)
        if error:
            log.warning("A notification to the route %s failed. %s", self._route.name, error)
        self._unrecorded = partial(note, error)
        self.record()
        return error is None

    def _look(self, id: str) -> _Look:
        draft = self._parts.writer.read(Wanted([id]))
        stored = draft.snapshot.episodes.get(id)
        episode = draft.episode(id)
        news = news_of(episode, self._parts.diagnoser)
        is_confirmed = bool(stored and episode and episode.cause)
        return _Look(id, stored.stamp if stored else 0, news, is_confirmed)

    def _update(self, edit: _Edit) -> Outbox:
        return self._parts.outboxes.update(self._route, edit)
