"""How often an open episode's last diagnosis named the cause that was later confirmed."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from casegraph.audit.episode_notes import EpisodeNotes
from casegraph.core.keys import id_key, key_of
from casegraph.core.skew import MAX_SKEW
from casegraph.core.values import Clock
from casegraph.errors import StoreError
from casegraph.graph_model.curation import read_curation
from casegraph.index.tenant import View
from casegraph.stores.store import EpisodeStore

_WINDOW = timedelta(days=30)
"""How long a diagnosis counts. Chosen by judgement."""


class _Note(NamedTuple):
    cause: int
    """A hash of the episode's id and the cause that was named."""
    time: int


class Scorecard(EpisodeNotes):
    """It keeps a note of hashes for each episode, so any process may confirm the cause."""

    part = "scorecard"
    prefix = "diagnosed/"

    def __init__(self, store: EpisodeStore, tenant: str, clock: Clock) -> None:
        super().__init__(store, tenant)
        self._clock = clock

    def note(self, episode: str, cause: str | None) -> None:
        with suppress(StoreError):
            body = f"{key_of(episode, cause or '')} {self._clock().timestamp():.0f}"
            self._put(id_key(episode), body)

    def tally(self, view: View) -> Counter[bool]:
        """Of the episodes diagnosed lately and confirmed since, how many were named rightly."""
        named = {key: note.cause for key, note in self._notes().items() if self._is_recent(note)}
        counts: Counter[bool] = Counter()
        if not named:
            return counts
        curation = read_curation(view.entries)
        for scene in view.scenes:
            aliases = curation.aliases.get(scene.name, {})
            for listed in scene.find(list(named)):
                if listed.cause is None:
                    continue
                merged = [alias for alias, name in aliases.items() if name == listed.cause]
                right = [key_of(listed.id, wording) for wording in [listed.cause, *merged]]
                counts[named[listed.key] in right] += 1
        return counts

    def expire(self) -> None:
        self._drop([key for key, note in self._notes().items() if not self._is_recent(note)])

    def _is_recent(self, note: _Note) -> bool:
        age = self._clock().timestamp() - note.time
        return -MAX_SKEW.total_seconds() <= age < _WINDOW.total_seconds()

    def _notes(self) -> dict[int, _Note]:
        notes = {}
        for key, body in self._bodies().items():
            cause, time = body.split()
            notes[key] = _Note(int(cause), int(time))
        return notes
