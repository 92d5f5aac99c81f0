"""The one way to write: embed outside the lock, then read, change and commit inside it."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from casegraph.errors import ConflictError, EmbedderMismatchError
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.models import Episode
from casegraph.graph_model.store import Commit, Entry, EpisodeStore, EpisodeWrite, Head, Snapshot, StoredEpisode, Wanted
from casegraph.recall.index import Index
from casegraph.recall.vector_space import EMBEDDER_KEY, Mark, VectorSpace, read_mark

T = TypeVar("T")


class Draft:
    """One transaction's view of the tenant, and the changes that it will commit."""

    def __init__(self, snapshot: Snapshot, vectors: Mapping[str, bytes], fingerprint: str) -> None:
        self.snapshot = snapshot
        self._vectors = vectors
        self._fingerprint = fingerprint
        self._head = snapshot.head
        self._read: dict[str, Episode] = {}
        self._holders = dict(snapshot.decisions)
        self._episodes: list[EpisodeWrite] = []
        self._entries: list[Entry] = []

    @property
    def curation(self) -> Curation:
        """Its entry must be among those wanted."""
        return read_curation(self.snapshot.entries)

    def episode(self, id: str) -> Episode | None:
        if id not in self._read and id in self.snapshot.episodes:
            self._read[id] = self.snapshot.episodes[id].episode()
        return self._read.get(id)

    def put(self, episode: Episode, *, reembedded: bool = False) -> None:
        """Write an episode, once in a transaction. It and its new decisions must be among those wanted."""
        old, before = self.snapshot.episodes.get(episode.id), self.episode(episode.id)
        if episode is before and not reembedded:
            return
        for decision in episode.decisions[1:]:
            if (holder := self._holders.setdefault(decision.id, episode.id)) != episode.id:
                raise ConflictError(f"Decision {decision.id!r} already belongs to episode {holder!r}. Use another id.")
        if old and before and before.texts == episode.texts and not reembedded:
            fingerprint, vectors = old.embedder, old.vectors
        else:
            kept = {} if reembedded or not (old and before) else _by_text(before, old.vectors)
            fingerprint = self._fingerprint or (old.embedder if old else "")
            vectors = b"".join(kept[text] if text in kept else self._vectors[text] for text in episode.texts)
        seq, stamp = self._next(old.stamp if old else 0)
        stored = StoredEpisode(episode.id, episode.scene, seq, stamp, fingerprint, episode.to_record(), vectors)
        self._episodes.append(EpisodeWrite(stored, episode, before))

    def set(self, key: str, body: str) -> None:
        """Write an entry, once in a transaction. It must be among those wanted."""
        old = self.snapshot.entries.get(key)
        self._entries.append(Entry(key, *self._next(old.stamp if old else 0), body))

    def commit(self) -> Commit | None:
        return Commit(self._head, self._episodes, self._entries) if self._head != self.snapshot.head else None

    def _next(self, replaced: int) -> tuple[int, int]:
        stamp = secrets.randbits(63)
        self._head = Head(self._head.seq + 1, self._head.digest ^ replaced ^ stamp)
        return self._head.seq, stamp


class _MarkMovedError(Exception):
    """The tenant's embedder is not the one that was checked before the lock was taken."""


class Writer:
    def __init__(self, store: EpisodeStore, tenant: str, space: VectorSpace, index: Index) -> None:
        self.store = store
        self.tenant = tenant
        self.space = space
        self._index = index
        self._mark: Mark | None = None

    def write(self, wanted: Wanted, change: Callable[[Draft], T], texts: Sequence[str] = ()) -> T:
        """Apply `change`, which may run more than once. `texts` are those that it adds to episodes."""
        if not texts:
            return self.transact(wanted, change, {}, "")
        wanted = replace(wanted, entries=[*wanted.entries, EMBEDDER_KEY])
        distinct = list(dict.fromkeys(texts))
        while True:
            mark = self._mark = self._mark or self.space.stored_mark()
            try:
                return self._write_embedded(wanted, change, distinct, mark)
            except _MarkMovedError:
                self._mark = None
            except EmbedderMismatchError:
                self._mark = None
                raise

    def transact(
        self, wanted: Wanted, change: Callable[[Draft], T], vectors: Mapping[str, bytes], fingerprint: str
    ) -> T:
        attempts: list[tuple[Head, Commit | None, T]] = []

        def attempt(snapshot: Snapshot) -> Commit | None:
            draft = Draft(snapshot, vectors, fingerprint)
            result = change(draft)
            attempts.append((snapshot.head, draft.commit(), result))
            return attempts[-1][1]

        self.store.transact(self.tenant, wanted, attempt)
        before, commit, result = attempts[-1]
        if commit:
            self._index.committed(before, commit)
        return result

    def _write_embedded(self, wanted: Wanted, change: Callable[[Draft], T], texts: list[str], mark: Mark | None) -> T:
        matrix = self.space.embed(texts, mark)
        used = mark or self.space.new_mark(matrix.shape[1])

        def guarded(draft: Draft) -> T:
            if read_mark(draft.snapshot.entries.get(EMBEDDER_KEY)) != mark:
                raise _MarkMovedError
            if mark is None:
                draft.set(EMBEDDER_KEY, used.model_dump_json())
            return change(draft)

        return self.transact(wanted, guarded, packed(texts, matrix), used.fingerprint)


def packed(texts: Sequence[str], matrix: NDArray[np.float32]) -> dict[str, bytes]:
    return {text: vector.tobytes() for text, vector in zip(texts, matrix.astype("<f4", copy=False), strict=True)}


def _by_text(episode: Episode, vectors: bytes) -> dict[str, bytes]:
    size = len(vectors) // max(len(episode.texts), 1)
    return {text: vectors[at * size : (at + 1) * size] for at, text in enumerate(episode.texts)}
