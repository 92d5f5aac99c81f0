"""Switching a tenant to another embedder, in both tiers."""

from collections.abc import Callable, Sequence
from itertools import chain

from casegraph.cold_storage.mover import Mover, Rows
from casegraph.cold_storage.upkeep import rewrite_all
from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId, read_embedder_id
from casegraph.errors import ConflictError
from casegraph.recording.draft import Draft
from casegraph.recording.writer import Writer, packed
from casegraph.stores.paging import in_batches
from casegraph.stores.store import StoredEpisode, Wanted, hot_episodes

_BATCH = 256


def reembed(mover: Mover, progress: Callable[[int], None]) -> int:
    """Replace every vector with the writer's embedder's. Until that is done, every process refuses to use them."""
    writer = mover.writer
    space, current = writer.space, writer.space.stored_mark()
    if current is None:
        return 0
    stored = chain(hot_episodes(writer.store, writer.tenant), mover.tier.with_vectors())
    sample = next((text for each in stored for text in each.episode().texts), "pump")
    # Embedding first means that a model which cannot load leaves the memory as it was.
    width = space.embedder.embed([sample]).shape[1]
    resumes = space.embedder.pinned and (current.name, current.width) == (
        space.embedder.name,
        width,
    )
    if resumes and current.complete:
        return 0
    mark = (current if resumes else space.new_mark(width)).model_copy(update={"complete": False})
    writer.write(
        Wanted(entries=[EMBEDDER_KEY]),
        lambda draft: draft.set(EMBEDDER_KEY, mark.model_dump_json()),
    )

    def embedded(rows: Rows) -> Rows:
        vectors = _vectors(writer, rows)
        joined = (b"".join(vectors[text] for text in each.episode().texts) for each in rows)
        return [
            each._replace(embedder=mark.fingerprint, vectors=new)
            for each, new in zip(rows, joined, strict=True)
        ]

    # Nothing goes cold while the mark is incomplete, so the cold files come first and the hot scan sees the rest.
    done = rewrite_all(
        mover,
        lambda state: [f for f in state.live.values() if f.embedder not in ("", mark.fingerprint)],
        embedded,
    )
    after = 0
    # An episode that is written meanwhile comes again, so the scan ends only on an empty page.
    while episodes := writer.store.changes(writer.tenant, after, _BATCH).episodes:
        after = episodes[-1].seq
        stale = [each for each in episodes if each.embedder != mark.fingerprint]
        for count in in_batches(stale, lambda batch: _replace_hot(writer, batch, mark), _BATCH):
            done += count
            progress(done)

    def finish(draft: Draft) -> None:
        _still_ours(draft, mark)
        draft.set(EMBEDDER_KEY, mark.model_copy(update={"complete": True}).model_dump_json())

    writer.write(Wanted(entries=[EMBEDDER_KEY]), finish)
    return done


def _vectors(writer: Writer, episodes: Sequence[StoredEpisode]) -> dict[str, bytes]:
    texts = list({text: None for stored in episodes for text in stored.episode().texts})
    batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
    return {
        text: vector
        for batch in batches
        for text, vector in packed(batch, writer.space.embedder.embed(batch)).items()
    }


def _replace_hot(writer: Writer, stale: Sequence[StoredEpisode], mark: EmbedderId) -> int:
    def change(draft: Draft) -> int:
        _still_ours(draft, mark)
        # An episode that was written meanwhile has a later sequence number, so the scan will reach it again.
        same = [old for old in stale if draft.snapshot.episodes.get(old.id) == old]
        for stored in same:
            draft.put(stored.episode(), reembedded=True)
        return len(same)

    wanted = Wanted(episodes=[stored.id for stored in stale], entries=[EMBEDDER_KEY])
    return writer.transact(wanted, change, _vectors(writer, stale), mark.fingerprint, hot_only=True)


def _still_ours(draft: Draft, mark: EmbedderId) -> None:
    if read_embedder_id(draft.snapshot.entries.get(EMBEDDER_KEY)) != mark:
        raise ConflictError(
            "Another process has taken over re-embedding this memory. Let it finish."
        )
