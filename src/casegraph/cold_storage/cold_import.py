"""Writes an import's new episodes straight to cold files. Other cores lay out the next ones."""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from casegraph.cold_storage.files import Encoded, encoded
from casegraph.cold_storage.manifest import ColdFile, Partition
from casegraph.cold_storage.mover import Mover, embedder_in
from casegraph.core.workers import mapped_beside
from casegraph.embedding.vector_space import EMBEDDER_KEY, EmbedderId
from casegraph.graph_model.curation import CURATION_KEY
from casegraph.recording.cold_batches import ColdBatch, Commit
from casegraph.recording.draft import Draft
from casegraph.recording.windows import Fence
from casegraph.stores.store import StoredEpisode, TooLargeError, Wanted


class _Embedded(NamedTuple):
    batch: ColdBatch
    rows: list[StoredEpisode]
    embedder: EmbedderId | None


class ColdImport:
    def __init__(self, mover: Mover) -> None:
        self._mover = mover

    def __call__(self, batches: Iterable[ColdBatch]) -> Iterator[tuple[ColdBatch, Commit]]:
        embedded = map(self._embedded, batches)
        for each, content in mapped_beside(encoded, embedded, attrgetter("rows")):
            yield each.batch, partial(self._commit, each, content)

    def _embedded(self, batch: ColdBatch) -> _Embedded:
        episodes = sorted(batch.episodes, key=attrgetter("id"))
        texts = [text for episode in episodes for text in episode.texts]
        vectors, embedder = self._mover.writer.embed(texts, batch.given_vectors)
        fingerprint = embedder.fingerprint if embedder else ""
        rows = [
            StoredEpisode(
                id=episode.id,
                scene=episode.scene,
                seq=0,
                stamp=0,
                embedder=fingerprint,
                record=episode.record,
                vectors=b"".join([vectors[text] for text in episode.texts]),
            )
            for episode in episodes
        ]
        return _Embedded(batch, rows, embedder)

    def _commit(self, embedded: _Embedded, content: Encoded, fence: Fence) -> bool:
        episodes = embedded.batch.episodes
        first = episodes[0]
        causes = {episode.cause for episode in episodes}
        wanted = Wanted(
            episodes=[episode.id for episode in episodes],
            decisions=[id for episode in episodes for id in episode.later_decisions],
            entries=[EMBEDDER_KEY, CURATION_KEY, *fence.entries],
        )

        def approve(draft: Draft, file: ColdFile) -> ColdFile | None:
            fence.check(draft)
            if draft.snapshot.episodes or draft.snapshot.decisions or draft.erased:
                return None
            for cause in causes:
                if draft.curation.canonical(first.scene, cause or "") != cause:
                    return None
            if embedded.embedder and embedder_in(draft) != embedded.embedder:
                return None
            return file

        with self._mover.pending(Partition(first.scene, first.year, first.month)) as pending:
            # Registering the file moved the manifest, which would cost the commit a second try.
            self._mover.tier.current()
            try:
                return pending.publish(content, wanted, approve, hot_only=False) is not None
            except TooLargeError:
                # It writes no episode, and reads only those that exist. So ids are taken.
                return False
