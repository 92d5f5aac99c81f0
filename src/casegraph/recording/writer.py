"""The one way to write.

Embed and read cold files outside the lock, then read, change and commit inside it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from casegraph.embedding.text_vectors import embedded
from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId, VectorSpace, read_embedder_id
from casegraph.errors import EmbedderMismatchError
from casegraph.graph_model.models import Episode
from casegraph.index.tenant import Index
from casegraph.recording.draft import ColdFinds, Draft
from casegraph.stores.store import TIERS_KEY, Commit, EpisodeStore, Head, Snapshot, Wanted

T = TypeVar("T")
_NOTHING = ColdFinds()


class GivenVector(NamedTuple):
    data: bytes
    maker: str
    """The name of the embedder against which it was checked."""


class ColdLookup(Protocol):
    def find(self, wanted: Wanted, *, refresh: bool) -> ColdFinds:
        """By the manifest as it was last seen, or with `refresh` as it is now."""


class _EmbedderChangedError(Exception):
    """The tenant's embedder is not the one that was checked before the lock was taken."""


class _ManifestMovedError(Exception):
    """The cold tier is not as it was when it was searched."""


@dataclass(frozen=True)
class _Attempt(Generic[T]):
    head_before: Head
    commit: Commit | None
    result: T


class Writer:
    def __init__(
        self, store: EpisodeStore, tenant: str, space: VectorSpace, index: Index, cold: ColdLookup
    ) -> None:
        self.store = store
        self.tenant = tenant
        self.space = space
        self.index = index
        self._cold = cold
        self._embedder_id: EmbedderId | None = None

    def episode(self, id: str) -> Episode | None:
        return self.read(Wanted([id])).episode(id)

    def read(self, wanted: Wanted) -> Draft:
        """What both tiers hold."""
        hot = self.store.read(self.tenant, _also(wanted, TIERS_KEY))
        if TIERS_KEY in hot.entries and not _all_hot(wanted, hot):
            # Only the lock can show that an episode is absent, and not on its way between tiers.
            return self.transact(wanted, lambda draft: draft)
        return Draft(hot, _NOTHING, {}, "")

    def write(
        self,
        wanted: Wanted,
        change: Callable[[Draft], T],
        texts: Sequence[str] = (),
        given: Mapping[str, GivenVector] | None = None,
    ) -> T:
        """Apply `change`, which may run more than once. It adds `texts` to episodes."""
        if not texts:
            return self.transact(wanted, change)

        def guarded(embedder_id: EmbedderId | None, draft: Draft) -> T:
            if read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY)) != embedder_id:
                raise _EmbedderChangedError
            return change(draft)

        wanted = _also(wanted, EMBEDDER_KEY)
        while True:
            vectors, embedder_id = self.embed(texts, given)
            fingerprint = embedder_id.fingerprint if embedder_id else ""
            try:
                return self.transact(wanted, partial(guarded, embedder_id), vectors, fingerprint)
            except _EmbedderChangedError:
                self._embedder_id = None

    def embed(
        self, texts: Sequence[str], given: Mapping[str, GivenVector] | None = None
    ) -> tuple[dict[str, bytes], EmbedderId | None]:
        """Each text's vector, and the embedder that a transaction must still find.

        A tenant's first text makes this embedder the tenant's. A `given` vector of an embedder
        that `reembed` has since replaced is made again.
        """
        if not texts and not given:
            return {}, None
        embedder_id = self._embedder_id or self.space.stored_id()

        def embed(batch: list[str]) -> NDArray[np.float32]:
            nonlocal embedder_id
            matrix = self.space.embed(batch, embedder_id)
            if embedder_id is None:
                embedder_id = self._claim(width=matrix.shape[1])
                if embedder_id.name != self.space.embedder.name:
                    # Another process was first, with the same model at another precision.
                    return self.space.embed(batch, embedder_id)
            return matrix

        try:
            vectors: dict[str, bytes] = {}
            if given:
                width = np.frombuffer(next(iter(given.values())).data, "<f4").size
                embedder_id = embedder_id or self._claim(width)
                self.space.check(embedder_id, width)
                maker = self.space.embedder_for(embedder_id).name
                vectors = {text: each.data for text, each in given.items() if each.maker == maker}
            missing = [text for text in dict.fromkeys(texts) if text not in vectors]
            vectors.update(embedded(missing, embed))
        except EmbedderMismatchError:
            self._embedder_id = None
            raise
        self._embedder_id = embedder_id
        return vectors, embedder_id

    def transact(
        self,
        wanted: Wanted,
        change: Callable[[Draft], T],
        vectors: Mapping[str, bytes] | None = None,
        fingerprint: str = "",
        *,
        hot_only: bool = False,
    ) -> T:
        may_be_cold = not hot_only and bool(wanted.episodes or wanted.decisions)
        finds = self._cold.find(wanted, refresh=False) if may_be_cold else _NOTHING
        attempts: list[_Attempt[T]] = []

        def attempt(hot: Snapshot) -> Commit | None:
            needs_cold = may_be_cold and not _all_hot(wanted, hot)
            if needs_cold and finds.stamp != _tiers_stamp(hot):
                raise _ManifestMovedError
            cold = finds if needs_cold else _NOTHING
            draft = Draft(hot, cold, vectors or {}, fingerprint)
            result = change(draft)
            cold.release(draft)
            commit = draft.commit()
            attempts.append(_Attempt(hot.head, commit, result))
            return commit

        while True:
            try:
                self.store.transact(self.tenant, _also(wanted, TIERS_KEY), attempt)
                break
            except _ManifestMovedError:
                finds = self._cold.find(wanted, refresh=True)
        last = attempts[-1]
        if last.commit:
            self.index.committed(last.head_before, last.commit)
        return last.result

    def _claim(self, width: int) -> EmbedderId:
        """Make this embedder the tenant's. If another process was first, the two must agree."""
        ours = self.space.new_id(width)

        def claim(draft: Draft) -> EmbedderId:
            theirs = read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY))
            if theirs:
                return theirs
            draft.set(EMBEDDER_KEY, ours.model_dump_json())
            return ours

        claimed = self.transact(Wanted(entries=[EMBEDDER_KEY]), claim)
        self.space.check(claimed, width)
        return claimed


def _also(wanted: Wanted, entry: str) -> Wanted:
    return replace(wanted, entries=[*wanted.entries, entry])


def _all_hot(wanted: Wanted, hot: Snapshot) -> bool:
    has_episodes = all(id in hot.episodes for id in wanted.episodes)
    return has_episodes and all(id in hot.decisions for id in wanted.decisions)


def _tiers_stamp(hot: Snapshot) -> int:
    return hot.entries[TIERS_KEY].stamp if TIERS_KEY in hot.entries else 0
