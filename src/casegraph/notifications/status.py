"""What waits for a route and what has failed, for `doctor` and `notify status`."""

from datetime import datetime
from typing import Literal

from casegraph.core.validation import Model
from casegraph.notifications.outbox import Attempts, Kind
from casegraph.notifications.storage import Outboxes
from casegraph.notify_settings import Route
from casegraph.settings import Settings


class Unsent(Model):
    kind: Kind | Literal["summary"]
    episode: str | None = None
    state: Literal["waiting", "given up"] = "waiting"
    since: datetime | None = None
    """None for an opening that no server has collected yet."""
    tries: int = 0
    error: str | None = None


class RouteStatus(Model):
    name: str
    scenes: tuple[str, ...]
    is_served: bool
    """Whether a server has taken the route up. Until then nothing is queued for it."""
    last_sent: datetime | None
    left_out: int
    """How many messages the next summary stands for."""
    unsent: tuple[Unsent, ...]

    @property
    def waiting(self) -> list[Unsent]:
        return [each for each in self.unsent if each.state == "waiting"]

    @property
    def error(self) -> str | None:
        """Why a message that still waits has failed."""
        return next((each.error for each in self.waiting if each.error), None)


def routes_of(settings: Settings) -> list[Route]:
    return [route for route in settings.notify if route.tenant == settings.tenant]


def status_of(route: Route, outboxes: Outboxes) -> RouteStatus:
    outbox, queue = outboxes.read(route)
    unsent = [_unsent(each, each.kind, id) for id, each in outbox.waiting().items()]
    uncollected = [*outbox.unreviewed(), *(queue.ids if queue else ())]
    unsent += [Unsent(kind="opened", episode=id) for id in uncollected]
    left_out = queue.overflow if queue else 0
    if outbox.summary:
        unsent.append(_unsent(outbox.summary, "summary", None))
        left_out += sum(outbox.summary.counts.values())
    for failure in outbox.failures:
        given_up = _unsent(failure, failure.kind, failure.episode)
        unsent.append(given_up.model_copy(update={"state": "given up"}))
    return RouteStatus(
        name=route.name,
        scenes=route.scenes,
        is_served=queue is not None,
        last_sent=max(outbox.sent, default=None),
        left_out=left_out,
        unsent=tuple(unsent),
    )


def _unsent(attempts: Attempts, kind: Kind | Literal["summary"], episode: str | None) -> Unsent:
    return Unsent(
        kind=kind, episode=episode, since=attempts.since, tries=attempts.count, error=attempts.error
    )
