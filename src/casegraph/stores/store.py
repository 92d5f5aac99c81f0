"""What a hot store must do. Stores hold the truth; they neither rank nor decide."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from casegraph.errors import StoreError
from casegraph.graph_model.models import Episode

STORE_FORMAT = 2
"""In format 2 a record stores only what each step adds.

Records of format 1 are read as they are, so an older store is only stamped again.
"""
BATCH_BYTES = 16_000_000
"""The records and vectors of one page or transaction. A 1 GB heap has room for several."""
PAGE_EPISODES = 2000
"""Beyond this the round trip no longer counts, and writers wait for the page."""
TIERS_KEY = "tiers"
"""The entry that is rewritten with every change to the cold manifest or to the tombstones."""


class TooLargeError(StoreError):
    """Too much for one call, which changed nothing. `paging.in_batches` then asks for less."""


class OutOfMemoryError(StoreError):
    """The server had no room for a call, which changed nothing. A smaller one may fit.

    Unlike `TooLargeError`, it tells nothing about the episodes that the call named.
    """


def check_batch(episodes: int, size: int) -> None:
    """One episode may be of any size."""
    if episodes > 1 and size > BATCH_BYTES:
        raise TooLargeError(
            f"These episodes take more than the {BATCH_BYTES / 1e6:g} MB of one call. Name fewer."
        )


class Head(NamedTuple):
    """A tenant's counter. `digest` is the XOR of the stamps of everything that the tenant holds.

    A reader that has applied every change arrives at the same digest. One that does not is looking
    at another history, such as a restored backup, and must start again.
    """

    seq: int = 0
    digest: int = 0


class StoredEpisode(NamedTuple):
    id: str
    scene: str
    seq: int
    stamp: int
    embedder: str
    """The fingerprint of the embedder that made `vectors`."""
    record: bytes
    vectors: bytes
    """One little-endian float32 vector for each of the episode's texts."""

    @property
    def size(self) -> int:
        return len(self.record) + len(self.vectors)

    def episode(self) -> Episode:
        return Episode.from_record(self.record)


class NewEpisode(NamedTuple):
    """A record, with all that must be known to add it without parsing it."""

    id: str
    scene: str
    year: int
    month: int
    cause: str | None
    texts: tuple[str, ...]
    later_decisions: tuple[str, ...]
    record: bytes

    @classmethod
    def of(cls, episode: Episode) -> "NewEpisode":
        return cls(
            id=episode.id,
            scene=episode.scene,
            year=episode.time.year,
            month=episode.time.month,
            cause=episode.cause,
            texts=tuple(episode.texts),
            later_decisions=tuple([decision.id for decision in episode.decisions[1:]]),
            record=episode.to_record(),
        )


class Entry(NamedTuple):
    """A small JSON document that a tenant's processes share, such as the choice of embedder."""

    key: str
    seq: int
    stamp: int
    body: str


@dataclass(frozen=True)
class Wanted:
    """What to read. `decisions`, openings excepted, also brings the episodes that hold them."""

    episodes: Sequence[str] = ()
    decisions: Sequence[str] = ()
    entries: Sequence[str] = ()

    @property
    def is_batch(self) -> bool:
        """A batch may read and write `BATCH_BYTES`, and gets the bulk timeout."""
        return len(self.episodes) > 1


@dataclass(frozen=True)
class Snapshot:
    head: Head
    episodes: Mapping[str, StoredEpisode] = field(default_factory=dict)
    decisions: Mapping[str, str] = field(default_factory=dict)
    """Decision id to episode id."""
    entries: Mapping[str, Entry] = field(default_factory=dict)


class EpisodeWrite(NamedTuple):
    stored: StoredEpisode
    after: Episode | None
    """None for a new episode that has only its opening. A store may parse the record instead."""
    before: Episode | None


@dataclass(frozen=True)
class Commit:
    head: Head
    episodes: Sequence[EpisodeWrite] = ()
    entries: Sequence[Entry] = ()
    removed: Sequence[Episode] = ()
    unset: Sequence[str] = ()

    @property
    def size(self) -> int:
        return sum(write.stored.size for write in self.episodes)


@dataclass(frozen=True)
class Changes:
    head: Head
    episodes: Sequence[StoredEpisode]
    entries: Sequence[Entry]
    more: bool
    """Whether later episodes were left for another page. A short page does not mean the end."""


class EpisodeStore(Protocol):
    """Safe to share between threads. No call shows or changes anything of another tenant.

    `read` and `transact` raise `TooLargeError` for a batch that is too large. Any call may raise
    `OutOfMemoryError`.
    """

    def head(self, tenant: str) -> Head:
        """The counter, with every acknowledged write in it."""

    def read(self, tenant: str, wanted: Wanted) -> Snapshot:
        """Each wanted item that exists, whole, without taking the lock."""

    def changes(self, tenant: str, after: int, limit: int) -> Changes:
        """As of one head: the first episodes with `seq` above `after`, and all such entries.

        The page ends after `limit` episodes, or with the one that brings it to `BATCH_BYTES`.
        """

    def transact(
        self, tenant: str, wanted: Wanted, change: Callable[[Snapshot], Commit | None]
    ) -> None:
        """Lock the tenant's counter, read, and apply what `change` returns: durably, all or none.

        `change` may be called again after a passing fault, so it must have no outside effect.
        """

    def sequence_numbers(self, tenant: str) -> list[int]:
        """Those of all episodes and entries, in any order. Whatever stays meanwhile is in it."""

    def put_note(self, tenant: str, key: str, body: str) -> None:
        """Notes are outside the counter: they take no tenant's lock, and no index follows them."""

    def notes(self, tenant: str, prefix: str) -> dict[str, str]: ...

    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None: ...

    def tenants(self) -> list[str]: ...

    def audit(self, tenant: str) -> list[str]:
        """What is wrong with the store's own structures."""

    def scrub(self) -> None:
        """Leave no deleted content in the files, as far as the store lets a client see to that."""

    def describe(self) -> str:
        """The kind, version and place of the store, without credentials. It tries a write too."""

    def close(self) -> None: ...


def hot_episodes(store: EpisodeStore, tenant: str) -> Iterator[StoredEpisode]:
    """A page at a time. An episode that is written meanwhile comes again."""
    episodes = store.changes(tenant, 0, PAGE_EPISODES).episodes
    while episodes:
        yield from episodes
        episodes = store.changes(tenant, episodes[-1].seq, PAGE_EPISODES).episodes
