"""One scene's hot episodes at one moment."""

import operator
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from casegraph.core.erasure import among
from casegraph.core.keys import id_key
from casegraph.core.lazy import lazy_property
from casegraph.core.postings import Longs
from casegraph.index.part import Part
from casegraph.index.segment import build_segment, by_embedder
from casegraph.stores.store import StoredEpisode

_MOST_REBUILT_BYTES = 100_000
"""Of records: some 64 ordinary episodes, or 10 ms. Only a checkpoint joins larger parts."""


class HotScene:
    """Immutable. Episodes that were written since it was last searched wait in `pending`."""

    def __init__(
        self, parts: Sequence[Part] = (), pending: Mapping[str, StoredEpisode] | None = None
    ) -> None:
        self.parts = tuple(part for part in parts if part.count)
        self.pending = pending or {}
        self._lock = threading.Lock()
        self._indexed: HotScene | None = None

    def __len__(self) -> int:
        return len(self.pending) + sum(part.count for part in self.parts)

    @lazy_property
    def digest(self) -> int:
        stamps = [stored.stamp for stored in self.pending.values()]
        return reduce(operator.xor, [*stamps, *(part.digest for part in self.parts)], 0)

    def indexed(self) -> "HotScene":
        """The same episodes, all in parts. Only questions about this scene wait for that."""
        if not self.pending:
            return self
        with self._lock:
            if self._indexed is None:
                self._indexed = HotScene(_with_new_parts(self.parts, self.pending.values()))
            return self._indexed

    def with_written(self, episodes: Sequence[StoredEpisode]) -> "HotScene":
        latest = self if self._indexed is None else self._indexed
        keys = [id_key(stored.id) for stored in episodes]
        parts = [part.without(part.positions(keys)) for part in latest.parts]
        return HotScene(parts, {**latest.pending, **{stored.id: stored for stored in episodes}})

    def retaining(self, seqs: Longs) -> "HotScene":
        """With only the episodes whose sequence numbers are among these, which are sorted."""
        latest = self if self._indexed is None else self._indexed
        parts = [
            part.without(np.flatnonzero(part.alive & ~among(part.segment.catalog.seq, seqs)))
            for part in latest.parts
        ]
        waiting = list(latest.pending.values())
        kept = among([stored.seq for stored in waiting], seqs)
        pending = {stored.id: stored for stored, stays in zip(waiting, kept, strict=True) if stays}
        return HotScene(parts, pending)

    def seqs(self) -> Longs:
        waiting = np.array([stored.seq for stored in self.pending.values()], np.int64)
        return np.concatenate([waiting, *(p.segment.catalog.seq[p.alive] for p in self.parts)])


def _with_new_parts(parts: Sequence[Part], episodes: Iterable[StoredEpisode]) -> list[Part]:
    """A part is rebuilt with the new episodes when they have come to outnumber it, as digits carry
    in a binary counter. So parts stay few, and each episode is indexed only a few times."""
    kept, fresh = list(parts), list(episodes)
    while kept and kept[-1].count <= len(fresh):
        if kept[-1].segment.record_bytes > _MOST_REBUILT_BYTES:
            break
        fresh += kept.pop().current_episodes()
    return kept + [Part.whole(build_segment(group)) for group in by_embedder(fresh)]
