"""Keeps a tenant's vectors in one space: they are never mixed with another embedder's."""

import secrets
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from casegraph.core.validation import Model
from casegraph.embedding.embedders import Embedder
from casegraph.errors import EmbedderMismatchError
from casegraph.graph_model.models import Episode
from casegraph.stores.store import Entry, EpisodeStore, StoredEpisode, Wanted

EMBEDDER_KEY = "embedder"
_SAMPLES = 3
_SAME_VECTOR = 0.15
"""The distance allowed between two runs of one model, which hardware or a hosted service may round differently."""


class EmbedderId(Model):
    """The embedder that a tenant's vectors came from. It is incomplete while `reembed` is replacing them."""

    name: str
    width: int
    token: str
    complete: bool = True

    @property
    def fingerprint(self) -> str:
        return f"{self.name}/{self.width}/{self.token}"


def read_embedder_id(entry: Entry | None) -> EmbedderId | None:
    return EmbedderId.model_validate_json(entry.body) if entry else None


def opening_vector(stored: StoredEpisode, episode: Episode) -> NDArray[np.float32]:
    """Empty if the opening has no text."""
    flat = np.frombuffer(stored.vectors, "<f4")
    return flat[: len(flat) // len(episode.texts)] if episode.text else flat[:0]


class VectorSpace:
    def __init__(
        self,
        embedder: Embedder,
        store: EpisodeStore,
        tenant: str,
        cold: Callable[[], Iterator[StoredEpisode]],
    ) -> None:
        self._cold = cold
        self.embedder = embedder
        self._store = store
        self._tenant = tenant
        self._trusted: set[str] = set()

    def stored_mark(self) -> EmbedderId | None:
        return read_embedder_id(
            self._store.read(self._tenant, Wanted(entries=[EMBEDDER_KEY])).entries.get(EMBEDDER_KEY)
        )

    def new_mark(self, width: int) -> EmbedderId:
        mark = EmbedderId(name=self.embedder.name, width=width, token=secrets.token_hex(4))
        self._trusted.add(mark.fingerprint)
        return mark

    def trusts(self, mark: EmbedderId) -> bool:
        """Whether `mark` is known to be this embedder's. It does no I/O, so a transaction may ask."""
        named = mark.complete and mark.name == self.embedder.name
        return named and (self.embedder.pinned or mark.fingerprint in self._trusted)

    def check(self, mark: EmbedderId | None, width: int | None = None) -> None:
        """Refuse a memory that another embedder made. Where a name proves nothing, stored text is embedded again."""
        if mark and mark.complete and width not in (None, mark.width):
            raise self._mismatch(mark)
        if mark is None or self.trusts(mark):
            return
        if not mark.complete:
            raise EmbedderMismatchError(
                f"This memory is being re-embedded with {mark.name!r}. If that was interrupted, "
                "run `casegraph reembed` (in Python, `memory.reembed()`) with that embedder to finish."
            )
        if mark.name != self.embedder.name or not self._reproduces(mark):
            raise self._mismatch(mark)
        self._trusted.add(mark.fingerprint)

    def embed(self, texts: Sequence[str], mark: EmbedderId | None) -> NDArray[np.float32]:
        self.check(mark)
        vectors = self.embedder.embed(texts)
        self.check(mark, vectors.shape[1])
        return vectors

    def describe(self) -> str:
        """Loads the model, and holds it against the stored vectors."""
        return (
            f"{self.embedder.name}, {self.embed(['pump'], self.stored_mark()).shape[1]} dimensions"
        )

    def _reproduces(self, mark: EmbedderId) -> bool:
        samples = [
            sample for _, sample in zip(range(_SAMPLES), self._with_vectors(mark), strict=False)
        ]
        if not samples:
            return True
        fresh = self.embedder.embed([sample.episode().texts[0] for sample in samples])
        kept = np.array([np.frombuffer(sample.vectors, "<f4")[: mark.width] for sample in samples])
        return fresh.shape == kept.shape and bool(
            np.linalg.norm(fresh - kept, axis=1).max() <= _SAME_VECTOR
        )

    def _with_vectors(self, mark: EmbedderId) -> Iterator[StoredEpisode]:
        after, limit = 0, _SAMPLES
        while episodes := self._store.changes(self._tenant, after, limit).episodes:
            yield from (
                stored
                for stored in episodes
                if stored.vectors and stored.embedder == mark.fingerprint
            )
            after, limit = episodes[-1].seq, 1000
        yield from self._cold()

    def _mismatch(self, mark: EmbedderId) -> EmbedderMismatchError:
        theirs = (
            f"a different {mark.name!r}" if mark.name == self.embedder.name else repr(mark.name)
        )
        return EmbedderMismatchError(
            f"This memory's vectors were made by {theirs}, and it is open with {self.embedder.name!r}. Open it with "
            "the old embedder (CASEGRAPH_EMBEDDER), or switch with `casegraph reembed` (in Python, `memory.reembed()`)."
        )
