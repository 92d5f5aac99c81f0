"""Switching a tenant to another embedder, in both tiers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

from casegraph.cold_storage.manifest import ColdFile
from casegraph.cold_storage.mover import Mover, Rows, embedder_in
from casegraph.cold_storage.state import ColdState
from casegraph.cold_storage.upkeep import rewrite_all
from casegraph.embedding.text_vectors import embedded
from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId
from casegraph.errors import ConflictError
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer
from casegraph.stores.paging import in_batches
from casegraph.stores.store import StoredEpisode, Wanted, hot_episodes

_BATCH = 256
"""Texts in one call of the embedder, and episodes in one transaction. By judgement."""
_ANY_TEXT = "pump"
"""Shows the embedder's width, where the memory has no text."""


def reembed(mover: Mover, progress: Callable[[int], object] | None = None) -> int:
    """Replace every vector with the writer's embedder's, and return how many episodes changed.

    Until that is done, every process refuses to use the vectors.
    """
    writer = mover.writer
    target = _target(mover)
    if target is None:
        return 0
    writer.write(Wanted(entries=[EMBEDDER_KEY]), lambda draft: _set_embedder(draft, target))
    # Nothing goes cold from here on, so the cold files come first and the hot scan sees the rest.
    done = _reembed_cold(mover, target)
    for count in _reembed_hot(writer, target):
        done += count
        if progress:
            progress(done)

    def finish(draft: Draft) -> None:
        _require_still_ours(draft, target)
        _set_embedder(draft, target.model_copy(update={"complete": True}))

    writer.write(Wanted(entries=[EMBEDDER_KEY]), finish)
    return done


def _target(mover: Mover) -> EmbedderId | None:
    """The embedder to switch to, marked as incomplete. None if there is nothing to do."""
    writer = mover.writer
    current = writer.space.stored_id()
    if current is None:
        return None
    embedder = writer.space.embedder
    episodes = chain(hot_episodes(writer.store, writer.tenant), mover.tier.with_vectors())
    sample = next((text for stored in episodes for text in stored.episode().texts), _ANY_TEXT)
    # Embedding first means that a model which cannot load leaves the memory as it was.
    _, width = embedder.embed([sample]).shape
    is_same = embedder.pinned and current.name == embedder.name and current.width == width
    if is_same and current.complete:
        return None
    target = current if is_same else writer.space.new_id(width)
    return target.model_copy(update={"complete": False})


def _reembed_cold(mover: Mover, target: EmbedderId) -> int:
    def stale(state: ColdState) -> list[ColdFile]:
        with_vectors = [file for file in state.live.values() if file.embedder]
        return [file for file in with_vectors if file.embedder != target.fingerprint]

    def reembedded(rows: Rows) -> Rows:
        vectors = _vectors(mover.writer, rows)
        return [
            stored._replace(
                embedder=target.fingerprint,
                vectors=b"".join(vectors[text] for text in stored.episode().texts),
            )
            for stored in rows
        ]

    return rewrite_all(mover, stale, reembedded)


def _reembed_hot(writer: Writer, target: EmbedderId) -> Iterator[int]:
    """Yields how many episodes each transaction changed."""
    after = 0
    # An episode that is written meanwhile comes again, so the scan ends only on an empty page.
    while page := writer.store.changes(writer.tenant, after, _BATCH).episodes:
        after = page[-1].seq
        stale = [stored for stored in page if stored.embedder != target.fingerprint]
        yield from in_batches(stale, partial(_replace_hot, writer, target), _BATCH)


def _replace_hot(writer: Writer, target: EmbedderId, stale: Sequence[StoredEpisode]) -> int:
    def change(draft: Draft) -> int:
        _require_still_ours(draft, target)
        unchanged = [old for old in stale if draft.snapshot.episodes.get(old.id) == old]
        for stored in unchanged:
            draft.put(stored.episode(), reembedded=True)
        return len(unchanged)

    wanted = Wanted(episodes=[stored.id for stored in stale], entries=[EMBEDDER_KEY])
    vectors = _vectors(writer, stale)
    return writer.transact(wanted, change, vectors, target.fingerprint, hot_only=True)


def _vectors(writer: Writer, episodes: Sequence[StoredEpisode]) -> dict[str, bytes]:
    texts = list(dict.fromkeys(text for stored in episodes for text in stored.episode().texts))
    return embedded(texts, writer.space.embedder.embed)


def _set_embedder(draft: Draft, embedder: EmbedderId) -> None:
    draft.set(EMBEDDER_KEY, embedder.model_dump_json())


def _require_still_ours(draft: Draft, target: EmbedderId) -> None:
    if embedder_in(draft) != target:
        raise ConflictError(
            "Another process has taken over re-embedding this memory. Let it finish."
        )
