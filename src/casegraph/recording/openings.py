"""The incidents that have opened, queued for each route of notifications until it collects them.

An opening joins the queues in the transaction that stores it, so no crash parts the two. The queues
say which scenes they want, so the process that opens an incident needs no routes in its settings.
An import joins none, and that is what tells news from history.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from pydantic import BaseModel

from casegraph.core.keys import scene_key
from casegraph.core.names import name_key
from casegraph.core.values import Time
from casegraph.graph_model.models import Episode
from casegraph.recording.draft import Draft

OPENINGS_KEY = "notify/openings"

LAPSE = timedelta(days=7)
"""A queue that no server has renewed for this long is of a route that is gone. By judgement."""
MOST_QUEUED = 500
"""By judgement: every opening rewrites the entry, and no route sends nearly so many at once."""


class Queue(BaseModel):
    scenes: list[int]
    """From `scene_keys`. With none, it wants every scene."""
    renewed: Time
    ids: list[str] = []
    overflow: int = 0
    """How many more opened while it was full."""


class Openings(BaseModel):
    queues: dict[str, Queue] = {}
    """By the route's name."""

    @classmethod
    def of(cls, draft: Draft) -> "Openings":
        entry = draft.snapshot.entries.get(OPENINGS_KEY)
        return cls.model_validate_json(entry.body) if entry else cls()

    def store(self, draft: Draft) -> None:
        if self != Openings.of(draft):
            draft.set(OPENINGS_KEY, self.model_dump_json(exclude_defaults=True))

    def drop_lapsed(self, now: datetime) -> None:
        queues = self.queues.items()
        self.queues = {name: queue for name, queue in queues if now - queue.renewed < LAPSE}


def scene_keys(scenes: Iterable[str]) -> list[int]:
    return sorted({scene_key(name_key(scene)) for scene in scenes})


def announce(draft: Draft, opened: Iterable[Episode], now: datetime) -> None:
    """Queue these new episodes. The draft must have wanted `OPENINGS_KEY`."""
    openings = Openings.of(draft)
    for episode in opened:
        (scene,) = scene_keys([episode.scene])
        for queue in openings.queues.values():
            is_wanted = not queue.scenes or scene in queue.scenes
            if not is_wanted or now - queue.renewed >= LAPSE:
                continue
            if len(queue.ids) < MOST_QUEUED:
                queue.ids.append(episode.id)
            else:
                queue.overflow += 1
    openings.store(draft)
