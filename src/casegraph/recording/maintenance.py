"""Writes that touch a whole tenant."""

from collections.abc import Callable, Iterator, Sequence

from casegraph.errors import ConflictError
from casegraph.graph_model.store import Commit, Head, Snapshot, StoredEpisode, Wanted
from casegraph.recall.vector_space import EMBEDDER_KEY, Mark, read_mark
from casegraph.recording.writer import Draft, Writer, packed

_BATCH = 256


def reembed(writer: Writer, progress: Callable[[int], None]) -> int:
    """Replace every vector with the writer's embedder's. Until that is done, every process refuses to use them."""
    space, current = writer.space, writer.space.stored_mark()
    sample = next((text for stored in _all(writer) for text in stored.episode().texts), None)
    if current is None and sample is None:
        return 0
    # Embedding first means that a model which cannot load leaves the memory as it was.
    width = space.embedder.embed([sample or "pump"]).shape[1]
    resumes = current and space.embedder.pinned and (current.name, current.width) == (space.embedder.name, width)
    mark = current if current and resumes else space.new_mark(width)
    if mark is current and mark.complete:
        return 0
    unfinished = mark.model_copy(update={"complete": False})
    writer.write(Wanted(entries=[EMBEDDER_KEY]), lambda draft: draft.set(EMBEDDER_KEY, unfinished.model_dump_json()))

    done = after = 0
    while episodes := writer.store.changes(writer.tenant, after, _BATCH).episodes:
        after = episodes[-1].seq
        if stale := [stored for stored in episodes if stored.embedder != mark.fingerprint]:
            done += _replace_vectors(writer, stale, unfinished)
            progress(done)

    def finish(draft: Draft) -> None:
        _still_ours(draft, unfinished)
        draft.set(EMBEDDER_KEY, mark.model_copy(update={"complete": True}).model_dump_json())

    writer.write(Wanted(entries=[EMBEDDER_KEY]), finish)
    return done


def accept_changes(writer: Writer) -> None:
    """Take what the store now holds as the truth, after episodes were removed outside casegraph."""
    while True:
        head = writer.store.head(writer.tenant)
        digest = 0
        for stored in _all(writer):
            digest ^= stored.stamp
        for entry in writer.store.changes(writer.tenant, 0, 0).entries:
            digest ^= entry.stamp

        def change(snapshot: Snapshot, head: Head = head, digest: int = digest) -> Commit | None:
            return Commit(Head(head.seq, digest)) if snapshot.head == head else None

        writer.store.transact(writer.tenant, Wanted(), change)
        if writer.store.head(writer.tenant).seq == head.seq:
            return


def _all(writer: Writer) -> Iterator[StoredEpisode]:
    after = 0
    while episodes := writer.store.changes(writer.tenant, after, _BATCH).episodes:
        yield from episodes
        after = episodes[-1].seq


def _replace_vectors(writer: Writer, stale: Sequence[StoredEpisode], mark: Mark) -> int:
    texts = list({text: None for stored in stale for text in stored.episode().texts})
    vectors = packed(texts, writer.space.embedder.embed(texts)) if texts else {}

    def change(draft: Draft) -> int:
        _still_ours(draft, mark)
        # An episode that was written meanwhile has a later sequence number, so the scan will reach it again.
        same = [old for old in stale if draft.snapshot.episodes.get(old.id) == old]
        for stored in same:
            draft.put(stored.episode(), reembedded=True)
        return len(same)

    wanted = Wanted(episodes=[stored.id for stored in stale], entries=[EMBEDDER_KEY])
    return writer.transact(wanted, change, vectors, mark.fingerprint)


def _still_ours(draft: Draft, mark: Mark) -> None:
    if read_mark(draft.snapshot.entries.get(EMBEDDER_KEY)) != mark:
        raise ConflictError("Another process has taken over re-embedding this memory. Let it finish.")
