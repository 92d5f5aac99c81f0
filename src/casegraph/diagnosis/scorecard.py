"""How often an open episode's last diagnosis named the cause that was later confirmed."""

from collections import Counter
from contextlib import suppress

import numpy as np

from casegraph.errors import StoreError
from casegraph.graph_model.curation import read_curation
from casegraph.graph_model.store import EpisodeStore
from casegraph.graph_model.values import Clock
from casegraph.recall.index import View
from casegraph.recall.postings import Longs
from casegraph.recall.terms import id_key, key_of

_PREFIX = "diagnosed/"
_WINDOW = 30 * 86_400


class Scorecard:
    """It keeps a note of hashes for each episode, so it counts whichever process confirms the cause."""

    def __init__(self, store: EpisodeStore, tenant: str, clock: Clock) -> None:
        self._store, self._tenant, self._clock = store, tenant, clock

    def note(self, episode: str, cause: str | None) -> None:
        with suppress(StoreError):
            body = f"{key_of(episode, cause or '')} {self._clock().timestamp():.0f}"
            self._store.put_note(self._tenant, f"{_PREFIX}{id_key(episode)}", body)

    def tally(self, view: View) -> Counter[bool]:
        """Of the episodes diagnosed in the last 30 days and confirmed since, how many were named rightly."""
        named = {key: cause for key, (cause, time) in self._notes().items() if time > self._oldest()}
        counts: Counter[bool] = Counter()
        for scene in view.scenes if named else ():
            aliases = read_curation(view.entries).aliases.get(scene.name, {})
            for part in scene.parts:
                catalog = part.segment.catalog
                for at in np.flatnonzero(part.confirmed & np.isin(catalog.shuffle, list(named))).tolist():
                    id, cause = catalog.ids[at], catalog.causes[catalog.cause[at]]
                    wordings = [cause, *(alias for alias, name in aliases.items() if name == cause)]
                    counts[named[id_key(id)] in [key_of(id, wording) for wording in wordings]] += 1
        return counts

    def drop(self, erased: Longs | None = None) -> None:
        """The notes that are too old, and those of these episodes."""
        gone = set(() if erased is None else erased.tolist())
        keys = [key for key, (_, time) in self._notes().items() if key in gone or time <= self._oldest()]
        if keys:
            self._store.drop_notes(self._tenant, [f"{_PREFIX}{key}" for key in keys])

    def _oldest(self) -> float:
        return self._clock().timestamp() - _WINDOW

    def _notes(self) -> dict[int, tuple[int, ...]]:
        notes = self._store.notes(self._tenant, _PREFIX).items()
        return {int(key.removeprefix(_PREFIX)): tuple(map(int, body.split())) for key, body in notes}
