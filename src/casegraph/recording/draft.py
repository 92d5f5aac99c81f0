"""One transaction's view of a tenant, and the changes that it will commit."""

import secrets
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from casegraph.core.passages import vectors_by_text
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

_STAMP_BITS = 63
"""So that a stamp, and the digest of all stamps, fits a store's signed 64-bit integer."""


@dataclass(frozen=True)
class ColdFinds:
    """What the cold tier held of the wanted items, while its manifest had this stamp."""

    stamp: int = 0
    episodes: Mapping[str, StoredEpisode] = field(default_factory=dict)
    decisions: Mapping[str, str] = field(default_factory=dict)
    erased: Collection[str] = ()
    entries: Mapping[str, Entry] = field(default_factory=dict)
    release: Callable[["Draft"], None] = lambda draft: None
    """Marks dead the cold copies of the episodes that a draft has written or removed."""


class Draft:
    """Each episode is written or removed at most once.

    It, and each entry that is changed, must be among those that the transaction wanted.
    """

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
        """The ids of the episodes that only the cold tier holds."""
        self.erased = cold.erased
        self.left_cold: set[str] = set()
        """Those of `cold` that this draft has written or removed."""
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
        """Write an episode to the hot store. An unchanged one stays where it is, unless forced."""
        before = self.episode(episode.id)
        if episode is before and not (force or reembedded):
            return
        if episode.id in self.erased:
            raise ConflictError(
                f"Episode {episode.id!r} was erased, and its id cannot be used again."
            )
        self._claim_decision_ids(episode)
        old = self.snapshot.episodes.get(episode.id)
        fingerprint, vectors = self._embedding(episode, reembedded)
        seq, stamp = self._next_change(replaced=old.stamp if old else 0)
        stored = StoredEpisode(
            episode.id, episode.scene, seq, stamp, fingerprint, episode.to_record(), vectors
        )
        is_cold = episode.id in self.cold
        if is_cold:
            self.left_cold.add(episode.id)
        self._episodes.append(EpisodeWrite(stored, episode, None if is_cold else before))

    def add(self, new: NewEpisode) -> None:
        """As `put`, for an episode with only its opening, whose id is neither held nor erased."""
        vectors = b"".join([self._vectors[text] for text in new.texts])
        seq, stamp = self._next_change(replaced=0)
        stored = StoredEpisode(
            new.id, new.scene, seq, stamp, self._fingerprint, new.record, vectors
        )
        self._episodes.append(EpisodeWrite(stored, None, None))

    def remove(self, id: str) -> None:
        """The transaction must also record a cold file or a tombstone, to tell other processes."""
        if id in self.cold:
            self.left_cold.add(id)
            return
        episode = self.episode(id)
        if episode:
            self._removed.append(episode)
            self._advance_head(self.snapshot.episodes[id].stamp)

    def set(self, key: str, body: str) -> None:
        old = self._entries.get(key) or self.snapshot.entries.get(key)
        seq, stamp = self._next_change(replaced=old.stamp if old else 0)
        self._entries[key] = Entry(key, seq, stamp, body)

    def unset(self, *keys: str) -> None:
        """Other processes find this out only from the digest, and rebuild their index."""
        for key in self.snapshot.entries.keys() & set(keys):
            self._unset.append(key)
            self._advance_head(self.snapshot.entries[key].stamp)

    def commit(self) -> Commit | None:
        if self._head == self.snapshot.head:
            return None
        return Commit(
            self._head, self._episodes, [*self._entries.values()], self._removed, self._unset
        )

    def _claim_decision_ids(self, episode: Episode) -> None:
        for decision in episode.decisions[1:]:
            holder = self._holders.setdefault(decision.id, episode.id)
            if holder != episode.id:
                raise ConflictError(
                    f"Decision {decision.id!r} already belongs to episode {holder!r}. "
                    "Use another id."
                )

    def _embedding(self, episode: Episode, reembedded: bool) -> tuple[str, bytes]:
        """The embedder's fingerprint and the vectors. A stored text keeps its vector."""
        old = self.snapshot.episodes.get(episode.id)
        before = self.episode(episode.id)
        kept = {}
        if old and before and not reembedded:
            if before.texts == episode.texts:
                return old.embedder, old.vectors
            by_text = vectors_by_text(before.texts, old.vectors, old.embedder)
            kept = dict(zip(before.texts, by_text, strict=True))
        vectors = [kept[text] if text in kept else self._vectors[text] for text in episode.texts]
        return self._fingerprint or (old.embedder if old else ""), b"".join(vectors)

    def _next_change(self, replaced: int) -> tuple[int, int]:
        """The sequence number and stamp of an item that replaces one with this stamp, or 0."""
        stamp = secrets.randbits(_STAMP_BITS)
        self._advance_head(replaced ^ stamp)
        return self._head.seq, stamp

    def _advance_head(self, stamp: int) -> None:
        """The digest is the XOR of all stamps, so this puts a stamp in or takes it out."""
        self._head = Head(self._head.seq + 1, self._head.digest ^ stamp)
