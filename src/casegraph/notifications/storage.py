"""A tenant's outboxes, each an entry in the hot store."""

from collections.abc import Callable
from datetime import datetime, timedelta

from casegraph.core.erasure import Erasure
from casegraph.notifications.outbox import Outbox
from casegraph.notify_settings import Route
from casegraph.recording.draft import Draft
from casegraph.recording.openings import OPENINGS_KEY, Openings, Queue, scene_keys
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted

_PREFIX = "notify/outbox/"
_RENEWAL_INTERVAL = timedelta(hours=1)
"""Of a route's queue. By judgement: a small share of the time in which it lapses."""


class Outboxes:
    part = "notifications"

    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def read(self, route: Route) -> tuple[Outbox, Queue | None]:
        """The queue is None until a server has taken the route up."""
        draft = self._writer.read(_wanted(route))
        return _outbox(draft, _key(route)), Openings.of(draft).queues.get(route.name)

    def subscribe(self, route: Route, now: datetime) -> None:
        """From here on, every process queues the openings in the route's scenes."""

        def change(draft: Draft) -> None:
            openings = Openings.of(draft)
            queue = openings.queues.setdefault(route.name, Queue(scenes=[], renewed=now))
            queue.scenes, queue.renewed = scene_keys(route.scenes), now
            openings.drop_lapsed(now)
            openings.store(draft)

        self._writer.write(_wanted(route), change)

    def collect(self, route: Route, now: datetime) -> Outbox:
        """Move the route's openings into its outbox."""

        def change(draft: Draft) -> Outbox:
            openings, outbox = Openings.of(draft), _outbox(draft, _key(route))
            queue = openings.queues.get(route.name)
            if queue:
                outbox.watch(queue.ids, queue.overflow, now)
                queue.ids, queue.overflow = [], 0
            openings.store(draft)
            _store(draft, _key(route), outbox)
            return outbox

        return self._writer.write(_wanted(route), change)

    def update(self, route: Route, edit: Callable[[Outbox], None]) -> Outbox:
        """`edit` gets the outbox as it is under the lock, so it cannot undo an erasure."""

        def change(draft: Draft) -> Outbox:
            outbox = _outbox(draft, _key(route))
            edit(outbox)
            _store(draft, _key(route), outbox)
            return outbox

        return self._writer.write(_wanted(route), change)

    def erase(self, erasure: Erasure) -> None:
        wanted = self._everything()
        if wanted.entries:
            self._writer.write(wanted, lambda draft: _purge(draft, erasure))

    def inspect(self, erasure: Erasure) -> list[str] | None:
        wanted = self._everything()
        if not wanted.entries:
            return None
        # A draft that was only read is never committed.
        trial = self._writer.read(wanted)
        _purge(trial, erasure)
        return ["The notifications' outbox names an erased episode."] if trial.commit() else []

    def _everything(self) -> Wanted:
        """Also of routes that are not in this process's settings, or in anybody's any more."""
        stored = self._writer.store.changes(self._writer.tenant, 0, 0).entries
        keys = [entry.key for entry in stored if entry.key.startswith((_PREFIX, OPENINGS_KEY))]
        return Wanted(entries=[OPENINGS_KEY, *keys] if keys else [])


def needs_renewal(queue: Queue | None, now: datetime) -> bool:
    return queue is None or abs(now - queue.renewed) >= _RENEWAL_INTERVAL


def _purge(draft: Draft, erasure: Erasure) -> None:
    is_total = erasure.kind == "tenant"
    openings = Openings.of(draft)
    for queue in openings.queues.values():
        queue.ids = [id for id in queue.ids if not erasure.covers_episode(id)]
        if is_total:
            queue.overflow = 0
    openings.store(draft)
    for key in draft.snapshot.entries:
        if key.startswith(_PREFIX):
            outbox = _outbox(draft, key)
            outbox.forget(erasure.covers_episode)
            if is_total:
                outbox.summary = None
            _store(draft, key, outbox)


def _key(route: Route) -> str:
    return _PREFIX + route.name


def _wanted(route: Route) -> Wanted:
    return Wanted(entries=[OPENINGS_KEY, _key(route)])


def _outbox(draft: Draft, key: str) -> Outbox:
    entry = draft.snapshot.entries.get(key)
    return Outbox.model_validate_json(entry.body) if entry else Outbox()


def _store(draft: Draft, key: str, outbox: Outbox) -> None:
    if outbox != _outbox(draft, key):
        draft.set(key, outbox.model_dump_json(exclude_defaults=True))
