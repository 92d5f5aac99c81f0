"""Who deleted, renamed, exported or merged what, and when. Each record is an entry."""

import uuid
from collections.abc import Callable
from typing import Literal

from casegraph.core.validation import Model
from casegraph.core.values import Clock, Time
from casegraph.recording.writer import Writer
from casegraph.stores.store import Wanted

CHANGE_PREFIX = "change/"

ChangeKind = Literal[
    "delete episode",
    "delete scene",
    "delete fact",
    "rename scene",
    "rename condition",
    "export owner",
    "merge owner",
]


class Change(Model):
    """One thing that a curator did. If `finished` is None, the same call finishes it."""

    id: str
    kind: ChangeKind
    subject: str | None
    """The id, the owner or the old name. None once an erasure has taken it."""
    to: str | None = None
    """The new name."""
    scene: str | None = None
    """The scene of a renamed condition."""
    by: str
    started: Time
    finished: Time | None = None
    episodes: int = 0
    facts: int = 0

    @property
    def key(self) -> str:
        return CHANGE_PREFIX + self.id


class ChangeLog:
    def __init__(self, writer: Writer, clock: Clock, actor: Callable[[], str]) -> None:
        self._writer = writer
        self._clock = clock
        self._actor = actor

    def all(self) -> list[Change]:
        """In the order in which they were begun."""
        entries = self._writer.store.changes(self._writer.tenant, 0, 0).entries
        bodies = [entry.body for entry in entries if entry.key.startswith(CHANGE_PREFIX)]
        return sorted(map(Change.model_validate_json, bodies), key=lambda change: change.started)

    def unfinished(
        self, kind: ChangeKind, subject: str, to: str | None = None, scene: str | None = None
    ) -> Change | None:
        for change in self.all():
            same = (change.kind, change.subject, change.to, change.scene)
            if change.finished is None and same == (kind, subject, to, scene):
                return change
        return None

    def begin(
        self, kind: ChangeKind, subject: str, to: str | None = None, scene: str | None = None
    ) -> Change:
        """A new record, or that of the same change if it was interrupted."""
        interrupted = self.unfinished(kind, subject, to, scene)
        if interrupted:
            return interrupted
        change = Change(
            id=uuid.uuid4().hex,
            kind=kind,
            subject=subject,
            to=to,
            scene=scene,
            by=self._actor(),
            started=self._clock(),
        )
        return self.save(change)

    def finish(self, change: Change, *, episodes: int = 0, facts: int = 0) -> Change:
        outcome = {"finished": self._clock(), "episodes": episodes, "facts": facts}
        return self.save(change.model_copy(update=outcome))

    def save(self, change: Change) -> Change:
        body = change.model_dump_json()
        self._writer.write(Wanted(entries=[change.key]), lambda draft: draft.set(change.key, body))
        return change
