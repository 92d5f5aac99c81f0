"""The one way to write: embed and read cold files outside the lock, then read, change and commit inside it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId, VectorSpace, read_embedder_id
from casegraph.errors import EmbedderMismatchError
from casegraph.index.tenant import Index
from casegraph.recording.draft import ColdFinds, Draft
from casegraph.stores.store import TIERS_KEY, Commit, EpisodeStore, Head, Snapshot, Wanted

T = TypeVar("T")
_EMBED_BATCH = 500
_NOTHING = ColdFinds()


class ColdLookup(Protocol):
    def find(self, wanted: Wanted, *, refresh: bool) -> ColdFinds:
        """By the manifest as it was last seen, or with `refresh` as it is now."""


class _MarkMovedError(Exception):
    """The tenant's embedder is not the one that was checked before the lock was taken."""


class _ManifestMovedError(Exception):
    """The cold tier is not as it was when it was searched."""


class Writer:
    def __init__(
        self, store: EpisodeStore, tenant: str, space: VectorSpace, index: Index, cold: ColdLookup
    ) -> None:
        self.store = store
        self.tenant = tenant
        self.space = space
        self.index = index
        self._cold = cold
        self._mark: EmbedderId | None = None

    def read(self, wanted: Wanted) -> Draft:
        """What both tiers hold. Only the lock can show that an episode is absent and not on its way between them."""
        hot = self.store.read(self.tenant, replace(wanted, entries=[*wanted.entries, TIERS_KEY]))
        if TIERS_KEY in hot.entries and not _all_hot(wanted, hot):
            return self.transact(wanted, lambda draft: draft)
        return Draft(hot, _NOTHING, {}, "")

    def write(self, wanted: Wanted, change: Callable[[Draft], T], texts: Sequence[str] = ()) -> T:
        """Apply `change`, which may run more than once. `texts` are those that it adds to episodes."""
        if not texts:
            return self.transact(wanted, change)
        wanted = replace(wanted, entries=[*wanted.entries, EMBEDDER_KEY])
        while True:
            vectors, mark = self.embed(texts)

            def guarded(draft: Draft, mark: EmbedderId | None = mark) -> T:
                if read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY)) != mark:
                    raise _MarkMovedError
                return change(draft)

            try:
                return self.transact(wanted, guarded, vectors, mark.fingerprint if mark else "")
            except _MarkMovedError:
                self._mark = None

    def embed(self, texts: Sequence[str]) -> tuple[dict[str, bytes], EmbedderId | None]:
        """Each text's vector, and the mark that a transaction must still find. The first text to come sets it."""
        distinct, vectors = list(dict.fromkeys(texts)), dict[str, bytes]()
        if not distinct:
            return {}, None
        mark = self._mark = self._mark or self.space.stored_mark()
        try:
            for start in range(0, len(distinct), _EMBED_BATCH):
                batch = distinct[start : start + _EMBED_BATCH]
                matrix = self.space.embed(batch, mark)
                vectors |= packed(batch, matrix)
                if mark is None:
                    mark = self._mark = self._claim(
                        self.space.new_mark(matrix.shape[1]), matrix.shape[1]
                    )
        except EmbedderMismatchError:
            self._mark = None
            raise
        return vectors, mark

    def transact(
        self,
        wanted: Wanted,
        change: Callable[[Draft], T],
        vectors: Mapping[str, bytes] | None = None,
        fingerprint: str = "",
        *,
        hot_only: bool = False,
    ) -> T:
        searches = not hot_only and bool(wanted.episodes or wanted.decisions)
        finds = self._cold.find(wanted, refresh=False) if searches else _NOTHING
        attempts: list[tuple[Head, Commit | None, T]] = []

        def attempt(hot: Snapshot) -> Commit | None:
            cold = _NOTHING if not searches or _all_hot(wanted, hot) else finds
            if (
                cold is finds
                and searches
                and not _all_hot(wanted, hot)
                and finds.stamp != _tiers_stamp(hot)
            ):
                raise _ManifestMovedError
            draft = Draft(hot, cold, vectors or {}, fingerprint)
            result = change(draft)
            cold.release(draft)
            attempts.append((hot.head, draft.commit(), result))
            return attempts[-1][1]

        while True:
            try:
                self.store.transact(
                    self.tenant, replace(wanted, entries=[*wanted.entries, TIERS_KEY]), attempt
                )
                break
            except _ManifestMovedError:
                finds = self._cold.find(wanted, refresh=True)
        before, commit, result = attempts[-1]
        if commit:
            self.index.committed(before, commit)
        return result

    def _claim(self, ours: EmbedderId, width: int) -> EmbedderId:
        """Make this embedder the tenant's. If another process was first, its embedder must prove to be the same."""

        def claim(draft: Draft) -> EmbedderId:
            if theirs := read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY)):
                return theirs
            draft.set(EMBEDDER_KEY, ours.model_dump_json())
            return ours

        mark = self.transact(Wanted(entries=[EMBEDDER_KEY]), claim)
        self.space.check(mark, width)
        return mark


def packed(texts: Sequence[str], matrix: NDArray[np.float32]) -> dict[str, bytes]:
    return {
        text: vector.tobytes()
        for text, vector in zip(texts, matrix.astype("<f4", copy=False), strict=True)
    }


def _all_hot(wanted: Wanted, hot: Snapshot) -> bool:
    return all(id in hot.episodes for id in wanted.episodes) and all(
        id in hot.decisions for id in wanted.decisions
    )


def _tiers_stamp(hot: Snapshot) -> int:
    return hot.entries[TIERS_KEY].stamp if TIERS_KEY in hot.entries else 0
