"""Keeps a tenant's vectors in one space: they are never mixed with another embedder's."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from casegraph.core.guarding.deadline import Attempt
from casegraph.core.validation import Model
from casegraph.embedding.embedders import BUILT_IN, Embedder
from casegraph.embedding.second_core import alongside
from casegraph.errors import EmbedderError, EmbedderMismatchError, StoreError
from casegraph.graph_model.models import Episode
from casegraph.stores.store import PAGE_EPISODES, Entry, EpisodeStore, StoredEpisode, Wanted

T = TypeVar("T")

EMBEDDER_KEY = "embedder"
_SAMPLES = 3
"""Stored texts that are embedded again to recognise an embedder. They may cost money, so few."""
_SAME_VECTOR = 0.15
"""The distance allowed between two runs of one model, which hardware or a hosted service may round
differently. By judgement: unrelated unit vectors are about 1.4 apart."""


class EmbedderId(Model):
    """The embedder that made a tenant's vectors. It is incomplete while `reembed` is at work."""

    name: str
    width: int
    token: str
    complete: bool = True

    @property
    def fingerprint(self) -> str:
        return f"{self.name}/{self.width}/{self.token}"


VectorBy = Callable[[EmbedderId], NDArray[np.float32]]
"""A text's vector, in the space of the embedder that is given."""


def name_in(fingerprint: str) -> str:
    name, *_ = fingerprint.rsplit("/", maxsplit=2)
    return name


def width_in(fingerprint: str) -> int:
    _name, width, _token = fingerprint.rsplit("/", maxsplit=2)
    return int(width)


def read_embedder_id(entry: Entry | None) -> EmbedderId | None:
    return EmbedderId.model_validate_json(entry.body) if entry else None


def opening_vector(stored: StoredEpisode, episode: Episode) -> NDArray[np.float32]:
    """Empty if the opening has no text."""
    if not episode.text or not stored.vectors:
        return np.zeros(0, np.float32)
    _name, width, _token = stored.embedder.rsplit("/", 2)
    return np.frombuffer(stored.vectors, "<f4", int(width)).copy()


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
        """As it was chosen. It makes a new tenant's vectors, and those of `reembed`."""
        self._last_in_use = embedder
        self._last_to_embed: Embedder | None = None
        self._store = store
        self._tenant = tenant
        self._trusted: set[str] = set()

    def stored_id(self) -> EmbedderId | None:
        snapshot = self._store.read(self._tenant, Wanted(entries=[EMBEDDER_KEY]))
        return read_embedder_id(snapshot.entries.get(EMBEDDER_KEY))

    def in_use(self) -> Embedder:
        """The embedder at the tenant's precision. While the store is down, as it was last read."""
        if self.embedder.name in BUILT_IN:
            with suppress(StoreError):
                self._last_in_use = self.embedder_for(self.stored_id())
        return self._last_in_use

    def embedder_for(self, maker: EmbedderId | None) -> Embedder:
        return self.embedder.for_vectors_of(maker.name) if maker else self.embedder

    def new_id(self, width: int) -> EmbedderId:
        maker = EmbedderId(name=self.embedder.name, width=width, token=secrets.token_hex(4))
        self._trusted.add(maker.fingerprint)
        return maker

    def trusts(self, maker: EmbedderId) -> bool:
        """Whether it is known to be this embedder. That takes no I/O, so a transaction may ask."""
        named = maker.complete and maker.name == self.embedder_for(maker).name
        return named and (self.embedder.pinned or maker.fingerprint in self._trusted)

    def check(self, maker: EmbedderId | None, width: int | None = None) -> None:
        """Refuse a memory that another embedder made.

        Where a name proves nothing, stored text is embedded again.
        """
        if maker and maker.complete and width not in (None, maker.width):
            raise self._mismatch(maker)
        if maker is None or self.trusts(maker):
            return
        if not maker.complete:
            raise EmbedderMismatchError(
                f"This memory is being re-embedded with {maker.name!r}. If that was interrupted, "
                "run `casegraph reembed` (in Python, `memory.reembed()`) "
                "with that embedder to finish."
            )
        if maker.name != self.embedder.name or not self._reproduces(maker):
            raise self._mismatch(maker)
        self._trusted.add(maker.fingerprint)

    def embed(self, texts: Sequence[str], maker: EmbedderId | None) -> NDArray[np.float32]:
        self.check(maker)
        embedder = self.embedder_for(maker)
        vectors = embedder.embed(texts)
        self.check(maker, vectors.shape[1])
        self._last_to_embed = embedder
        return vectors

    def embed_during(self, text: str, work: Callable[[], T]) -> tuple[T, VectorBy]:
        """Embeds while `work`, on another thread, learns from the store whose vector is needed.

        The guess is the embedder that was right last time, and a wrong guess is thrown away. Only
        a built-in model is asked on a guess, as it costs no money. It takes longer than `work`,
        so it has this thread, and waits for no other to wake.
        """
        guess = self._last_to_embed
        guessed = None

        def vector_by(maker: EmbedderId) -> NDArray[np.float32]:
            if guessed is not None and guess is self.embedder_for(maker) and self.trusts(maker):
                (vector,) = guessed
            else:
                (vector,) = self.embed([text], maker)
            return np.asarray(vector)

        if not (text and guess and guess.is_model and guess.name in BUILT_IN):
            return work(), vector_by
        working = Attempt(work)
        wait_for_work = partial(working.wait, threading.TIMEOUT_MAX)
        # If the guess fails and was right, `vector_by` fails in the same way.
        with alongside(wait_for_work), suppress(EmbedderError):
            guessed = guess.embed([text])
        wait_for_work()
        return working.result(), vector_by

    def describe(self) -> str:
        """Loads the model, and holds it against the stored vectors."""
        maker = self.stored_id()
        (vector,) = self.embed(["pump"], maker)
        return f"{self.embedder_for(maker).name}, {len(vector)} dimensions"

    def _reproduces(self, maker: EmbedderId) -> bool:
        samples = list(islice(self._with_vectors(maker), _SAMPLES))
        if not samples:
            return True
        fresh = self.embedder.embed([sample.episode().texts[0] for sample in samples])
        kept = np.array([np.frombuffer(sample.vectors, "<f4")[: maker.width] for sample in samples])
        if fresh.shape != kept.shape:
            return False
        return bool(np.linalg.norm(fresh - kept, axis=1).max() <= _SAME_VECTOR)

    def _with_vectors(self, maker: EmbedderId) -> Iterator[StoredEpisode]:
        # The first few episodes nearly always do, so the first page is short.
        episodes = self._store.changes(self._tenant, 0, _SAMPLES).episodes
        while episodes:
            for stored in episodes:
                if stored.vectors and stored.embedder == maker.fingerprint:
                    yield stored
            episodes = self._store.changes(self._tenant, episodes[-1].seq, PAGE_EPISODES).episodes
        yield from self._cold()

    def _mismatch(self, maker: EmbedderId) -> EmbedderMismatchError:
        ours = self.embedder.name
        theirs = f"a different {ours!r}" if maker.name == ours else repr(maker.name)
        return EmbedderMismatchError(
            f"This memory's vectors were made by {theirs}, and it is open with {ours!r}. "
            "Open it with the old embedder (CASEGRAPH_EMBEDDER), "
            "or switch with `casegraph reembed` (in Python, `memory.reembed()`)."
        )
