"""One transaction's view of a tenant, and the changes that it will commit."""

import secrets
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from casegraph.errors import ConflictError
from casegraph.graph_model.curation import Curation, read_curation
from casegraph.graph_model.models import Episode
from casegraph.stores.store import (
    Commit,
    Entry,
    EpisodeWrite,
    Head,
    NewEpisode,
    Snapshot,
    StoredEpisode,
)


@dataclass(frozen=True)
class ColdFinds:
    """What the cold tier held of the wanted items, while the manifest's pointer had this stamp."""

    stamp: int = 0
    episodes: Mapping[str, StoredEpisode] = field(default_factory=dict)
    decisions: Mapping[str, str] = field(default_factory=dict)
    erased: Collection[str] = ()
    entries: Mapping[str, Entry] = field(default_factory=dict)
    release: Callable[["Draft"], None] = lambda draft: None
    """Marks dead the cold copies of the episodes that a draft has written or removed."""


class Draft:
    """Each episode is written or removed at most once, and it and each changed entry must be among those wanted."""

    def __init__(
        self, hot: Snapshot, cold: ColdFinds, vectors: Mapping[str, bytes], fingerprint: str
    ) -> None:
        self.snapshot = Snapshot(
            hot.head,
            {**cold.episodes, **hot.episodes},
            {**cold.decisions, **hot.decisions},
            {**cold.entries, **hot.entries},
        )
        self.cold = cold.episodes.keys() - hot.episodes.keys()
        self.erased = cold.erased
        self.left_cold: set[str] = set()
        self._vectors = vectors
        self._fingerprint = fingerprint
        self._head = hot.head
        self._read: dict[str, Episode] = {}
        self._holders = dict(self.snapshot.decisions)
        self._episodes: list[EpisodeWrite] = []
        self._entries: dict[str, Entry] = {}
        self._removed: list[Episode] = []
        self._unset: list[str] = []

    @property
    def curation(self) -> Curation:
        return read_curation(self.snapshot.entries)

    def episode(self, id: str) -> Episode | None:
        if id not in self._read and id in self.snapshot.episodes:
            self._read[id] = self.snapshot.episodes[id].episode()
        return self._read.get(id)

    def put(self, episode: Episode, *, force: bool = False, reembedded: bool = False) -> None:
        """Write an episode to the hot store. One that is unchanged is left where it is, unless `force` is set."""
        old, before = self.snapshot.episodes.get(episode.id), self.episode(episode.id)
        if episode is before and not (force or reembedded):
            return
        if episode.id in self.erased:
            raise ConflictError(
                f"Episode {episode.id!r} was erased, and its id cannot be used again."
            )
        for decision in episode.decisions[1:]:
            if (holder := self._holders.setdefault(decision.id, episode.id)) != episode.id:
                raise ConflictError(
                    f"Decision {decision.id!r} already belongs to episode {holder!r}. Use another id."
                )
        if old and before and before.texts == episode.texts and not reembedded:
            fingerprint, vectors = old.embedder, old.vectors
        else:
            kept = {} if reembedded or not (old and before) else _by_text(before, old.vectors)
            fingerprint = self._fingerprint or (old.embedder if old else "")
            vectors = b"".join(
                kept[text] if text in kept else self._vectors[text] for text in episode.texts
            )
        seq, stamp = self._next(old.stamp if old else 0)
        stored = StoredEpisode(
            episode.id, episode.scene, seq, stamp, fingerprint, episode.to_record(), vectors
        )
        if episode.id in self.cold:
            self.left_cold.add(episode.id)
        self._episodes.append(
            EpisodeWrite(stored, episode, None if episode.id in self.cold else before)
        )

    def add(self, new: NewEpisode) -> None:
        """As `put`, for an episode that has only its opening, and whose id is neither held nor erased."""
        vectors = b"".join([self._vectors[text] for text in new.texts])
        stored = StoredEpisode(
            new.id, new.scene, *self._next(0), self._fingerprint, new.record, vectors
        )
        self._episodes.append(EpisodeWrite(stored, None, None))

    def remove(self, id: str) -> None:
        """The same transaction must record a cold file or a tombstone, by which other processes learn of it."""
        if id in self.cold:
            self.left_cold.add(id)
        elif episode := self.episode(id):
            self._removed.append(episode)
            self._drop(self.snapshot.episodes[id].stamp)

    def set(self, key: str, body: str) -> None:
        old = self._entries.get(key) or self.snapshot.entries.get(key)
        self._entries[key] = Entry(key, *self._next(old.stamp if old else 0), body)

    def unset(self, *keys: str) -> None:
        """Other processes find this out only from the digest, and rebuild their index."""
        for key in self.snapshot.entries.keys() & set(keys):
            self._unset.append(key)
            self._drop(self.snapshot.entries[key].stamp)

    def commit(self) -> Commit | None:
        if self._head == self.snapshot.head:
            return None
        return Commit(
            self._head, self._episodes, [*self._entries.values()], self._removed, self._unset
        )

    def _next(self, replaced: int) -> tuple[int, int]:
        stamp = secrets.randbits(63)
        self._drop(replaced ^ stamp)
        return self._head.seq, stamp

    def _drop(self, stamp: int) -> None:
        self._head = Head(self._head.seq + 1, self._head.digest ^ stamp)


def _by_text(episode: Episode, vectors: bytes) -> dict[str, bytes]:
    size = len(vectors) // max(len(episode.texts), 1)
    return {text: vectors[at * size : (at + 1) * size] for at, text in enumerate(episode.texts)}
